"""The actor that carries one sweep to its end. It keeps nothing that the store lacks, secrets aside."""

import asyncio
import contextlib
import logging
import os
import time
from collections import Counter
from dataclasses import replace
from typing import Any

import ray

from mlebench_ray.cluster.board import Board
from mlebench_ray.cluster.capacity import HEAD, live_nodes
from mlebench_ray.cluster.connection import NAMESPACE
from mlebench_ray.cluster.dispatch import Dispatcher
from mlebench_ray.cluster.grading_pool import Urgency
from mlebench_ray.cluster.job import CompetitionRef, Launch, find_controller
from mlebench_ray.errors import MlebenchError, StoreFault
from mlebench_ray.results.manifest import Manifest
from mlebench_ray.results.progress import CANCEL, Progress, write_progress
from mlebench_ray.results.tries import Try
from mlebench_ray.store import Store
from mlebench_ray.store.lease import LeaseHolder, Process, current_lease
from mlebench_ray.text import last_line, one_line

TICK_S = 0.2
LOOK_AROUND_EVERY_S = 1
REINDEX_EVERY_S = 120
START_TIMEOUT_S = 300

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, job: Launch) -> None:
        job.environment.apply()
        self._job = job
        self._folder = job.folder()
        self._board = Board(job.lease.launch)
        self._is_recovered = asyncio.Event()
        self._dispatcher: Dispatcher
        self._actor = ray.get_runtime_context().current_actor
        # An embedded Ray ends with the launching process, so that one stays the holder.
        held_here = {"process": Process.current(), "cluster": cluster_name()}
        lease = job.lease if job.is_embedded else job.lease.model_copy(update=held_here)
        self._holder = LeaseHolder(Store(job.out), lease, on_lost=self._exit)
        self._holder.start()
        self._publishing = asyncio.Lock()
        self._main = asyncio.get_event_loop().create_task(self._live())

    async def ready(self) -> None:
        """Returns once the controller holds the lease."""

    async def validate(
        self, attempt_id: str, competition: CompetitionRef, store: Store, key: str
    ) -> str | None:
        await self._is_recovered.wait()
        report = await self._dispatcher.pool.grade(Urgency.VALIDATION, attempt_id, competition, store, key)
        return report.reason

    async def started(self, slot_name: str) -> CompetitionRef | None:
        await self._is_recovered.wait()
        return self._dispatcher.started(slot_name)

    async def snapshots_saved(self, record: Try) -> None:
        await self._is_recovered.wait()
        self._dispatcher.snapshots_saved(record)

    async def spent(self, record: Try) -> None:
        await self._is_recovered.wait()
        self._dispatcher.ledger.note(record)

    async def _live(self) -> None:
        try:
            final = await self._sweep()
        except Exception as error:
            log.exception("The controller failed")
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            cause = error if isinstance(error, MlebenchError) else f"The controller failed: {error!r}."
            final = self._board.progress(state="failed", error=one_line(cause))
        with contextlib.suppress(StoreFault):
            await asyncio.to_thread(write_progress, self._folder.store, final)
            await asyncio.to_thread(self._holder.release)
        self._exit()

    async def _sweep(self) -> Progress:
        manifest = await asyncio.to_thread(self._folder.manifest)
        async with asyncio.TaskGroup() as tasks:
            self._dispatcher = dispatcher = Dispatcher(self._job, manifest, self._board, tasks)
            dispatcher.fleet.see(await asyncio.to_thread(live_nodes))
            await dispatcher.recover()
            self._is_recovered.set()
            chores = [self._look_around(), self._publish(manifest), self._reindex()]
            running = [tasks.create_task(chore) for chore in chores]
            while not dispatcher.is_done:
                dispatcher.tick()
                await asyncio.sleep(TICK_S)
            # A write that is under way must land before the last one.
            async with self._publishing:
                for task in running:
                    task.cancel()
            dispatcher.pool.close()
        await asyncio.to_thread(_update_indexes, self._job)
        return self._board.progress(state=dispatcher.ending or "finished", error=dispatcher.error)

    async def _look_around(self) -> None:
        while True:
            self._dispatcher.fleet.see(await asyncio.to_thread(live_nodes))
            with contextlib.suppress(StoreFault):
                if await asyncio.to_thread(Store(self._job.out).exists, CANCEL):
                    self._dispatcher.wind_down("cancelled")
            await asyncio.sleep(LOOK_AROUND_EVERY_S)

    async def _publish(self, manifest: Manifest) -> None:
        published = None
        while True:
            if (progress := self._progress(manifest)) != published:
                with contextlib.suppress(StoreFault):
                    async with self._publishing:
                        await asyncio.to_thread(write_progress, Store(self._job.out), progress)
                    published = progress
            await asyncio.sleep(LOOK_AROUND_EVERY_S / 2)

    def _progress(self, manifest: Manifest) -> Progress:
        fleet, queue = self._dispatcher.fleet, self._dispatcher.queue
        on_demand = "an on-demand node, after losing a spot node"
        waiting: Counter[str] = Counter()
        for (resources, on_demand_only), count in queue.demand().items():
            waiting[on_demand if on_demand_only else fleet.waits_for(resources)] += count
        waits = {
            config_id: fleet.waits_for(manifest.configurations[config_id].configuration.resources)
            for config_id in manifest.launched
        }
        waits |= {attempt.id: on_demand for attempt in queue.holding_out()}
        return self._board.progress(waiting=dict(waiting), waits=waits)

    async def _reindex(self) -> None:
        """In a process that ends afterwards, since it takes memory in step with the rows."""
        task: Any = ray.remote(max_calls=1, num_cpus=0, resources={HEAD: 0.001})(_update_indexes)
        indexed = self._board.statuses.copy()
        while True:
            await asyncio.sleep(REINDEX_EVERY_S)
            if self._board.statuses != indexed:
                indexed = self._board.statuses.copy()
                with contextlib.suppress(ray.exceptions.RayError):
                    await task.remote(replace(self._job, secrets={}))

    def _exit(self) -> None:
        ray.kill(self._actor, no_restart=True)
        time.sleep(START_TIMEOUT_S)
        os._exit(1)


def _update_indexes(job: Launch) -> None:
    job.environment.apply()
    folder = job.folder()
    with contextlib.suppress(MlebenchError):  # readers only lose speed
        folder.attempts.read(reindex_after=1)
        folder.snapshots.read(reindex_after=1)


def cluster_name() -> str:
    return ray.get_runtime_context().get_session_name()


def start_controller(job: Launch) -> None:
    """The caller holds the lease, so a controller that still has the name is obsolete."""
    deadline = time.monotonic() + START_TIMEOUT_S
    while (obsolete := find_controller(job.out)) and time.monotonic() < deadline:
        ray.kill(obsolete, no_restart=True)
        time.sleep(0.1)
    options = {"lifetime": "detached", "max_restarts": -1, "num_cpus": 0, "resources": {HEAD: 0.001}}
    # Every slot may be waiting for a validation at once.
    actor = ray.remote(Controller).options(
        name=job.name, namespace=NAMESPACE, max_concurrency=20_000, **options
    )
    controller: Any = actor.remote(job)
    try:
        ray.get(controller.ready.remote(), timeout=START_TIMEOUT_S)
    except ray.exceptions.RayError as error:
        lease = current_lease(Store(job.out))
        if not lease or not lease.released:  # else it is done already
            ray.kill(controller, no_restart=True)
            raise MlebenchError(
                f"The controller did not start ({last_line(error)}); see Ray's logs on the head."
            ) from error
