"""Work that goes on beside the agent, in a thread of its own so that it delays no limit."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor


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
