"""Preparing several competitions at once, as Ray tasks."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import ray

from mlebench_ray.cluster.capacity import HEAD, Capacity, read_capacity
from mlebench_ray.cluster.connection import connected
from mlebench_ray.cluster.node_checks import (
    NodeEnvironment,
    ShippedCompetition,
    require_reachable,
    require_same_release,
    require_shared,
)
from mlebench_ray.datasets.layout.manifest import MANIFEST
from mlebench_ray.datasets.options import PrepareOptions, PrepareProgress
from mlebench_ray.datasets.preparing.batch import Preparation, PrepareFailure, ResultOrFailure, try_prepare
from mlebench_ray.datasets.preparing.disk_space import check_disk_space, reserve_disk_space
from mlebench_ray.errors import MlebenchError
from mlebench_ray.store import Store

RESOURCE = "prepare"
# Where no node offers the resource. Some recipes hold tens of gigabytes in memory.
MOST_AT_ONCE_PER_NODE = 4
RETRIES_AFTER_A_LOST_WORKER = 2
PROGRESS_EVERY_S = 0.5


def prepare_on_ray(
    jobs: Sequence[Preparation],
    data: Store,
    options: PrepareOptions,
    address: str | None,
    show: Callable[[str, PrepareProgress], None] = lambda name, progress: None,
) -> Iterator[ResultOrFailure]:
    """Each job's outcome as it ends. The credentials in `options` travel as an argument of each task."""
    with connected(address) as connection:
        capacity = read_capacity(connection.is_embedded)
        environment = NodeEnvironment.of_launcher(connection.is_embedded)
        if not connection.is_embedded:
            _check_cluster(jobs, data, options, capacity, environment)
        if connection.is_embedded or data.is_local:
            check_disk_space(jobs, data)
        request, most_at_once = _request(capacity, len(jobs))
        task = ray.remote(_prepare).options(
            **request, max_retries=RETRIES_AFTER_A_LOST_WORKER, scheduling_strategy="SPREAD"
        )
        board: Any = ray.remote(_Board).options(num_cpus=0, resources={HEAD: 0.001}).remote()
        # The largest first, so that no long one starts last.
        waiting = sorted(jobs, key=lambda job: job.peak_bytes)
        running: dict[Any, str] = {}
        try:
            while waiting or running:
                while waiting and len(running) < most_at_once:
                    job = waiting.pop()
                    shipped = ShippedCompetition.of(job.competition)
                    running[task.remote(job, shipped, data, options, environment, board)] = shipped.id
                for ended in ray.wait(list(running), timeout=PROGRESS_EVERY_S)[0]:
                    yield _outcome(ended, running.pop(ended))
                with contextlib.suppress(ray.exceptions.RayError):
                    latest = ray.get(board.read.remote(), timeout=PROGRESS_EVERY_S)
                    for name in running.values():
                        show(name, latest.get(name, PrepareProgress("waiting for a node")))
        finally:
            for unfinished in running:
                ray.cancel(unfinished)
            ray.kill(board)


class _Board:
    """The latest progress of each task."""

    def __init__(self) -> None:
        self._latest: dict[str, PrepareProgress] = {}

    def post(self, name: str, progress: PrepareProgress) -> None:
        self._latest[name] = progress

    def read(self) -> dict[str, PrepareProgress]:
        return self._latest


def _prepare(
    job: Preparation,
    shipped: ShippedCompetition,
    data: Store,
    options: PrepareOptions,
    environment: NodeEnvironment,
    board: Any,
) -> ResultOrFailure:
    environment.apply()
    step, posted_at = "", 0.0

    def report(progress: PrepareProgress) -> None:
        nonlocal step, posted_at
        if progress.step != step or time.monotonic() - posted_at >= PROGRESS_EVERY_S:
            step, posted_at = progress.step, time.monotonic()
            board.post.remote(shipped.id, progress)

    try:
        job = replace(job, competition=shipped.load())  # its folder lies elsewhere on this node
        with reserve_disk_space(job, data, report):
            return try_prepare(job.competition, data, options, report)
    except MlebenchError as error:
        return PrepareFailure.of(job.competition, error)


def _outcome(ended: Any, name: str) -> ResultOrFailure:
    try:
        return ray.get(ended)
    except ray.exceptions.RayTaskError as error:
        return PrepareFailure(name, f"Preparing {name} failed with {error.cause!r:.300}; run it again.")
    except ray.exceptions.RayError as error:
        return PrepareFailure(
            name,
            f"The worker that prepared {name} was lost each time ({type(error).__name__}); "
            "prepare it alone, or on a node with more memory.",
        )


def _request(capacity: Capacity, jobs: int) -> tuple[dict[str, Any], int]:
    """What each task asks for, and how many may be asked for at once."""
    if capacity.offers(RESOURCE):
        return {"num_cpus": 0, "resources": {RESOURCE: 1}}, jobs
    if not capacity.offers("CPU") and not any(node.is_unknown for node in capacity.launchable):
        raise MlebenchError(
            f"No node, present or launchable, offers a CPU or `{RESOURCE}`; add one that does."
        )
    workers = sum(bool(node.resources.get("CPU")) for node in capacity.live)
    return {"num_cpus": 1}, MOST_AT_ONCE_PER_NODE * max(1, workers)


def _check_cluster(
    jobs: Sequence[Preparation],
    data: Store,
    options: PrepareOptions,
    capacity: Capacity,
    environment: NodeEnvironment,
) -> None:
    require_same_release(capacity)
    require_shared("--data-dir", data, capacity)
    for flag, location in (("--from", options.source), ("--assets", options.assets)):
        if location:
            require_shared(flag, Store(location), capacity)
    require_reachable(Store(data.url), f"{jobs[0].competition.id}/{MANIFEST}", capacity, environment)
