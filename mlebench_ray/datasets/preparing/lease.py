"""One preparation of a competition at a time, on a disk or across the nodes that share a bucket."""

import contextlib
import hashlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from mlebench_ray.errors import StoreFault
from mlebench_ray.locations import runtime_folder
from mlebench_ray.store import Store
from mlebench_ray.store.locks import boot_id, locked

LEASE = "lease"
RENEW_EVERY_S = 10.0
# A lease that is not renewed for this long has lost its holder.
STALE_AFTER_S = 90.0
POLL_S = 1.0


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
        lease = _Lease(data / name, place=f"{boot_id()}:{lock.parent.stat().st_ino}")
        lease.acquire(waiting)
        try:
            yield lease.check
        finally:
            lease.release()


class _Lease:
    def __init__(self, folder: Store, place: str) -> None:
        self._folder = folder
        self._place = place
        self._holder = f"{place} {uuid.uuid4().hex}"
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self, waiting: Callable[[], None]) -> None:
        seen, seen_at = None, time.monotonic()
        while not self._folder.create(LEASE, self._content()):
            found = self._read()
            if found != seen:
                seen, seen_at = found, time.monotonic()
            # We hold this machine's lock, so a holder from this machine is dead.
            if found.startswith(f"{self._place} ") or time.monotonic() - seen_at > STALE_AFTER_S:
                self._folder.write(LEASE, self._content())
                time.sleep(POLL_S)  # of several that take over at once, the last writer wins
                if self._is_held():
                    break
            waiting()
            time.sleep(POLL_S)
        self._renewer.start()

    def check(self) -> None:
        if not self._is_held():
            raise StoreFault(f"Another machine took over the preparation of {self._folder}; let it finish.")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with contextlib.suppress(StoreFault):
            if self._is_held():
                self._folder.delete(LEASE)

    def _renew(self) -> None:
        while not self._released.wait(RENEW_EVERY_S):
            with contextlib.suppress(StoreFault):
                if not self._is_held():
                    return
                self._folder.write(LEASE, self._content())

    def _content(self) -> bytes:
        return f"{self._holder} {time.time()}".encode()

    def _is_held(self) -> bool:
        return self._read().startswith(self._holder)

    def _read(self) -> str:
        try:
            return self._folder.read(LEASE).decode(errors="replace")
        except FileNotFoundError:
            return ""
