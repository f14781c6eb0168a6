"""Hands grading to CPU-only actors: final grades first, then validations, then snapshots."""

import asyncio
import contextlib
import enum
import itertools
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.actor import ActorHandle

from mlebench_ray.cluster.capacity import HEAD, NODE_LABEL, Capacity, live_nodes
from mlebench_ray.cluster.grader import GraderActor
from mlebench_ray.cluster.job import CompetitionRef, Launch
from mlebench_ray.errors import GraderFault
from mlebench_ray.grading.report import GradingReport
from mlebench_ray.store import Store
from mlebench_ray.text import one_line

GRADER_RESOURCE = "grader"
MAX_GRADERS = 32
MAX_FALLBACK_GRADERS = 2  # on the head, which is small, and whose loss would end every attempt
SLOTS_PER_GRADER = 8
GROW_AFTER_S = 3
SHRINK_AFTER_S = 120
PLACEMENT_TIMEOUT_S = 15 * 60
GRADE_TIME_LIMIT_S = 60 * 60
GRADE_TRIES = 4


class Urgency(enum.IntEnum):
    FINAL = 0
    VALIDATION = 1
    SNAPSHOT = 2


# Urgency, then the attempt's own backlog so that none crowds out the others, then arrival.
_Order = tuple[Urgency, int, int]
_Arguments = tuple[CompetitionRef, Store, str | None]


@dataclass(order=True)
class _Request:
    order: _Order
    arguments: _Arguments = field(compare=False)
    reply: asyncio.Future[GradingReport] = field(compare=False)


class GradingPool:
    def __init__(self, job: Launch, tasks: asyncio.TaskGroup) -> None:
        self._job = replace(job, secrets={})  # graders run users' code, and need none
        self._tasks = tasks
        self._queue: asyncio.PriorityQueue[_Request] = asyncio.PriorityQueue()
        self._outstanding: Counter[str] = Counter()
        self._arrivals = itertools.count()
        self._servers: set[asyncio.Task[None]] = set()
        self._calm_at = time.monotonic()

    async def grade(
        self, urgency: Urgency, attempt_id: str, competition: CompetitionRef, store: Store, key: str | None
    ) -> GradingReport:
        """A fault repeats the grading, and at last raises `GraderFault`."""
        order = (urgency, self._outstanding[attempt_id], next(self._arrivals))
        self._outstanding[attempt_id] += 1
        try:
            for _ in range(GRADE_TRIES - 1):
                with contextlib.suppress(GraderFault):
                    return await self._enqueue(order, (competition, store, key))
            return await self._enqueue(order, (competition, store, key))
        finally:
            self._outstanding[attempt_id] -= 1
            if not self._outstanding[attempt_id]:
                del self._outstanding[attempt_id]

    def resize(self, slots: int) -> None:
        """One grader always stands ready, so that an agent's validation never waits for a node."""
        if self._queue.empty():
            self._calm_at = time.monotonic()
        is_behind = time.monotonic() - self._calm_at > GROW_AFTER_S
        limit = min(MAX_GRADERS, 2 + slots // SLOTS_PER_GRADER)
        if not self._servers or (is_behind and len(self._servers) < limit):
            self._calm_at = time.monotonic()
            self._servers.add(self._tasks.create_task(self._serve()))

    def close(self) -> None:
        for server in self._servers:
            server.cancel()

    def _enqueue(self, order: _Order, arguments: _Arguments) -> asyncio.Future[GradingReport]:
        reply = asyncio.get_running_loop().create_future()
        self._queue.put_nowait(_Request(order, arguments, reply))
        return reply

    async def _serve(self) -> None:
        """Feed one actor until it dies or is no longer needed."""
        actor = None
        try:
            actor, has_answered = await self._start_actor(), False
            while actor and (request := await self._next_request()):
                # Or the idle graders of one lost node would use up all tries of this grade.
                if has_answered and not await _is_alive(actor):
                    self._queue.put_nowait(request)
                    break
                if not (has_answered := await self._answer(actor, request)):
                    break
        finally:
            self._servers -= {asyncio.current_task()}
            if actor:
                ray.kill(actor)

    async def _next_request(self) -> _Request | None:
        while True:
            try:
                async with asyncio.timeout(SHRINK_AFTER_S):
                    return await self._queue.get()
            except TimeoutError:
                if len(self._servers) > 1:
                    return None

    async def _answer(self, actor: ActorHandle, request: _Request) -> bool:
        """False if the actor is of no further use."""
        is_usable = False
        try:
            async with asyncio.timeout(GRADE_TIME_LIMIT_S):
                report = await actor.grade.remote(*request.arguments)
            if not request.reply.done():
                request.reply.set_result(report)
            return True
        except ray.exceptions.RayTaskError as error:
            problem, is_usable = one_line(error.cause), True
        except ray.exceptions.RayError:
            problem = "The grader died or passed its memory limit."
        except TimeoutError:
            problem = "The grader passed its time limit."
        if not request.reply.done():
            request.reply.set_exception(GraderFault(problem))
        return is_usable

    async def _start_actor(self) -> ActorHandle | None:
        capacity = Capacity(await asyncio.to_thread(live_nodes), self._job.capacity.launchable)
        graders: Any = ray.remote(GraderActor)
        actor = graders.options(num_cpus=0, **_placement(capacity)).remote(self._job)
        try:
            async with asyncio.timeout(PLACEMENT_TIMEOUT_S):
                await actor.ready.remote()
        except (ray.exceptions.RayError, TimeoutError):
            ray.kill(actor)
            if len(self._servers) > MAX_FALLBACK_GRADERS:
                return None
            # If this one cannot start either, it fails its first request, which counts as a try.
            return graders.options(num_cpus=0, resources={HEAD: 0.001}).remote(self._job)
        return actor


async def _is_alive(actor: ActorHandle) -> bool:
    with contextlib.suppress(ray.exceptions.RayError, TimeoutError):
        async with asyncio.timeout(GRADE_TIME_LIMIT_S):
            await actor.ready.remote()
        return True
    return False


def _placement(capacity: Capacity) -> dict[str, Any]:
    """On a node meant for grading, else on the head or another node without GPUs, which then may go idle."""
    if capacity.offers(GRADER_RESOURCE):
        return {"resources": {GRADER_RESOURCE: 1}}
    head = [node.name for node in capacity.live if HEAD in node.resources]
    without_gpus = [node.name for node in capacity.live if not node.resources.get("GPU")]
    chosen = head if capacity.launchable else without_gpus or head
    return {"label_selector": {NODE_LABEL: f"in({','.join(chosen)})"}}
