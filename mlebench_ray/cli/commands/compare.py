"""`compare`: the paired difference between two configurations."""

from typing import Annotated

import typer

from mlebench_ray.cli import options
from mlebench_ray.cli.commands.report import PadMissing
from mlebench_ray.cli.output import print_json, say

app = typer.Typer()


@app.command("compare")
def compare(
    one: Annotated[str, typer.Argument(metavar="OUT1", help="A sweep's folder or URL.")],
    other: Annotated[
        str | None,
        typer.Argument(
            metavar="[OUT2]", help="Leave it out to compare within OUT1.", callback=options.not_empty
        ),
    ] = None,
    first: Annotated[
        str | None, options.option("--first", "NAME", "A configuration, by a part of its label or its id.")
    ] = None,
    second: Annotated[str | None, options.option("--second", "NAME", "The one to set against it.")] = None,
    split: options.Split = None,
    pad_missing: PadMissing = False,
    as_json: options.Json = False,
) -> None:
    """Show how two configurations differ, and whether the seeds settle it."""
    from mlebench_ray.analysis.render.comparison_text import comparison_text
    from mlebench_ray.analysis.stats.compare import compare

    document = compare([one, other] if other else [one], first, second, split, pad_missing)
    if as_json:
        print_json(document)
    else:
        say("\n\n\n".join(map(comparison_text, document["comparisons"])))
