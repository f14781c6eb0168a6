"""A handle on one sweep. It holds only the folder's URL, so it is always up to date."""

import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_ray.api.live_table import display_live, status_html
from mlebench_ray.errors import MlebenchError
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.logs import AttemptLog, read_log
from mlebench_ray.results.status import SweepStatus, cancel, follow, read_status
from mlebench_ray.text import one_line

if TYPE_CHECKING:
    import pandas as pd

    from mlebench_ray.analysis.load.loading import Results
    from mlebench_ray.analysis.plots.drawing import Plots
    from mlebench_ray.analysis.stats.curves import Axis


class Sweep:
    def __init__(self, url: str | Path) -> None:
        self._folder = SweepFolder(url)
        self._folder.manifest()
        self.url = self._folder.store.url

    def __repr__(self) -> str:
        return f"mlebench_ray.open({self.url!r})"

    def _repr_html_(self) -> str:
        return status_html(self.status())

    def _ipython_display_(self) -> None:
        display_live(self._folder)

    def wait(self, timeout: float | None = None) -> "Sweep":
        """Until the sweep ends. Raises `TimeoutError` after `timeout` seconds, and leaves it running."""
        began = time.monotonic()
        for progress in follow(self.url):
            if progress.state == "running" and timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(
                    f"{progress.ended} of {progress.total} attempts are done after {timeout:g} s."
                )
        if progress.state == "failed":
            raise MlebenchError(f"The sweep stopped early. {progress.error}")
        if progress.without_result:
            warnings.warn(
                f"{progress.without_result} attempts have no result; sweep again to resume.", stacklevel=2
            )
        return self

    def cancel(self) -> "Sweep":
        """Stop it, and wait until the running attempts have saved their work."""
        cancel(self.url)
        return self

    def status(self) -> SweepStatus:
        return read_status(self._folder)

    def logs(self, attempt: str, lines: int = 50) -> AttemptLog:
        """`attempt` is an id or the start of one, or `[AGENT/]COMPETITION[/SEED]`."""
        return read_log(self._folder, attempt, lines)

    def results(self) -> "pd.DataFrame":
        """One row for each attempt that has ended."""
        return self._folder.results()

    def summary(self, split: str | None = None, *, pad_missing: bool = False) -> "pd.DataFrame":
        """The benchmark's seven shares, with their SEMs, for each configuration."""
        from mlebench_ray.analysis.stats.summary import summary

        return summary(self._load(split, pad_missing))

    def pass_at_k(self, split: str | None = None, *, pad_missing: bool = False) -> "pd.DataFrame":
        """Unbiased pass@k for each configuration and k, with its 95% band."""
        from mlebench_ray.analysis.stats.curves import pass_at_k

        return pass_at_k(self._load(split, pad_missing))

    def scaling(
        self, by: "Axis" = "time", split: str | None = None, *, pad_missing: bool = False
    ) -> "pd.DataFrame":
        """Medal rate and percentile against `time`, `tokens`, `cost`, `gpus`, `cpus` or `attempts`."""
        from mlebench_ray.analysis.stats.curves import scaling

        return scaling(self._load(split, pad_missing), by)

    def figures(self, split: str | None = None, *, pad_missing: bool = False) -> "Plots":
        """The report's matplotlib figures by name. A notebook shows them all, or the one picked."""
        from mlebench_ray.analysis.render.report_files import all_plots

        return all_plots(self._load(split, pad_missing))

    def html(
        self, path: str | Path, split: str | None = None, *, pad_missing: bool = False, logs: bool = True
    ) -> str:
        """Write the HTML report to `path`, and give its full path or URL."""
        from mlebench_ray.analysis.render.report_files import save_html

        return save_html(self._load(split, pad_missing), path, logs)

    def _load(self, split: str | None, pad_missing: bool) -> "Results":
        from mlebench_ray.analysis.load.loading import load_results
        from mlebench_ray.analysis.stats.notes import coverage_notes

        results = load_results([self.url], split, pad_missing)
        for entry in results.entries:
            if notes := " ".join(coverage_notes(entry)):
                warnings.warn(one_line(f"{entry.label}: {notes}"), stacklevel=3)
        return results
