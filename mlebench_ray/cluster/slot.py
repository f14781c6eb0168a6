"""The actor that holds one reservation and runs one attempt after another in it."""

import asyncio
import contextlib
import ctypes
import functools
import os
import signal
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import ray

from mlebench_ray.cluster.job import Assignment, Launch, Placement, find_controller
from mlebench_ray.datasets.node_cache.staging import cached_ids
from mlebench_ray.errors import MlebenchError, StoreFault
from mlebench_ray.results.progress import CANCEL
from mlebench_ray.results.tries import Try
from mlebench_ray.store import Store

if TYPE_CHECKING:
    from mlebench_ray.cluster.slot_try import SlotTry

WATCH_EVERY_S = 5
RENEW_RECORD_EVERY_S = 30


def _die_at_shutdown() -> None:
    """Ray would linger after SIGTERM, long enough to commit the agent's death as its own failure.

    Through libc, since Python lets only the main thread set a handler.
    """
    ctypes.CDLL(None).signal(signal.SIGTERM, None)


class Slot:
    def __init__(self, job: Launch, memory: int | None) -> None:
        # The launcher and the controller import this module too, and need no sandbox or gateway.
        from mlebench_ray.cluster.slot_try import Reservation, SlotTry

        job.environment.apply()
        _die_at_shutdown()
        self._job = job
        self._new_try = functools.partial(SlotTry, job, Reservation.of_this_actor(memory))
        self._free_since = time.monotonic()
        # A sandbox dies with the thread that started it, so one thread outlasts them all.
        self._worker = ThreadPoolExecutor(1)
        self._current: tuple[SlotTry, Future[Try]] | None = None
        self._is_stopped = False
        self._is_retired = False
        threading.Thread(target=self._watch, daemon=True).start()

    async def placement(self) -> Placement:
        cached: set[str] = set()
        with contextlib.suppress(MlebenchError, OSError):  # the try will meet the same fault, and report it
            cached = await asyncio.to_thread(cached_ids, self._job.data())
        return Placement(ray.get_runtime_context().get_node_id(), cached)

    async def run(self, assignment: Assignment) -> Try:
        """Asking again for the same try waits for it, which is how a new controller adopts a slot."""
        if not self._current or not self._current[0].carries_out(assignment):
            running = self._new_try(assignment, self._free_since)
            if self._is_stopped:  # calls need not arrive in order
                running.stop.set()
            self._current = running, self._worker.submit(self._run, running)
        return await asyncio.shield(asyncio.wrap_future(self._current[1]))

    async def stop(self) -> None:
        self._is_stopped = True
        if self._current:
            self._current[0].stop.set()

    async def retire(self) -> None:
        """Save the running try and exit, as if there were no controller."""
        self._is_retired = True

    def _run(self, running: "SlotTry") -> Try:
        try:
            return running.run()
        finally:
            self._free_since = time.monotonic()

    def _watch(self) -> None:
        renewed = time.monotonic()
        while True:
            time.sleep(WATCH_EVERY_S)
            running = self._current[0] if self._current and not self._current[1].done() else None
            if running and time.monotonic() - renewed > RENEW_RECORD_EVERY_S:
                running.renew_record()
                renewed = time.monotonic()
            try:
                if not self._is_retired and find_controller(self._job.out):
                    continue
            except ray.exceptions.GetTimeoutError:  # cut off from the head; if that lasts, Ray ends us
                continue
            if not running:
                os._exit(0)  # nothing will ever be asked of it again, and its node may be paid for
            with contextlib.suppress(StoreFault):
                if Store(self._job.out).exists(CANCEL):
                    running.stop.set()
