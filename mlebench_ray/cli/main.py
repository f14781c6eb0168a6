"""The `mlebench-ray` command."""

import importlib
import pkgutil
import sys

import typer

from mlebench_ray.cli import commands
from mlebench_ray.errors import MlebenchError
from mlebench_ray.text import one_line


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Run MLE-bench on Ray.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main() -> None:
    try:
        build_app()(prog_name="mlebench-ray")
    except MlebenchError as error:
        print(f"Error: {one_line(error)}", file=sys.stderr)
        sys.exit(error.exit_status)
