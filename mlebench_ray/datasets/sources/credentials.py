"""The user's Kaggle credentials, from the places where Kaggle's own client looks. They are only read."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, SecretStr

from mlebench_ray.documents import read_text
from mlebench_ray.errors import MlebenchError, UsageError

HOW_TO_GET = "make a token at https://www.kaggle.com/settings and put it in KAGGLE_API_TOKEN"


class Credentials(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Literal["token", "key", "login"] = "token"  # a saved login's secret is its refresh token
    secret: SecretStr
    username: str = ""
    origin: str = "the call"


class BadCredentials(MlebenchError):
    """There are none, or Kaggle refuses them."""


def find_credentials() -> list[Credentials]:
    """All that are there, in the order in which Kaggle's client tries them."""
    found: list[Credentials] = []
    for look in (_token, _key, _login):
        try:
            found += filter(None, [look()])
        except UsageError:
            if not found:  # else the broken file would not have been used
                raise
    for credentials in found:
        text = credentials.username + credentials.secret.get_secret_value()
        if not (text.isascii() and text.isprintable()):
            raise UsageError(
                f"{credentials.origin} holds characters that no Kaggle credential has; correct it."
            )
    return found


def _token() -> Credentials | None:
    if given := os.environ.get("KAGGLE_API_TOKEN", "").strip():
        is_file = os.path.isfile(given)  # noqa: PTH113 - Path.is_file raises on a long token
        return Credentials(
            secret=read_text(Path(given)).strip() if is_file else given, origin="KAGGLE_API_TOKEN"
        )
    for path in (_home() / "access_token", _home() / "access_token.txt"):
        if path.is_file() and (token := read_text(path).strip()):
            return Credentials(secret=token, origin=str(path))
    return None


def _key() -> Credentials | None:
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "kaggle"
    path = Path(
        os.environ.get("KAGGLE_CONFIG_DIR") or (_home() if _home().exists() else settings), "kaggle.json"
    )
    username, key = os.environ.get("KAGGLE_USERNAME"), os.environ.get("KAGGLE_KEY")
    origin = "KAGGLE_KEY" if key else str(path)
    if not (username and key):
        saved = _read_object(path)
        username, key = username or saved.get("username"), key or saved.get("key")
    if not (username and key):
        return None
    return Credentials(kind="key", username=str(username).strip(), secret=str(key).strip(), origin=origin)


def _login() -> Credentials | None:
    path = _home() / "credentials.json"
    token = _read_object(path).get("refresh_token")
    return Credentials(kind="login", secret=str(token), origin=str(path)) if token else None


def _home() -> Path:
    return Path.home() / ".kaggle"


def _read_object(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        content = json.loads(read_text(path))
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise UsageError(f"{path} is not a JSON object; remove it, or get it from Kaggle again.")
    return content
