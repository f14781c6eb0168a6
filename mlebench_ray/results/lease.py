"""Keeps a second controller out of a sweep's folder.

Each holder creates the next `lease/<n>.json`, which only one can, and renews it until a later one appears.
"""

import contextlib
import os
import socket
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import psutil
from pydantic import BaseModel, Field

from mlebench_ray.errors import MlebenchError
from mlebench_ray.store import Store

RENEW_EVERY_S = 3
EXPIRES_AFTER_S = 60
ABANDONED_AFTER_S = 10 * 60  # by a process that lives on, such as a notebook whose Ray was shut down


class Process(BaseModel):
    host: str
    pid_space: str
    pid: int
    started: float

    @classmethod
    def current(cls) -> "Process":
        pid = os.getpid()
        return cls(host=socket.gethostname(), pid_space=_pid_space(), pid=pid, started=_start_of(pid) or 0)

    def is_alive(self) -> bool | None:
        """None where that cannot be seen from here."""
        if self.pid_space != _pid_space():
            return None
        started = _start_of(self.pid)
        return started is not None and abs(started - self.started) < 1


class Lease(BaseModel):
    number: int = 0
    launch: str
    process: Process  # the sweep stands still if this one is gone
    cluster: str = ""  # set once a controller on a lasting cluster holds it
    follower: Process | None = None  # the command that shows its progress
    renewed_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    released: bool = False

    @property
    def is_over(self) -> bool:
        """Released, or held by a process that is gone and that Ray will not restart."""
        return self.released or (not self.cluster and self.process.is_alive() is False)

    @property
    def has_lapsed(self) -> bool:
        silent_s = (datetime.now(UTC) - self.renewed_at).total_seconds()
        return self.is_over or silent_s > (ABANDONED_AFTER_S if self.process.is_alive() else EXPIRES_AFTER_S)


def current_lease(store: Store) -> Lease | None:
    numbers = [int(stem) for name in store.list("lease") if (stem := Path(name).stem).isdigit()]
    return Lease.model_validate_json(store.read(_key(max(numbers)))) if numbers else None


def acquire(store: Store, wanted: Lease, is_gone: Callable[[Lease], bool]) -> Lease:
    """Take over from a holder known to be gone. One that may be is watched until it renews or expires."""
    first = held = current_lease(store)
    while held and not (held.has_lapsed or held.process.is_alive() is False or is_gone(held)):
        if held != first or held.process.is_alive():
            raise held_error(store, held)
        time.sleep(0.5)
        held = current_lease(store)
    lease = wanted.model_copy(
        update={"number": held.number + 1 if held else 1, "renewed_at": datetime.now(UTC)}
    )
    if not store.create(_key(lease.number), lease.model_dump_json().encode()):
        raise held_error(store, current_lease(store) or lease)
    return lease


def renew(store: Store, lease: Lease, released: bool = False) -> bool:
    """False if another controller has taken over."""
    if store.exists(_key(lease.number + 1)):
        return False
    renewed = lease.model_copy(update={"renewed_at": datetime.now(UTC), "released": released})
    store.write(_key(lease.number), renewed.model_dump_json().encode())
    return True


def held_error(store: Store, lease: Lease) -> MlebenchError:
    return MlebenchError(
        f"A sweep is already running on {store} (its controller is on {lease.process.host}); "
        "follow it with `status --watch`, stop it with `cancel`, or choose another --out."
    )


def _key(number: int) -> str:
    return f"lease/{number}.json"


def _pid_space() -> str:
    """Equal for two processes only if a process id means the same to both."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _start_of(pid: int) -> float | None:
    """Seconds since boot, which a step of the clock does not change."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.create_time() - psutil.boot_time()
    return None
