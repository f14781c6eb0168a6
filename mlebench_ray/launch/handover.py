"""Takes a sweep's lease and gives the folder to a controller."""

import contextlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlebench_ray.cluster.capacity import Capacity, read_capacity
from mlebench_ray.cluster.connection import Connection
from mlebench_ray.cluster.controller import cluster_name, has_controller, start_controller
from mlebench_ray.cluster.job import Job
from mlebench_ray.cluster.shipping import (
    NodeEnvironment,
    require_reachable,
    require_same_release,
    require_shared,
)
from mlebench_ray.errors import MlebenchError
from mlebench_ray.results import lease as leases
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.manifest import MANIFEST
from mlebench_ray.results.progress import CANCEL, Progress, write_progress
from mlebench_ray.store import Store


@dataclass(frozen=True)
class Started:
    out: str
    ends_with_this_process: bool = False


def left_to_itself(folder: SweepFolder, connection: Connection) -> Started:
    """A driver that stays would print the cluster's every complaint, and exit if its head were lost."""
    if not connection.is_embedded:
        connection.close()
    return Started(folder.store.url, connection.is_embedded)


def hand_over(
    folder: SweepFolder, store_inputs: Callable[[], None], is_followed: bool, **settings: Any
) -> None:
    store, here = folder.store, leases.Process.current()
    wanted = leases.Lease(launch=uuid.uuid4().hex, process=here, follower=here if is_followed else None)
    lease = leases.acquire(
        store, wanted, lambda held: held.cluster == cluster_name() and not has_controller(store.url)
    )
    try:
        store_inputs()
        if store.is_local:
            store.fs.makedirs(store.locate("attempts"), exist_ok=True)
        store.delete(CANCEL)
        write_progress(store, Progress(launch=lease.launch))
        start_controller(Job(out=store.url, lease=lease, **settings))
    except BaseException:
        with contextlib.suppress(MlebenchError):
            leases.renew(store, lease, released=True)
        raise


def checked_cluster(connection: Connection, out: Store, data: Store) -> tuple[Capacity, NodeEnvironment]:
    capacity = read_capacity(connection.is_embedded)
    environment = NodeEnvironment.of_launcher(connection.is_embedded)
    if not connection.is_embedded:
        require_same_release(capacity)
        for flag, store in (("--out", out), ("--data-dir", data)):
            require_shared(flag, store, capacity)
            require_reachable(store, MANIFEST, capacity, environment)
    return capacity, environment
