"""Progress of preparations on standard error: bars on a terminal, else a plain line now and then."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from mlebench_ray.cli import output
from mlebench_ray.datasets.options import PrepareProgress
from mlebench_ray.text import one_line
from mlebench_ray.units import format_size

LINE_EVERY_S = 30.0

# Shows a competition's progress, or with None removes it.
Show = Callable[[str, PrepareProgress | None], None]


def progress_display() -> contextlib.AbstractContextManager[Show]:
    return _bars() if sys.stderr.isatty() else contextlib.nullcontext(_lines())


@contextlib.contextmanager
def _bars() -> Iterator[Show]:
    from rich import progress as rich
    from rich.console import Console

    columns = [
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(bar_width=20),
        rich.TimeElapsedColumn(),
        rich.TimeRemainingColumn(),
    ]
    tasks: dict[str, tuple[str, rich.TaskID]] = {}
    console = Console(stderr=True, soft_wrap=True, emoji=False)
    with rich.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bars:

        def show(name: str, progress: PrepareProgress | None) -> None:
            if name in tasks and (progress is None or progress.step != tasks[name][0]):
                bars.remove_task(tasks.pop(name)[1])
            if progress is not None:
                text = _describe(name, progress)
                if name not in tasks:
                    tasks[name] = progress.step, bars.add_task(text, total=progress.total_bytes)
                bars.update(tasks[name][1], description=text, completed=progress.done_bytes)

        yield show


def _lines() -> Show:
    shown_at: dict[str, float] = {}

    def show(name: str, progress: PrepareProgress | None) -> None:
        now = time.monotonic()
        if progress is not None and now - shown_at.setdefault(name, now) >= LINE_EVERY_S:
            shown_at[name] = now
            output.note(_describe(name, progress))

    return show


def _describe(name: str, progress: PrepareProgress) -> str:
    amounts = [format_size(size) for size in (progress.done_bytes, progress.total_bytes) if size is not None]
    amount = " of ".join(amounts) if progress.done_bytes or progress.total_bytes else ""
    return one_line(f"{name}: {progress.step} {amount}" if name else progress.step)
