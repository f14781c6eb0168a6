"""An attempt's folders on the node's disk, which go away however the attempt ends."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mlebench_ray.attempt import disk
from mlebench_ray.attempt.contract import KEPT_FOLDERS
from mlebench_ray.locations import node_folder
from mlebench_ray.units import MIB

_PREFIX = "attempt-"
_LOCKLESS_PATIENCE_S = 60
_QUICK_TO_REMOVE = disk.Amount(size=32 * MIB, files=300)
_ROOM_PATIENCE_S = 120
# `rm` copes with any depth, and goes on after this process has ended.
_REMOVE = 'rm -rf -- "$@" || { chmod -R u+rwX -- "$@"; rm -rf -- "$@"; }'


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    @property
    def private(self) -> Path:
        """Out of the agent's reach."""
        return self.root / "private"

    def drop_scratch(self) -> None:
        """Free all that will not be saved, and wait until it is free."""
        self.home.chmod(0o700)
        scratch = [path for path in self.home.iterdir() if path.name not in KEPT_FOLDERS]
        _remove_now([self.tmp, *scratch[:1000]])


@contextlib.contextmanager
def open_workspace() -> Iterator[Workspace]:
    parent = node_folder("workspaces").resolve()
    _remove_abandoned(parent)
    _await_room(parent)
    workspace = Workspace(Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)))
    # The lock gets its name only once it is held, so a free one always means a dead owner.
    with (workspace.root / "lock.new").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (workspace.root / "lock.new").rename(workspace.root / "lock")
            for folder in (workspace.home, workspace.tmp, workspace.private):
                folder.mkdir()
            yield workspace
        finally:
            _remove(workspace.root, lock)


def _remove_abandoned(parent: Path) -> None:
    for root in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is alive, gone already, or another user's
            if not (root / "lock").exists() and time.time() - root.stat().st_mtime < _LOCKLESS_PATIENCE_S:
                continue
            with (root / "lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(root, lock)


def _await_room(parent: Path) -> None:
    """Workspaces that are still being removed may be about to free enough."""
    deadline = time.monotonic() + _ROOM_PATIENCE_S
    while not disk.has_room(parent) and any(parent.glob("*.removing")) and time.monotonic() < deadline:
        time.sleep(0.1)
    disk.require_room(parent)


def _remove(root: Path, lock: IO[str]) -> None:
    if not disk.holds(root, _QUICK_TO_REMOVE):
        shutil.rmtree(root, ignore_errors=True)
    if root.exists():
        with contextlib.suppress(OSError):
            root = root.rename(root.with_name(root.name.removesuffix(".removing") + ".removing"))
        subprocess.run(
            ["/bin/sh", "-c", f"( {_REMOVE} ) &", "sh", root],
            pass_fds=[lock.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
            check=False,
        )


def _remove_now(paths: list[Path]) -> None:
    # A link named on the command line is one that chmod would follow.
    real = [path for path in paths if not path.is_symlink()]
    command: list[str | Path] = ["/bin/sh", "-c", _REMOVE, "sh", *real]
    subprocess.run(command, capture_output=True, env={"PATH": os.defpath}, check=False)
