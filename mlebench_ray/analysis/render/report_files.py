"""Writing a report's page, plots and tables to a folder or bucket."""

from pathlib import Path

from mlebench_ray.analysis.load.loading import Results
from mlebench_ray.analysis.plots.competition_plots import competition_plots
from mlebench_ray.analysis.plots.drawing import FORMATS, Plots
from mlebench_ray.analysis.plots.report_plots import summary_plots
from mlebench_ray.analysis.render import tables
from mlebench_ray.analysis.render.html_report import html_report
from mlebench_ray.analysis.render.table_formats import as_csv, as_latex, as_markdown, frame_table
from mlebench_ray.analysis.stats.curves import AXES, full_document, scaling
from mlebench_ray.errors import UsageError
from mlebench_ray.store import Store
from mlebench_ray.text import one_line


def all_plots(results: Results) -> Plots:
    return Plots(summary_plots(results) | competition_plots(results))


def save_html(results: Results, path: str | Path, with_logs: bool = True) -> str:
    """Gives the file's full path or URL."""
    target = Store(path)
    if target.is_local and Path(target.url).is_dir():
        raise UsageError(f"{target} is a folder; name a file, like {target}/report.html.")
    folder, _, name = target.url.rpartition("/")
    Store(folder or "/").write(name, html_report(results, with_logs).encode())
    return target.url


def save_plots(results: Results, folder: str | Path) -> str:
    store = Store(folder)
    for name, plot in all_plots(results).items():
        for file_format in FORMATS:
            store.write(f"{name}.{file_format}", plot.encoded(file_format))
    return store.url


def save_tables(results: Results, folder: str | Path) -> str:
    """Each table with the report's notes, and as CSV the points of each curve."""
    store = Store(folder)
    document = full_document(results)
    notes = tables.every_note(results, document)
    for name, table in tables.every_table(results, document).items():
        store.write(f"{name}.csv", as_csv(table).encode())
        store.write(f"{name}.md", as_markdown(table, notes).encode())
        store.write(f"{name}.tex", as_latex(table, notes).encode())
    # A CSV has no place for them.
    store.write("notes.txt", "".join(f"{one_line(note)}\n" for note in notes).encode())
    for axis in AXES:
        points = scaling(results, axis)
        if points["series"].duplicated().any():
            store.write(f"curve_{axis}.csv", as_csv(frame_table(points)).encode())
    return store.url
