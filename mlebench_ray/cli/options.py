"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

Competitions = Annotated[
    list[str] | None,
    typer.Option(
        "-c",
        "--competition",
        "--competition-id",
        metavar="ID",
        help="A competition's id or folder. Repeatable.",
    ),
]
Split = Annotated[
    str | None,
    typer.Option(
        "--split", metavar="NAME", help="practice, lite (low), medium, high, all, dev or systemcard."
    ),
]
ListFile = Annotated[
    Path | None,
    typer.Option("-l", "--list", metavar="FILE", help="A file with one competition on each line."),
]
DataDir = Annotated[
    str | None,
    typer.Option(
        "--data-dir", metavar="PATH|URL", help="Where prepared data lives. Default: ~/.cache/mle-bench/data."
    ),
]
Edition = Annotated[
    str, typer.Option("--edition", metavar="NAME", help="`official` is identical to the reference.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
SweepFolder = Annotated[str, typer.Argument(metavar="OUT", help="The sweep's folder or URL.")]
Address = Annotated[
    str | None,
    typer.Option(
        "--address",
        metavar="HOST:PORT",
        help="A Ray cluster's head. Default: RAY_ADDRESS, a cluster on this machine, else an embedded Ray.",
    ),
]
Cluster = Annotated[
    Path | None,
    typer.Option(
        "--cluster", metavar="FILE", help="Run this on the head of the cluster that `ray up FILE` started."
    ),
]
