"""The actor that holds one reservation and runs one attempt after another in it."""

import asyncio
import contextlib
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import ray

from mlebench_ray.cluster.job import Assignment, Job, Placement
from mlebench_ray.cluster.slot_try import Reservation, SlotTry, find_controller
from mlebench_ray.datasets.staging import cached_ids
from mlebench_ray.errors import StoreFault
from mlebench_ray.results.progress import CANCEL
from mlebench_ray.results.tries import Try
from mlebench_ray.store import Store

WATCH_EVERY_S = 5
RENEW_RECORD_EVERY_S = 30


class Slot:
    def __init__(self, job: Job, memory: int | None) -> None:
        job.environment.apply()
        self._job = job
        self._reservation = Reservation.of_this_actor(memory)
        self._free_since = time.monotonic()
        # A sandbox dies with the thread that started it, so one thread outlasts them all.
        self._worker = ThreadPoolExecutor(1)
        self._current: tuple[SlotTry, Future[Try]] | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    async def placement(self) -> Placement:
        cached = await asyncio.to_thread(cached_ids, self._job.data())
        return Placement(ray.get_runtime_context().get_node_id(), cached)

    async def run(self, assignment: Assignment) -> Try:
        """Asking again for the same try waits for it, which is how a new controller adopts a slot."""
        if not self._current or not self._current[0].carries_out(assignment):
            running = SlotTry(self._job, assignment, self._reservation, self._free_since)
            self._current = running, self._worker.submit(self._run, running)
        return await asyncio.shield(asyncio.wrap_future(self._current[1]))

    async def stop(self) -> None:
        if self._current:
            self._current[0].stop.set()

    def _run(self, running: SlotTry) -> Try:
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
            if find_controller(self._job):
                continue
            if not running:
                os._exit(0)  # nothing will ever be asked of it again, and its node may be paid for
            with contextlib.suppress(StoreFault):
                if Store(self._job.out).exists(CANCEL):
                    running.stop.set()
