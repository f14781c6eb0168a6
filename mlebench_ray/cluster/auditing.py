"""An audit's batches as Ray tasks."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ray

from mlebench_ray.cluster.capacity import read_capacity
from mlebench_ray.cluster.connection import connected
from mlebench_ray.cluster.node_checks import (
    NodeEnvironment,
    require_reachable,
    require_same_release,
    require_shared,
)
from mlebench_ray.cluster.tasks import RETRIES_AFTER_A_LOST_WORKER, run_tasks
from mlebench_ray.errors import MlebenchError
from mlebench_ray.integrity.batches import Batch, Result, Spread, result_of
from mlebench_ray.results.manifest import MANIFEST
from mlebench_ray.store import Store

# Each holds its corpus in the object store, and those that wait make an autoscaler launch nodes.
MOST_AT_ONCE = 64


@contextlib.contextmanager
def on_ray(store: Store, address: str | None) -> Iterator[Spread]:
    """No key of a model or of Kaggle leaves this process: tasks only read the sweep's folder."""
    with connected(address) as connection:
        capacity = read_capacity(connection.is_embedded)
        environment = NodeEnvironment.of_launcher(connection.is_embedded)
        if not connection.is_embedded:
            require_same_release(capacity)
            require_shared("OUT", store, capacity)
            require_reachable(Store(store.url), MANIFEST, capacity, environment)
        if not capacity.offers("CPU") and not any(node.is_unknown for node in capacity.launchable):
            raise MlebenchError("No node, present or launchable, offers a CPU; give --address local.")
        cpus = int(sum(node.resources.get("CPU", 0) for node in capacity.live))
        most_at_once = min(2 * max(cpus, 1), MOST_AT_ONCE)
        task: Any = ray.remote(_work_on).options(num_cpus=1, max_retries=RETRIES_AFTER_A_LOST_WORKER)

        def spread(
            work: Callable[[Batch], Result], batches: Iterable[Batch]
        ) -> Iterator[tuple[Batch, Result | MlebenchError]]:
            def submit(batch: Batch) -> Any:
                return task.remote(work, batch, environment)

            return run_tasks(submit, batches, most_at_once, lambda batch: "A part of the audit")

        yield spread


def _work_on(
    work: Callable[[Batch], Result], batch: Batch, environment: NodeEnvironment
) -> Result | MlebenchError:
    environment.apply()
    return result_of(work, batch)
