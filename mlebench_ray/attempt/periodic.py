"""Work that goes on beside the agent, in a thread of its own so that it delays no limit."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

SHORTEST_UPLOAD_PAUSE_S = 2
LONGEST_UPLOAD_PAUSE_S = 60


def upload_pauses() -> Callable[[], float]:
    """Short from now, while someone may be watching, and longer as time goes on."""
    began = time.monotonic()
    return lambda: min(max((time.monotonic() - began) / 5, SHORTEST_UPLOAD_PAUSE_S), LONGEST_UPLOAD_PAUSE_S)


@contextlib.contextmanager
def periodically(step: Callable[[], object], pause_s: Callable[[], float]) -> Iterator[None]:
    """Repeat `step` during the block. If it raises, so does the block, at its end."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(pause_s()):
            step()

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield
        finally:
            done.set()
    repeating.result()
