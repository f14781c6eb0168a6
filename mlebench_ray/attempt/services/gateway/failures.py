"""What a provider's error seems to mean, and how long to bear with it."""

import contextlib
import enum
import json
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mlebench_ray.attempt.services.gateway.replies import json_object
from mlebench_ray.text import one_line

_ACCOUNT = re.compile(
    rb"insufficient.(quota|balance|credit|funds)|credit balance|billing.(error|hard.limit|not.active)"
    rb"|(specified|workspace) API usage limit|spend(ing)?.limit",
    re.IGNORECASE,
)
# Some providers say these with status 400.
_SET_UP = re.compile(rb"api.?key|model_not_found|(invalid|unknown|not a valid) model", re.IGNORECASE)
_TOO_LARGE = re.compile(rb"request too large", re.IGNORECASE)


class Kind(enum.Enum):
    REQUEST = enum.auto()  # this request is at fault
    RATE_LIMIT = enum.auto()
    OUTAGE = enum.auto()
    KEY = enum.auto()
    ACCOUNT = enum.auto()
    MODEL = enum.auto()


@dataclass(frozen=True)
class Failure:
    status: int
    body: bytes  # with the key masked
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> Kind:
        if self.status == 402 or _ACCOUNT.search(self.body):
            return Kind.ACCOUNT
        if self.status == 429:
            return Kind.REQUEST if _TOO_LARGE.search(self.body) else Kind.RATE_LIMIT
        if self.status == 408 or self.status >= 500:
            return Kind.OUTAGE
        if self.status in (401, 403, 407):
            return Kind.KEY
        if self.status < 400 or self.status in (404, 405, 410):
            return Kind.MODEL
        if set_up := _SET_UP.search(self.body):
            return Kind.KEY if set_up[0].lower().startswith(b"api") else Kind.MODEL
        return Kind.REQUEST

    def __str__(self) -> str:
        error = (json_object(self.body) or {}).get("error")
        message = error.get("message") if isinstance(error, dict) else error
        return one_line(f"{self.status} {message or self.body.decode(errors='replace')}"[:200]).rstrip(".")


def error_of_ours(status: int, message: str, code: str = "provider_unavailable") -> Failure:
    """In a shape that clients of all three dialects read."""
    kind = "invalid_request_error" if status < 500 else "api_error"
    body = {"type": "error", "error": {"type": kind, "code": code, "message": message}}
    return Failure(status, json.dumps(body).encode(), {"content-type": "application/json"})


@dataclass(frozen=True)
class Timeouts:
    outage_s: float  # over the whole attempt
    first_outage_s: float = 30  # until the provider has answered once, when little is lost by giving up
    rate_limit_s: float = 600
    quiet_s: float = 70  # by when a limit for the minute that the agent itself used up has passed
    probe_s: float = 60
    last_calls_s: float = 120  # for calls that are under way when the agent ends
    first_pause_s: float = 0.5
    longest_pause_s: float = 30

    @classmethod
    def within(cls, time_limit_s: float) -> "Timeouts":
        """An outage may take a fiftieth of the agent's time."""
        share_s = time_limit_s / 50
        return cls(
            outage_s=max(share_s, cls.first_outage_s), last_calls_s=min(max(share_s, cls.last_calls_s), 600)
        )

    def pause_s(self, failures: int, failure: Failure) -> float:
        pause = min(self.first_pause_s * 2 ** min(failures - 1, 20), self.longest_pause_s)
        pause *= random.uniform(0.75, 1)
        with contextlib.suppress(KeyError, ValueError):
            pause = max(pause, min(float(failure.headers["retry-after"]), 2 * self.longest_pause_s))
        return pause
