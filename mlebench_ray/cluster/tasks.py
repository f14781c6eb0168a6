"""Work that is spread over a cluster as Ray tasks."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, TypeVar

import ray

from mlebench_ray.errors import MlebenchError

RETRIES_AFTER_A_LOST_WORKER = 2
POLL_S = 0.5

Item = TypeVar("Item")


def run_tasks(
    submit: Callable[[Item], Any],
    items: Iterable[Item],
    most_at_once: int,
    describe: Callable[[Item], str],
    on_poll: Callable[[Collection[Item]], None] = lambda running: None,
) -> Iterator[tuple[Item, Any]]:
    """Each item as its task ends, with the result or an `MlebenchError`. Waiting tasks make nodes launch."""
    waiting = iter(items)
    running: dict[Any, Item] = {}
    try:
        while True:
            running |= {submit(item): item for item in itertools.islice(waiting, most_at_once - len(running))}
            if not running:
                return
            for ended in ray.wait(list(running), timeout=POLL_S)[0]:
                item = running.pop(ended)
                yield item, _result(ended, describe(item))
            on_poll(running.values())
    finally:
        for unfinished in running:
            ray.cancel(unfinished)


def _result(ended: Any, work: str) -> Any:
    try:
        return ray.get(ended)
    except ray.exceptions.RayTaskError as error:
        return MlebenchError(f"{work} failed with {error.cause!r:.300}; run it again.")
    except ray.exceptions.RayError as error:
        return MlebenchError(
            f"{work} lost its worker each time ({type(error).__name__}); "
            "run it alone, or on a node with more memory."
        )
