"""Slows an agent that floods one of its servers, which run outside its cores."""

import asyncio
import time

CPU_BURST_S = 30
CPU_SHARE = 0.25  # of one core, once the burst is spent
REFUSALS_PER_S = 20


class TokenBucket:
    """It can go into debt."""

    def __init__(self, burst: float, per_s: float) -> None:
        self._burst = self._left = burst
        self._per_s = per_s
        self._counted_at = time.monotonic()

    def left(self) -> float:
        now = time.monotonic()
        self._left = min(self._left + (now - self._counted_at) * self._per_s, self._burst)
        self._counted_at = now
        return self._left

    def spend(self, amount: float) -> None:
        self._left = self.left() - amount


class Pace:
    """For one server, which has a thread to itself."""

    def __init__(self) -> None:
        self.requests_held = 0
        self._bucket = TokenBucket(CPU_BURST_S, CPU_SHARE)
        self._cpu_s = 0.0
        self._refusing = asyncio.Lock()

    async def before_request(self) -> None:
        before, self._cpu_s = self._cpu_s, time.thread_time()
        self._bucket.spend(self._cpu_s - before)
        if (debt_s := -self._bucket.left()) > 0:
            self.requests_held += 1
            await asyncio.sleep(debt_s / CPU_SHARE)

    async def before_refusal(self) -> None:
        """For a caller that retries in a tight loop."""
        async with self._refusing:
            await asyncio.sleep(1 / REFUSALS_PER_S)

    def notes(self, server: str) -> list[str]:
        held = self.requests_held
        return [f"Requests that waited because the {server} was flooded: {held}."] if held else []
