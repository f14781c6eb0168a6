"""Shares out things on one node among processes. A claim ends with its holder, however that dies."""

import contextlib
import fcntl
import json
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from mlebench_ray.locations import runtime_folder

Choice = TypeVar("Choice")


@contextlib.contextmanager
def claim(kind: str, choose: Callable[[list[Any]], Choice]) -> Iterator[Choice]:
    """Hold what `choose` picks, given all that others hold now. Choices must be JSON."""
    folder = runtime_folder()
    path = folder / f"{kind}-{uuid.uuid4().hex}.claim"
    with contextlib.ExitStack() as stack:
        with (folder / f"{kind}.lock").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            choice = choose(list(_held(folder, kind)))
            own = stack.enter_context(path.open("w"))
            stack.callback(path.unlink, missing_ok=True)
            fcntl.flock(own, fcntl.LOCK_EX)
            json.dump(choice, own)
            own.flush()
        yield choice


def _held(folder: Path, kind: str) -> Iterator[Any]:
    for path in folder.glob(f"{kind}-*.claim"):
        with contextlib.suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield json.load(file)
            else:
                path.unlink()
