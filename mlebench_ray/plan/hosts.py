"""Host names, as `--allow-host` and an agent's requests give them."""

import contextlib
import re
from collections.abc import Iterable

KAGGLE_DOMAINS = ("kaggle.com", "kaggle.io", "kaggle.net", "kaggleusercontent.com")

# The last label begins with a letter, which rules out every way to spell an address.
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9-]{0,62}")
_MAX_NAME_LENGTH = 253


def host_name(text: str) -> str | None:
    """The one spelling that rules are matched against, or None if this is no host's name."""
    with contextlib.suppress(UnicodeError):
        name = text.encode("idna").decode().lower().removesuffix(".")
        if len(name) <= _MAX_NAME_LENGTH and _NAME.fullmatch(name):
            return name
    return None


def is_within(name: str, domains: Iterable[str]) -> bool:
    return any(name == domain or name.endswith(f".{domain}") for domain in domains)


def allowed_host(text: str) -> str:
    if not (name := host_name(text.removeprefix("*").removeprefix("."))):
        raise ValueError(
            f"{text!r} is not a host's name; write it like pypi.org, with no scheme, port or path"
        )
    if is_within(name, KAGGLE_DOMAINS):
        raise ValueError(f"{name} is Kaggle's, which holds the answers and is always refused; drop it")
    return name
