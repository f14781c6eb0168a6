"""The look that all plots share, and their forms as files and in a notebook. No global state is touched."""

import base64
import contextlib
import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from mlebench_ray.text import one_line

FORMATS = ("png", "svg", "pdf")
DPI = 200
INK, MUTED, FAINT = "#1c2530", "#5d6875", "#e3e7ec"
MAX_LABEL_LENGTH = 60
# Okabe and Ito's, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_DASHES = ("-", "--", ":", "-.")
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "text.usetex": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "mlebench-ray",
}
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextlib.contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def colour_of(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def dash_of(number: int) -> str:
    return _DASHES[number // len(_COLOURS) % len(_DASHES)]


def wrapped(label: str) -> str:
    return textwrap.fill(one_line(label), MAX_LABEL_LENGTH)


class Plot(Figure):
    """A matplotlib figure that shows in a notebook without pyplot."""

    title = ""

    @classmethod
    def titled(cls, title: str, width: float, height: float, footnotes: Iterable[str] = ()) -> "Plot":
        """The footnotes travel with the image, wherever it is pasted."""
        footnote = textwrap.fill(" ".join(footnotes), int(width * 16.5))
        plot = cls(figsize=(width, height + 0.13 * len(footnote.splitlines())), layout="constrained")
        plot.title = title
        plot.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold")
        plot.supxlabel(footnote, x=0.01, ha="left", fontsize=7.5, color=MUTED)
        return plot

    def encoded(self, file_format: str, dpi: int = DPI) -> bytes:
        output = io.BytesIO()
        with style():
            self.savefig(output, format=file_format, dpi=dpi, metadata=_NO_DATE.get(file_format))
        return output.getvalue()

    def data_url(self) -> str:
        """For an `img`, in which an SVG can run nothing."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.encoded("svg")).decode()

    def _repr_png_(self) -> bytes:
        return self.encoded("png", DPI // 2)


class Plots(dict[str, Plot]):
    """By name. A notebook shows them all."""

    def _repr_html_(self) -> str:
        images = (
            f'<p><img alt="{escape(plot.title)}" src="{plot.data_url()}"></p>' for plot in self.values()
        )
        return "".join(images) or "<p>No attempt is planned.</p>"
