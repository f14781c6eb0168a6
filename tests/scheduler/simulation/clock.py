"""An event loop whose time jumps to the next timer, so that a day passes in a moment."""

import asyncio
import selectors
from datetime import UTC, datetime, timedelta

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)


class _Jumping(selectors.SelectSelector):
    seconds = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer is set"
        self.seconds += timeout
        return []


class SimulatedLoop(asyncio.SelectorEventLoop):
    """It is also the scheduler's `Clock`."""

    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.seconds

    monotonic = time

    def now(self):
        return EPOCH + timedelta(seconds=self.time())


def run_simulated(main):
    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        return runner.run(main)
