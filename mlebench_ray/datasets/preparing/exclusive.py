"""One preparation of a competition at a time, on a disk or across the nodes that share a bucket."""

import contextlib
import hashlib
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from mlebench_ray.locations import runtime_folder
from mlebench_ray.store import Store
from mlebench_ray.store.lease import Lease, Process, acquire
from mlebench_ray.store.locks import boot_id, locked

LEASES = ".leases"


@contextlib.contextmanager
def exclusive(data: Store, name: str, waiting: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Be the only writer of `data/name`. Yields a check that raises if another has since taken over."""
    if data.is_local:
        Path(data.url).mkdir(parents=True, exist_ok=True)
        with locked(Path(data.url, f".{name}.lock"), waiting=waiting):
            yield lambda: None
        return
    lock = runtime_folder() / f"prepare-{hashlib.sha256(data.locate(name).encode()).hexdigest()[:16]}.lock"
    with locked(lock, waiting=waiting):
        place = f"{boot_id()}:{lock.parent.stat().st_ino} "
        wanted = Lease(launch=place + uuid.uuid4().hex, process=Process.current())

        def is_gone(held: Lease) -> bool:
            return held.launch.startswith(place)  # it would hold the lock that we hold

        with acquire(data / f"{LEASES}/{name}", wanted, is_gone, lambda watch: waiting()) as holder:
            yield holder.check
