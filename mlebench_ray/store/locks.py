"""Locks between the processes of one machine. The kernel frees them when their holder dies."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

POLL_S = 0.05


@contextlib.contextmanager
def locked(path: Path, *, shared: bool = False, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold the lock at `path`. `waiting` is called while another holds it, and may raise to give up."""
    while (descriptor := _acquire(path, shared)) is None:
        waiting()
        time.sleep(POLL_S)
    try:
        yield
    finally:
        if not shared:
            with contextlib.suppress(OSError):
                path.unlink()
        os.close(descriptor)


def try_lock(stack: contextlib.ExitStack, path: Path) -> bool:
    """Hold the lock until `stack` closes, if nobody else does."""

    def give_up() -> None:
        raise BlockingIOError

    try:
        stack.enter_context(locked(path, waiting=give_up))
    except BlockingIOError:
        return False
    return True


def boot_id() -> str:
    """Differs between machines, and after a restart."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return os.uname().nodename


def _acquire(path: Path, shared: bool) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(os.close, descriptor)
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            # The last holder may have removed the file that we opened.
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                on_failure.pop_all()
                return descriptor
    return None
