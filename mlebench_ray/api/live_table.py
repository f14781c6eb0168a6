"""A sweep's status as an HTML table that keeps itself current in a notebook."""

import contextlib
import threading
from html import escape
from typing import Any

from mlebench_ray.errors import MlebenchError
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.status import TABLE_HEADER, SweepStatus, follow, read_status

MAX_ROWS = 30


def status_html(status: SweepStatus) -> str:
    def row(tag: str, cells: Any) -> str:
        texts = ("" if cell is None else escape(str(cell)) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{text}</{tag}>' for text in texts) + "</tr>"

    rows = [row("td", cells) for cells in status.table(MAX_ROWS)]
    more = f"<p>... and {status.total - len(rows)} more</p>" if status.total > len(rows) else ""
    # These classes keep the notebook from reading dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        + "".join(f"<p>{escape(line)}</p>" for line in status.overview())
        + f"<table><thead>{row('th', TABLE_HEADER)}</thead><tbody>{''.join(rows)}</tbody></table>{more}</div>"
    )


def display_live(folder: SweepFolder) -> None:
    from IPython.display import display

    status = read_status(folder)
    shown = display(_bundle(status), raw=True, display_id=True)
    if shown and status.state == "running":
        threading.Thread(target=_keep_current, args=(folder, shown), daemon=True).start()


def _keep_current(folder: SweepFolder, shown: Any) -> None:
    seen = None
    with contextlib.suppress(MlebenchError):
        for progress in follow(folder.store.url):
            if progress != seen:
                shown.update(_bundle(read_status(folder)), raw=True)
            seen = progress
    shown.update(_bundle(read_status(folder)), raw=True)


def _bundle(status: SweepStatus) -> dict[str, str]:
    return {"text/html": status_html(status), "text/plain": "\n".join(status.overview())}
