"""The real providers, as the variables at launch name them."""

import contextlib
import ipaddress
import re
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from yarl import URL

from mlebench_ray.attempt.artifacts.redaction import MASK
from mlebench_ray.errors import UsageError
from mlebench_ray.plan.models import PROVIDERS, provider_of

OFFICIAL_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
VARIABLES = frozenset(f"{name.upper()}_{kind}" for name in PROVIDERS for kind in ("BASE_URL", "API_KEY"))
# A shorter key is a self-hosted server's word, such as "ollama", and masking it would alter replies.
MIN_KEY_LENGTH = 12
_NAME_OF_KEY = re.compile("key|token|secret|sig|code|auth|pass|credential", re.IGNORECASE)
_ABBREVIATED_KEY = re.compile(rb"(?<![\w-])sk-[\w-]{0,40}(\*{3,200}|\.{3})[\w-]{0,40}")


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str = field(repr=False)
    key: str = field(repr=False)

    @classmethod
    def of(cls, model: str, variables: Mapping[str, str]) -> "Provider":
        """Messages quote no value, which could be a key in the wrong place."""
        name = provider_of(model)
        url_name, key_name = f"{name.upper()}_BASE_URL", f"{name.upper()}_API_KEY"
        base_url = variables.get(url_name, "").strip() or OFFICIAL_URLS[name]
        key = variables.get(key_name, "").strip()
        url = URL()
        with contextlib.suppress(ValueError):
            url = URL(base_url)
        if url.scheme not in ("http", "https") or not url.host:
            raise UsageError(f"{url_name} is not a URL; write it like {OFFICIAL_URLS[name]}.")
        if url.user or url.password:
            raise UsageError(f"{url_name} holds a user name or password; put the key in {key_name}.")
        if not key and url.host == URL(OFFICIAL_URLS[name]).host:
            raise UsageError(
                f"The model {model} needs {key_name}, which is never stored; export it where you launch or "
                f"resume the sweep, or {url_name} for a server of your own."
            )
        if not re.fullmatch("[!-~]*", key) or key.startswith(("'", '"')):
            raise UsageError(f"{key_name} holds a space, a quote or an odd character; export the key alone.")
        return cls(name, base_url, key)

    @cached_property
    def secrets(self) -> list[str]:
        """The key, and any that the URL's query holds, as they are sent and as they are read."""
        url = self.url("")
        sent = [pair.partition("=")[::2] for pair in url.raw_query_string.split("&")]
        in_query = {value for name, value in [*sent, *url.query.items()] if _NAME_OF_KEY.search(name)}
        return [*filter(None, [self.key]), *(value for value in in_query if len(value) >= MIN_KEY_LENGTH)]

    def variables(self) -> dict[str, str]:
        """Both, even if empty or default, so that no other machine's own value pairs up with ours."""
        return {f"{self.name.upper()}_BASE_URL": self.base_url, f"{self.name.upper()}_API_KEY": self.key}

    def url(self, path: str) -> URL:
        base = URL(self.base_url)
        root = base.path.rstrip("/")
        if self.name == "anthropic":
            root = f"{root.removesuffix('/v1')}/v1"
        return base.with_path(f"{root}/{path}").with_query(base.query)

    def credentials(self, dialect: str) -> dict[str, str]:
        if not self.key:
            return {}
        bearer = {"Authorization": f"Bearer {self.key}"}
        if self.name == "anthropic" and dialect == "messages":
            return bearer | {"x-api-key": self.key}  # its older clients send the one, its newer the other
        return bearer

    def node_proxy(self) -> str | None:
        """The node's own way out, where its variables name one."""
        url = URL(self.base_url)
        is_local = url.host == "localhost"
        with contextlib.suppress(ValueError):
            is_local = ipaddress.ip_address(url.host or "").is_loopback
        if is_local or urllib.request.proxy_bypass(url.host or ""):
            return None
        return urllib.request.getproxies().get(url.scheme)

    def masked(self, reply: bytes) -> bytes:
        for secret in self.secrets:
            if len(secret) >= MIN_KEY_LENGTH:
                reply = reply.replace(secret.encode(), MASK)
        return reply

    def masked_error(self, reply: bytes) -> bytes:
        """Errors quote keys, whole or by their two ends."""
        if self.secrets:
            texts = {text for secret in self.secrets for text in (secret, secret.replace("/", "\\/"))}
            spellings = [re.escape(text.encode()) for text in texts]
            reply = re.sub(rb"\b(%s)\b" % b"|".join(spellings), MASK, self.masked(reply))
        return _ABBREVIATED_KEY.sub(MASK, reply)
