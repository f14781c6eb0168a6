"""`report`: the benchmark's figures for one or more sweeps."""

from collections.abc import Sequence
from typing import Annotated

import typer

from mlebench_ray.cli import options
from mlebench_ray.cli.output import print_json, say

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
    as_json: options.Json = False,
) -> None:
    """Show medal rates as mean ± SEM over seeds, and pass@k."""
    from mlebench_ray.analysis.loading import load_results
    from mlebench_ray.analysis.summary import report_document
    from mlebench_ray.analysis.text_report import text_report

    results = load_results(urls, split, pad_missing)
    if as_json:
        print_json(report_document(results))
    else:
        say(text_report(results))


def print_report(urls: Sequence[str]) -> None:
    """What `report` prints with no options."""
    from mlebench_ray.analysis.loading import load_results
    from mlebench_ray.analysis.text_report import text_report

    say(text_report(load_results(urls)))
