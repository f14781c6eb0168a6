"""Checks a cluster, takes a sweep's lease and gives the folder to a controller."""

import contextlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from mlebench_ray.cluster.capacity import HEAD, read_capacity
from mlebench_ray.cluster.connection import connect
from mlebench_ray.cluster.controller import cluster_name, start_controller
from mlebench_ray.cluster.job import Launch, find_controller
from mlebench_ray.cluster.node_checks import (
    NodeEnvironment,
    require_reachable,
    require_same_release,
    require_shared,
)
from mlebench_ray.errors import MlebenchError
from mlebench_ray.results import lease as leases
from mlebench_ray.results.manifest import MANIFEST
from mlebench_ray.results.progress import CANCEL, Progress, read_progress, write_progress
from mlebench_ray.store import Store


@dataclass(frozen=True)
class Started:
    out: str
    ends_with_this_process: bool = False


class ControllerStarter:
    """A connection to a cluster whose nodes have this release, and can reach both stores.

    A launch that `repeats` the stored one exactly, and ends no controller here, can be undone. So it leaves
    the head's access to the controller, which saves loading the bucket's client in one more process.
    """

    def __init__(self, address: str | None, out: Store, data: Store, repeats: bool = False) -> None:
        self._connection = connect(address)
        self._out, self._data = out, data
        self.is_embedded = self._connection.is_embedded
        self.capacity = read_capacity(self.is_embedded)
        self._environment = NodeEnvironment.of_launcher(self.is_embedded)
        self._can_undo = repeats and not find_controller(out.url)
        if not self.is_embedded:
            require_same_release(self.capacity)
            asked = [node for node in self.capacity.live if not (self._can_undo and HEAD in node.resources)]
            for flag, store in (("--out", out), ("--data-dir", data)):
                require_shared(flag, store, self.capacity)
                require_reachable(store, MANIFEST, replace(self.capacity, live=asked), self._environment)

    def start(self, store_inputs: Callable[[], None], is_followed: bool = False, **settings: Any) -> Started:
        """`store_inputs` is called under the lease. The `settings` are fields of `Launch`."""
        out, lease = self._out, self._take_lease(is_followed)
        earlier = None
        try:
            earlier = read_progress(out) if self._can_undo else None
            store_inputs()
            if out.is_local:
                out.fs.makedirs(out.locate("attempts"), exist_ok=True)
            out.delete(CANCEL)
            write_progress(out, Progress(launch=lease.launch))
            capacity = replace(self.capacity, live=[])
            start_controller(
                Launch(
                    out.url, self._data.url, lease, capacity, self._environment, self.is_embedded, **settings
                )
            )
        except BaseException as error:
            with contextlib.suppress(MlebenchError):
                if earlier and isinstance(error, MlebenchError):
                    write_progress(out, earlier)
            with contextlib.suppress(MlebenchError):
                leases.renew(out, lease, released=True)
            raise
        # A driver that stays would print the cluster's every complaint, and exit if its head were lost.
        if not self.is_embedded:
            self._connection.close()
        return Started(out.url, self.is_embedded)

    def _take_lease(self, is_followed: bool) -> leases.Lease:
        def is_gone(held: leases.Lease) -> bool:
            return held.cluster == cluster_name() and not find_controller(self._out.url)

        here = leases.Process.current()
        wanted = leases.Lease(launch=uuid.uuid4().hex, process=here, follower=here if is_followed else None)
        return leases.acquire(self._out, wanted, is_gone)
