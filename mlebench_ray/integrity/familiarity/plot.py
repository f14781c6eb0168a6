"""Performance against familiarity, or familiarity alone where there is no sweep."""

from collections.abc import Sequence

import numpy as np

from mlebench_ray.analysis.plots.drawing import FORMATS, MUTED, Plot, colour_of, dash_of, style, wrapped
from mlebench_ray.errors import UsageError
from mlebench_ray.integrity.familiarity.measure import Correlation, Familiarity
from mlebench_ray.store import Store


def plot_format(path: str) -> str:
    if (suffix := path.rpartition(".")[2].lower()) not in FORMATS:
        raise UsageError(f"--plot {path} names no picture; end it in .{', .'.join(FORMATS)}.")
    return suffix


def save_plot(plot: Plot, path: str) -> str:
    """Gives the file's full path or URL."""
    folder, _, name = Store(path).url.rpartition("/")
    Store(folder or "/").write(name, plot.encoded(plot_format(path)))
    return Store(path).url


def familiarity_plot(model: str, found: Sequence[Familiarity], correlations: Sequence[Correlation]) -> Plot:
    known = {each.competition_id: each.familiarity for each in found if each.familiarity is not None}
    drawn = [each for each in correlations if each.performance]
    with style():
        plot = _scatter(known, drawn) if drawn else _bars(known)
        plot.axes[0].set_xlabel(wrapped(f"Mean token probability under {model}"))
    return plot


def _scatter(known: dict[str, float], correlations: Sequence[Correlation]) -> Plot:
    scale = "A point is a competition. Performance is 0 at the sample submission's score and 1 at gold."
    plot = Plot.titled("Performance against familiarity", 6.5, 4.2 + 0.2 * len(correlations), [scale])
    axes = plot.subplots()
    for level in (0, 1):
        axes.axhline(level, color=MUTED, linewidth=0.6, linestyle=":")
    handles, labels = [], []
    for number, each in enumerate(correlations):
        x, y = np.array([known[name] for name in each.performance]), list(each.performance.values())
        handles.append(axes.scatter(x, y, s=22, alpha=0.8, color=colour_of(number)))
        figures = "r undefined"
        if each.pearson_r is not None:
            ends = np.array([x.min(), x.max()])
            axes.plot(
                ends, np.polyval(np.polyfit(x, y, 1), ends), color=colour_of(number), ls=dash_of(number)
            )
            figures = f"r = {each.pearson_r:.2f}, p = {each.p_value:.2g}"
        labels.append(f"{wrapped(each.agent)}: {figures}, n = {len(y)}")
    axes.set_ylabel("Normalised performance")
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(0, -0.14))
    return plot


def _bars(known: dict[str, float]) -> Plot:
    plot = Plot.titled("Familiarity by competition", 7.5, 1.2 + 0.2 * len(known))
    names = sorted(known, key=known.__getitem__)
    axes = plot.subplots()
    axes.barh(names, [known[name] for name in names], color=colour_of(0))
    axes.margins(y=0.01)
    return plot
