"""The commands as functions. Each imports Ray only when it is called."""

import warnings
from pathlib import Path
from typing import Any

from mlebench_ray.launch import forecast as forecasts
from mlebench_ray.notebook.handle import Sweep
from mlebench_ray.plan.spec import load_spec


def sweep(spec: str | Path | None = None, *, address: str | None = None, **settings: Any) -> Sweep:
    """Start or resume a sweep, and return without waiting for it.

    `settings` are the keys of a spec file, which `spec` may name: `competitions`, `split`, `agents`,
    `seeds`, `out`, `gpus`, `time_limit` and so on. Without a cluster, the sweep ends with this process.
    """
    loaded = load_spec(spec, **settings)
    from mlebench_ray.launch.start import start_sweep

    return Sweep(start_sweep(loaded, address, _warn).out)


def forecast(
    spec: str | Path | None = None, *, hourly_price: float | None = None, **settings: Any
) -> forecasts.Forecast:
    """What `sweep` would take at most with the same settings. Starts and writes nothing."""
    return forecasts.forecast(load_spec(spec, **settings), hourly_price)


def open(url: str | Path) -> Sweep:
    """The sweep in a folder or bucket, whether it still runs or not."""
    return Sweep(url)


def regrade(url: str | Path, *, data_dir: str | Path | None = None, address: str | None = None) -> Sweep:
    """Start scoring a sweep's stored submissions again. The earlier rows are kept under `history/`."""
    from mlebench_ray.launch.start import start_regrade

    return Sweep(start_regrade(str(url), str(data_dir) if data_dir else None, address).out)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
