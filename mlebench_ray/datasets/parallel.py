"""Running many transfers on a few threads."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Like an executor's `map`, but no item is taken before a thread is free, nor after a failure."""
    queue = enumerate(items)
    results: dict[int, Result] = {}
    taking, ended = threading.Lock(), threading.Event()

    def work() -> None:
        try:
            while not ended.is_set():
                with taking:
                    taken = next(queue, None)
                if taken is None:
                    return
                results[taken[0]] = function(taken[1])
        except BaseException:
            ended.set()
            raise

    with ThreadPoolExecutor(threads) as pool:
        try:
            for worker in [pool.submit(work) for _ in range(threads)]:
                worker.result()
        finally:
            ended.set()
    return [results[number] for number in sorted(results)]
