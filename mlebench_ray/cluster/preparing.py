"""Preparing several competitions at once, as Ray tasks."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import ray

from mlebench_ray.cluster.capacity import ON_HEAD, read_capacity
from mlebench_ray.cluster.connection import connected
from mlebench_ray.cluster.node_checks import (
    NodeEnvironment,
    ShippedCompetition,
    require_reachable,
    require_same_release,
    require_shared,
)
from mlebench_ray.cluster.tasks import RETRIES_AFTER_A_LOST_WORKER, run_tasks
from mlebench_ray.datasets.layout.manifest import MANIFEST
from mlebench_ray.datasets.options import PrepareOptions, PrepareProgress
from mlebench_ray.datasets.preparing.batch import Preparation, PrepareFailure, ResultOrFailure, try_prepare
from mlebench_ray.datasets.preparing.disk_space import check_disk_space, reserve_disk_space
from mlebench_ray.errors import MlebenchError
from mlebench_ray.scheduler.nodes import Capacity
from mlebench_ray.store import Store

RESOURCE = "prepare"
# Where no node offers the resource. Some recipes hold tens of gigabytes in memory.
MOST_AT_ONCE_PER_NODE = 4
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
        tracker: Any = ray.remote(_ProgressTracker).options(num_cpus=0, resources=ON_HEAD).remote()

        def submit(job: Preparation) -> Any:
            return task.remote(
                job, ShippedCompetition.of(job.competition), data, options, environment, tracker
            )

        def show_progress(running: Collection[Preparation]) -> None:
            with contextlib.suppress(ray.exceptions.RayError):
                latest = ray.get(tracker.read.remote(), timeout=PROGRESS_EVERY_S)
                for name in (job.competition.id for job in running):
                    show(name, latest.get(name, PrepareProgress("waiting for a node")))

        largest_first = sorted(jobs, key=lambda job: job.peak_bytes, reverse=True)  # no long one starts last
        try:
            for job, result in run_tasks(
                submit,
                largest_first,
                most_at_once,
                lambda job: f"Preparing {job.competition.id}",
                show_progress,
            ):
                yield (
                    PrepareFailure.of(job.competition, result)
                    if isinstance(result, MlebenchError)
                    else result
                )
        finally:
            ray.kill(tracker)


class _ProgressTracker:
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
    tracker: Any,
) -> ResultOrFailure:
    environment.apply()
    step, posted_at = "", 0.0

    def report(progress: PrepareProgress) -> None:
        nonlocal step, posted_at
        if progress.step != step or time.monotonic() - posted_at >= PROGRESS_EVERY_S:
            step, posted_at = progress.step, time.monotonic()
            tracker.post.remote(shipped.id, progress)

    try:
        job = replace(job, competition=shipped.load())  # its folder lies elsewhere on this node
        with reserve_disk_space(job, data, report):
            return try_prepare(job.competition, data, options, report)
    except MlebenchError as error:
        return PrepareFailure.of(job.competition, error)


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
