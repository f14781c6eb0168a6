"""`report`: the benchmark's figures for one or more sweeps."""

from typing import Annotated

import typer

from mlebench_ray.cli import options
from mlebench_ray.cli.output import note, print_json, say

app = typer.Typer()

PadMissing = Annotated[
    bool,
    typer.Option(
        "--pad-missing", help="Count attempts with no result as no submission, as the reference can."
    ),
]


@app.command("report")
def report(
    urls: Annotated[list[str], typer.Argument(metavar="OUT...", help="The folders or URLs of sweeps.")],
    split: options.Split = None,
    pad_missing: PadMissing = False,
    full: Annotated[bool, typer.Option("--full", help="Print every table, and all evidence.")] = False,
    html: Annotated[
        str | None, options.place("--html", "Write the report to this file, as a page that works offline.")
    ] = None,
    no_logs: Annotated[bool, typer.Option("--no-logs", help="Keep logs and code out of the page.")] = False,
    plots: Annotated[str | None, options.place("--plots", "A folder for plots as PNG, SVG and PDF.")] = None,
    tables: Annotated[
        str | None, options.place("--tables", "A folder for tables as CSV, Markdown and LaTeX.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only where the files are.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show medal rates as mean ± SEM over seeds, and pass@k."""
    from mlebench_ray.analysis.load.loading import load_results
    from mlebench_ray.analysis.render.text_report import text_report
    from mlebench_ray.analysis.stats.curves import full_document

    results = load_results(urls, split, pad_missing)
    written = {}
    if html or plots or tables:
        from mlebench_ray.analysis.render import report_files

        written = {
            "Tables": tables and report_files.save_tables(results, tables),
            "Plots": plots and report_files.save_plots(results, plots),
            "HTML report": html and report_files.save_html(results, html, with_logs=not no_logs),
        }
    if as_json:
        print_json(full_document(results))
    elif not quiet:
        say(text_report(results, full) + ("\n" if written else ""))
    for what, where in written.items():
        if where:
            (note if as_json else say)(f"{what}: {where}")
