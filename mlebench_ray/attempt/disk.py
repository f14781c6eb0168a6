"""Keeps room on the node's disk, and tells who used it up."""

import contextlib
import math
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mlebench_ray.errors import NodeFault
from mlebench_ray.units import GIB, format_size


class Amount(NamedTuple):
    """A disk runs out of either."""

    size: float
    files: float


# Each is the smaller of an amount and a share of the whole disk.
RESERVE = Amount(2 * GIB, 20_000), 0.05  # kept free for neighbours
NEEDED_AT_START = Amount(4 * GIB, 40_000), 0.1
ALLOWANCE = Amount(50 * GIB, 1_000_000), 0.1  # an agent that uses less is never blamed
FULL = Amount(GIB / 16, 100), 0.01
CHECK_EVERY_S = 0.05
_CURE = "free some space or set MLEBENCH_RAY_NODE_DIR to a larger disk"


def has_free_space(folder: Path) -> bool:
    return not _is_below(_free(folder), _level(folder, NEEDED_AT_START))


def require_free_space(folder: Path) -> None:
    if not has_free_space(folder):
        free, needed = _free(folder), _level(folder, NEEDED_AT_START)
        lack = f"{format_size(free.size)} free" if free.size < needed.size else f"{free.files} inodes free"
        raise NodeFault(f"The disk of {folder} has only {lack}, too little for an attempt; {_CURE}.")


def holds(root: Path, amount: Amount, pids: Iterable[int] = ()) -> bool:
    """Whether the folder, with the deleted files that `pids` keep open, reaches either amount."""
    size = files = 0
    linked = set()
    for found in _files(root, pids):
        if found.st_nlink != 1 and not stat.S_ISDIR(found.st_mode):
            if found.st_ino in linked:
                continue
            linked.add(found.st_ino)
        size += found.st_blocks * 512
        files += 1
        if size >= amount.size or files >= amount.files:
            return True
    return False


class DiskWatch:
    def __init__(self, root: Path, processes: Callable[[], list[int]]) -> None:
        self.filled_by_agent = False
        self.too_small = False  # the agent took what was left, but that was no fair amount
        self.was_full = False
        self._root = root
        self._processes = processes
        self._free_at_start = _free(root)
        self._needed = _level(root, NEEDED_AT_START)
        self._reserve = _level(root, RESERVE)
        self._allowance = _level(root, ALLOWANCE)
        self._full = _level(root, FULL)
        self._count_due = 0.0

    @property
    def must_stop(self) -> bool:
        return self.filled_by_agent or self.too_small

    def check(self, *, final: bool = False) -> None:
        free = _free(self._root)
        self.was_full |= _is_below(free, self._full)
        if self.must_stop or not _is_below(free, self._needed):
            return
        if not final and time.monotonic() < self._count_due:
            return
        began = time.monotonic()
        took_reserve = _is_below(free, self._reserve) and holds(
            self._root, self._half_of_loss(free, self._reserve), self._processes()
        )
        # Even while the reserve lasts, since no other attempt could start on this node.
        unfair = Amount._make(map(max, self._half_of_loss(free, self._needed), self._allowance))
        self.filled_by_agent = holds(self._root, unfair, self._processes())
        self.too_small = took_reserve and not (self.filled_by_agent or final)
        self._count_due = time.monotonic() + 4 * (time.monotonic() - began)

    def _half_of_loss(self, free: Amount, level: Amount) -> Amount:
        """Since the start, of whichever is below `level`."""
        return Amount._make(
            (before - now) / 2 if now < least else math.inf
            for before, now, least in zip(self._free_at_start, free, level, strict=True)
        )

    def fault(self) -> NodeFault:
        return NodeFault(f"The disk of {self._root.parent} ran out of room during the attempt; {_CURE}.")


def _free(folder: Path) -> Amount:
    usage = os.statvfs(folder)
    # Some file systems make inodes as they go, and report none.
    return Amount(usage.f_bavail * usage.f_frsize, usage.f_favail if usage.f_files else math.inf)


def _level(folder: Path, rule: tuple[Amount, float]) -> Amount:
    most, share = rule
    usage = os.statvfs(folder)
    return Amount(
        min(most.size, share * usage.f_blocks * usage.f_frsize), min(most.files, share * usage.f_files)
    )


def _is_below(free: Amount, level: Amount) -> bool:
    return free.size < level.size or free.files < level.files


def _files(root: Path, pids: Iterable[int]) -> Iterator[os.stat_result]:
    for pid in pids:
        with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            device = root.stat().st_dev
            for descriptor in descriptors:
                with contextlib.suppress(OSError):
                    if (found := descriptor.stat()).st_nlink == 0 and found.st_dev == device:
                        yield found
    folders = [str(root)]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
