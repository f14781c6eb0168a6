"""A memory cap that the kernel enforces, below a cgroup v2 folder that was delegated to us by name."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from mlebench_ray.errors import NodeFault

VARIABLE = "MLEBENCH_RAY_CGROUP"


class Cgroup:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def adopt(self, pids: Iterable[int]) -> None:
        with _explained():
            for pid in pids:
                (self.folder / "cgroup.procs").write_text(str(pid))

    def has_killed(self) -> bool:
        events = (self.folder / "memory.events").read_text()
        # `oom_kill` alone also counts victims of a shortage on the whole machine.
        return all(re.search(rf"^{event} [1-9]", events, re.MULTILINE) for event in ("oom", "oom_kill"))


@contextlib.contextmanager
def delegated_cgroup(memory_bytes: int) -> Iterator[Cgroup | None]:
    if not os.environ.get(VARIABLE):
        yield None
        return
    parent = Path(os.environ[VARIABLE])
    folder = parent / f"attempt-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    try:
        with _explained():
            if "memory" not in (parent / "cgroup.subtree_control").read_text().split():
                raise OSError("the memory controller is not enabled for its children")
            for leftover in parent.glob("attempt-[0-9]*-*"):
                if not psutil.pid_exists(int(leftover.name.split("-")[1])):
                    _remove(leftover)
            folder.mkdir()
            (folder / "memory.max").write_text(str(memory_bytes))
        with contextlib.suppress(OSError):  # absent where swap is not accounted
            (folder / "memory.swap.max").write_text("0")
        yield Cgroup(folder)
    finally:
        _remove(folder)


def _remove(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NodeFault(
            f"Cannot use the cgroup {os.environ[VARIABLE]}: {error.strerror or error}; "
            f"delegate it to this user or unset {VARIABLE}."
        ) from error
