"""The memory of a whole process tree: anonymous, shared and swapped pages, each counted once.

Pages of files on disk are left out, since the kernel takes those back when it needs to.
"""

import os
import re
import time
from pathlib import Path

from mlebench_ray.sandbox.limits.tree import ProcessTree
from mlebench_ray.units import GIB, KIB

SHORTEST_PAUSE_S = 0.02
LONGEST_PAUSE_S = 0.25
FASTEST_GROWTH_PER_CORE = 4 * GIB  # in a second
_EXACT_SHARE_OF_TIME = 0.03
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(Pss|Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_SHARED_MAPPING = re.compile(rb"^\S+ ...s \S+ (\S+) .*\n(?:[A-Z].*\n)*?Pss:\s+(\d+)", re.MULTILINE)


class MemoryWatch:
    """Reads a cheap upper bound often, and the exact figure, which walks page tables, when it matters."""

    def __init__(self, tree: ProcessTree, cap: int, shm_fd: int | None, cores: int) -> None:
        self.peak = 0
        self.pause_s = SHORTEST_PAUSE_S
        self._tree = tree
        self._cap = cap
        self._shm_fd = shm_fd
        self._growth = FASTEST_GROWTH_PER_CORE * cores
        self._bound = 0
        self._overcount = 0  # by how much the bound last exceeded the exact figure
        self._exact_due = 0.0

    def is_over(self) -> bool:
        bound = self._shm_bytes() + sum(_resident(pid) for pid in self._tree.parents())
        # Whatever has gone may have been the part that was counted twice.
        self._overcount = max(self._overcount - max(self._bound - bound, 0), 0)
        self._bound = bound
        used = bound - self._overcount
        if used > self._cap or (bound > self.peak and time.monotonic() >= self._exact_due):
            began = time.thread_time()
            used = self._exact()
            self._exact_due = time.monotonic() + (time.thread_time() - began) / _EXACT_SHARE_OF_TIME
            if used > self._cap:
                # A process that ends in mid-count hands its share to others, who count it again.
                used = min(used, self._exact())
            self._overcount = max(bound - used, 0)
            self.peak = max(self.peak, used)
        self.pause_s = min(max((self._cap - used) / self._growth, SHORTEST_PAUSE_S), LONGEST_PAUSE_S)
        return used > self._cap

    def _exact(self) -> int:
        shm = self._shm_bytes()
        total = shm
        rollups: dict[int, bytes] = {}
        for pid, parent in self._tree.parents().items():
            rollups[pid] = rollup = _read(pid, "smaps_rollup")
            sizes = {name: int(size) * KIB for name, size in _PROPORTIONAL.findall(rollup)}
            if not sizes:  # a process that we may not inspect
                total += _resident(pid)
            elif rollup != rollups.get(parent):  # between vfork and exec, a child is its parent's memory
                whole = sizes.pop(b"Pss")
                # Before Linux 5.3 there is only the whole, which has the pages of files in it.
                own = sum(sizes.values()) if b"Pss_Anon" in sizes else min(whole, _resident(pid))
                total += own
                if shm and (shared := sizes.get(b"Pss_Shmem", own)):
                    total -= min(self._mapped_from_shm(pid), shared)
        return total

    def _shm_bytes(self) -> int:
        if self._shm_fd is None:
            return 0
        usage = os.statvfs(self._shm_fd)
        return (usage.f_blocks - usage.f_bfree) * usage.f_frsize

    def _mapped_from_shm(self, pid: int) -> int:
        if self._shm_fd is None:
            return 0
        device = os.fstat(self._shm_fd).st_dev
        name = b"%02x:%02x" % (os.major(device), os.minor(device))
        mappings = _SHARED_MAPPING.findall(_read(pid, "smaps"))
        return sum(int(size) for found, size in mappings if found == name) * KIB


def _resident(pid: int) -> int:
    return sum(map(int, _RESIDENT.findall(_read(pid, "status")))) * KIB


def _read(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def kernel_kills() -> int:
    """How many processes the kernel has killed on this machine for want of memory."""
    found = re.search(rb"^oom_kill (\d+)", Path("/proc/vmstat").read_bytes(), re.MULTILINE)
    return int(found[1]) if found else 0
