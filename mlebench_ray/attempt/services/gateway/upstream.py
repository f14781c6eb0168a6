"""Sends one model's calls, tries them again, and finds out whose fault a failure is.

A fault of ours earns the attempt another try, so no answer to the agent's own request can prove one.
Only the answer to a probe does: a small fixed request, sent while the agent's calls are held back.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import aiohttp

from mlebench_ray.attempt.services.gateway.admission import Call
from mlebench_ray.attempt.services.gateway.meter import Meter
from mlebench_ray.errors import InfraFault, SweepFault
from mlebench_ray.models.bodies import json_object
from mlebench_ray.models.dialects.base import Dialect
from mlebench_ray.models.error_replies import ErrorKind, ErrorReply, own_error
from mlebench_ray.models.providers import Provider, name_of
from mlebench_ray.units import KIB

FAILURES_BEFORE_PROBE = 4
MAX_ERROR_BYTES = 64 * KIB
PASSED_HEADERS = ("content-type", "retry-after", "request-id", "x-request-id")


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

    def pause_s(self, failures: int, failure: ErrorReply) -> float:
        return failure.backoff_s(failures, self.first_pause_s, self.longest_pause_s)


class Upstream:
    def __init__(
        self, model: str, provider: Provider, meter: Meter, timeouts: Timeouts, dialects: Sequence[Dialect]
    ) -> None:
        """The provider must speak one of `dialects`."""
        self.provider = provider
        self.fault: InfraFault | None = None
        self.retries = 0
        self.waited_s = 0.0
        self._model = model
        self._dialects = dialects
        self._meter = meter
        self._timeouts = timeouts
        self._proxy = provider.node_proxy()
        self._session: aiohttp.ClientSession
        self._agent_ended = asyncio.Event()
        self._probing = asyncio.Lock()
        self._working_dialect: Dialect | None = None
        self._failures = 0  # in a row, whichever calls met them
        self._failing_since = 0.0
        self._healthy_at = 0.0
        self._outage_s = 0.0
        self._outage: ErrorReply | None = None  # proven, and the agent has had no reply since
        self._unanswered_since: float | None = None
        self._outage_waived = False

    def open(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def send(
        self, call: Call, is_wanted: Callable[[], bool], on_sending: Callable[[bool], None]
    ) -> aiohttp.ClientResponse | ErrorReply:
        """The start of a reply, or the failure to pass on. `on_sending` hears when the call is out."""
        is_last = False
        while True:
            async with self._probing:
                if self.fault:
                    return own_error(503, str(self.fault))
            on_sending(True)
            answer = await self._post(call)
            on_sending(False)
            if not isinstance(answer, ErrorReply) or answer.kind is ErrorKind.REQUEST or call.is_free:
                return answer
            if is_last:
                self._note_failure()
                return answer
            began = time.monotonic()
            again = await self._wait_to_retry(answer)
            self.waited_s += time.monotonic() - began
            if not again and answer.kind in (ErrorKind.OUTAGE, ErrorKind.RATE_LIMIT):
                again = is_last = True  # the provider may have come back just before the probe
            if not again or not is_wanted() or self._agent_ended.is_set():
                return answer
            self.retries += 1

    def note_reply(self, call: Call, is_whole: bool, is_delivered: bool) -> None:
        if not is_whole:
            self._note_failure()
        elif not call.is_free:
            self._failures, self._working_dialect = 0, call.dialect
            if is_delivered:
                self._outage = self._unanswered_since = None

    def note_agent_ended(self, ran_out: bool) -> None:
        """An outage that would be waited out in mid-run does not void a full run at its end either."""
        lost_s = time.monotonic() - (self._unanswered_since or time.monotonic())
        self._outage_waived = ran_out and bool(self._working_dialect) and lost_s < self._timeouts.outage_s
        self._agent_ended.set()

    async def conclude(self) -> None:
        """An agent that ended while the provider was failing may have ended because of it."""
        if self._outage_waived:
            return
        if self._failures and not self._outage:
            await self._probe_until_settled()
        if self._outage and not self.fault:
            self.fault = self._fault_of(self._outage)

    def _note_failure(self) -> None:
        if not self._failures:
            self._failing_since = time.monotonic()
        self._unanswered_since = self._unanswered_since or self._failing_since
        self._failures += 1

    async def _wait_to_retry(self, failure: ErrorReply) -> bool:
        """Whether to send the call again."""
        self._note_failure()
        if failure.kind is ErrorKind.RATE_LIMIT:
            may_pass = time.monotonic() - self._failing_since < self._timeouts.rate_limit_s
        else:
            may_pass = failure.kind is ErrorKind.OUTAGE and self._failures < FAILURES_BEFORE_PROBE
        if may_pass:
            await self._pause(self._timeouts.pause_s(self._failures, failure))
            return True
        if self._agent_ended.is_set():
            return False
        return await self._probe_until_settled() or bool(self.fault)

    async def _probe_until_settled(self) -> bool:
        """Probe until the provider answers or `fault` is set. True if it did not answer at once."""
        asked_at, outage_before = time.monotonic(), self._outage_s
        async with self._probing:
            began, probes = time.monotonic(), 0
            while not (self.fault or self._outage_waived) and self._healthy_at < asked_at:
                probed_at, probes = time.monotonic(), probes + 1
                if not (failure := await self._probe()):
                    self._healthy_at, self._failures = time.monotonic(), 0
                elif (
                    failure.kind is ErrorKind.RATE_LIMIT and time.monotonic() - began < self._timeouts.quiet_s
                ):
                    await asyncio.sleep(self._timeouts.pause_s(probes, failure))
                elif self._is_worth_waiting(failure, time.monotonic() - probed_at):
                    self._outage = failure
                    await self._pause(self._timeouts.pause_s(probes, failure))
                    self._outage_s += time.monotonic() - probed_at
                elif not self._outage_waived:
                    self.fault = self._fault_of(failure)
        return self._outage_s > outage_before

    def _is_worth_waiting(self, failure: ErrorReply, more_s: float) -> bool:
        """A key or an account that has worked may work again, as after a top-up, and hours are at stake."""
        timeouts = self._timeouts.outage_s if self._working_dialect else self._timeouts.first_outage_s
        may_pass = self._working_dialect is not None or self._is_outage(failure)
        return may_pass and self._outage_s + more_s < timeouts and not self._agent_ended.is_set()

    def _is_outage(self, failure: ErrorReply) -> bool:
        """A model that answered before and is missing now is most likely being restarted."""
        is_missing = failure.kind is ErrorKind.MODEL and self._working_dialect is not None
        return is_missing or failure.kind in (ErrorKind.OUTAGE, ErrorKind.RATE_LIMIT)

    def _fault_of(self, failure: ErrorReply) -> InfraFault:
        subject, prefix = f"The provider of {self._model}", self.provider.name.upper()
        if self._is_outage(failure):
            return InfraFault(f"{subject} is unavailable ({failure}); check it and {prefix}_BASE_URL.")
        if failure.kind is ErrorKind.ACCOUNT:
            return SweepFault(
                f"{subject} says that the account is used up ({failure}); add funds and resume."
            )
        if failure.kind is ErrorKind.KEY:
            return SweepFault(f"{subject} refused the key ({failure}); correct {prefix}_API_KEY and resume.")
        apis = " or ".join(dialect.name for dialect in self._dialects)
        return SweepFault(
            f"{subject} does not serve it by the {apis} API ({failure}); "
            f"check the name and {prefix}_BASE_URL."
        )

    async def _probe(self) -> ErrorReply | None:
        """Not in a dialect merely because the agent chose it: the provider may not speak that one."""
        failures = []
        for dialect in [self._working_dialect] if self._working_dialect else self._dialects:
            body = json.dumps({"model": name_of(self._model), **dialect.probe()}).encode()
            failure = await self._send_probe(Call(self._model, dialect.path, body, is_probe=True))
            if not failure or failure.kind is ErrorKind.REQUEST:
                return None
            failures.append(failure)
            if failure.kind is not ErrorKind.MODEL and failure.status != 403:
                return failure
        return failures[0]

    async def _send_probe(self, call: Call) -> ErrorReply | None:
        try:
            async with asyncio.timeout(self._timeouts.probe_s):
                if isinstance(answer := await self._post(call), ErrorReply):
                    return answer
                async with answer:
                    content = self.provider.masked(await answer.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            return self._unreachable(error)
        if not (reply := json_object(content)):
            return ErrorReply(answer.status, b"with a reply that is not JSON")
        if reply.get("error"):
            return ErrorReply(502, self.provider.masked_error(content))
        self._meter.record(call, answer.status, reply)
        return None

    async def _post(self, call: Call) -> aiohttp.ClientResponse | ErrorReply:
        try:
            response = await self._session.post(
                self.provider.url(call.path),
                data=call.body,
                headers=self.provider.headers(call.dialect) | call.headers,
                proxy=self._proxy,
                allow_redirects=False,  # the key would follow
            )
            if response.status < 300:
                return response
            async with response:
                body = b""
                while len(body) < MAX_ERROR_BYTES and (chunk := await response.content.readany()):
                    body += chunk
        except (aiohttp.ClientError, TimeoutError) as error:
            return self._unreachable(error)
        return ErrorReply(response.status, self.provider.masked_error(body), self.headers_of(response))

    def headers_of(self, response: aiohttp.ClientResponse) -> dict[str, str]:
        found = {name: response.headers[name] for name in PASSED_HEADERS if name in response.headers}
        return {
            name: self.provider.masked(text.encode()).decode()
            for name, text in found.items()
            if text.isascii()
        }

    def _unreachable(self, error: Exception) -> ErrorReply:
        # Other errors' texts may quote the request.
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        return own_error(502, f"No answer: {cause}.")

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._agent_ended.wait(), seconds)
