"""What a provider's error seems to mean, and how long to wait before a retry."""

import contextlib
import enum
import json
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mlebench_ray.models.bodies import json_object
from mlebench_ray.text import one_line

_ACCOUNT = re.compile(
    rb"insufficient.(quota|balance|credit|funds)|credit balance|billing.(error|hard.limit|not.active)"
    rb"|(specified|workspace) API usage limit|spend(ing)?.limit",
    re.IGNORECASE,
)
# Some providers say these with status 400.
_SET_UP = re.compile(rb"api.?key|model_not_found|(invalid|unknown|not a valid) model", re.IGNORECASE)
_TOO_LARGE = re.compile(rb"request too large", re.IGNORECASE)


class ErrorKind(enum.Enum):
    REQUEST = enum.auto()  # this request is at fault
    RATE_LIMIT = enum.auto()
    OUTAGE = enum.auto()
    KEY = enum.auto()
    ACCOUNT = enum.auto()
    MODEL = enum.auto()


@dataclass(frozen=True)
class ErrorReply:
    status: int
    body: bytes  # with the key masked
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> ErrorKind:
        if self.status == 402 or _ACCOUNT.search(self.body):
            return ErrorKind.ACCOUNT
        if self.status == 429:
            return ErrorKind.REQUEST if _TOO_LARGE.search(self.body) else ErrorKind.RATE_LIMIT
        if self.status == 408 or self.status >= 500:
            return ErrorKind.OUTAGE
        if self.status in (401, 403, 407):
            return ErrorKind.KEY
        if self.status < 400 or self.status in (404, 405, 410):
            return ErrorKind.MODEL
        if set_up := _SET_UP.search(self.body):
            return ErrorKind.KEY if set_up[0].lower().startswith(b"api") else ErrorKind.MODEL
        return ErrorKind.REQUEST

    def backoff_s(self, failures: int, first_s: float, longest_s: float) -> float:
        pause = min(first_s * 2 ** min(failures - 1, 20), longest_s) * random.uniform(0.75, 1)
        with contextlib.suppress(KeyError, ValueError):
            pause = max(pause, min(float(self.headers["retry-after"]), 2 * longest_s))
        return pause

    def __str__(self) -> str:
        error = (json_object(self.body) or {}).get("error")
        message = error.get("message") if isinstance(error, dict) else error
        return one_line(f"{self.status} {message or self.body.decode(errors='replace')}"[:200]).rstrip(".")


def own_error(status: int, message: str, code: str = "provider_unavailable") -> ErrorReply:
    """In a shape that clients of every dialect read."""
    kind = "invalid_request_error" if status < 500 else "api_error"
    body = {"type": "error", "error": {"type": kind, "code": code, "message": message}}
    return ErrorReply(status, json.dumps(body).encode(), {"content-type": "application/json"})
