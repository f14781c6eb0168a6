"""Watches a running agent until it ends or must be ended, and names how it ended."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from mlebench_ray.attempt.disk import DiskWatch
from mlebench_ray.attempt.outcome import AgentStatus, Outcome
from mlebench_ray.errors import NodeFault
from mlebench_ray.sandbox.limits.memory import kernel_kills
from mlebench_ray.sandbox.protocol import Sandbox

GRACE_S = 5
CANCEL_GRACE_S = 1
KILL_TIMEOUT_S = 300
_TICK_S = 0.1
_KILLED = 128 + signal.SIGKILL


class Timer:
    """The agent's own time, from now on."""

    def __init__(self) -> None:
        self.started_at = datetime.now(UTC)
        self._zero = time.monotonic()

    def elapsed_s(self) -> float:
        return time.monotonic() - self._zero

    def outcome(self, status: AgentStatus, exit_code: int | None) -> Outcome:
        seconds = self.elapsed_s()
        return Outcome(
            status=status,
            exit_code=exit_code,
            started_at=self.started_at,
            finished_at=self.started_at + timedelta(seconds=seconds),
            agent_seconds=seconds,
        )


def supervise(
    sandbox: Sandbox,
    timer: Timer,
    time_limit_s: float,
    disk: DiskWatch,
    stop: threading.Event,
    ending: Callable[[], AgentStatus | None],
) -> Outcome:
    """`ending` gives a status once the model gateway needs the agent stopped."""
    recent_kills = deque([kernel_kills()], maxlen=100)
    while (code := sandbox.wait(min(_TICK_S, time_limit_s - timer.elapsed_s()))) is None:
        recent_kills.append(kernel_kills())
        if sandbox.out_of_memory:
            return timer.outcome("out_of_memory", _kill(sandbox))
        if disk.must_stop:
            return timer.outcome("agent_error", _kill(sandbox))
        if status := ending():
            return timer.outcome(status, _terminate(sandbox, GRACE_S))
        if timer.elapsed_s() >= time_limit_s:
            return timer.outcome("timeout", _terminate(sandbox, GRACE_S))
        if stop.is_set():
            return timer.outcome("cancelled", _terminate(sandbox, CANCEL_GRACE_S))
    if sandbox.out_of_memory:
        return timer.outcome("out_of_memory", code)
    if code == _KILLED and kernel_kills() > recent_kills[0]:
        raise NodeFault(
            "The machine ran out of memory and killed an agent that was within its cap; "
            "lower --memory or --max-concurrent."
        )
    return timer.outcome("agent_error" if code else "completed", code)


def _terminate(sandbox: Sandbox, grace_s: float) -> int:
    sandbox.terminate()
    code = sandbox.wait(grace_s)
    return _kill(sandbox) if code is None else code


def _kill(sandbox: Sandbox) -> int:
    sandbox.kill()
    code = sandbox.wait(KILL_TIMEOUT_S)
    if code is None:
        raise NodeFault("The agent's processes survive SIGKILL; check this machine's disks and GPU driver.")
    return code
