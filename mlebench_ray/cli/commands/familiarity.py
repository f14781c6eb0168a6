"""`familiarity`: whether an agent does better on competitions that a model knows well."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlebench_ray.cli import options, output

if TYPE_CHECKING:
    from mlebench_ray.analysis.load.loading import Results
    from mlebench_ray.catalog.competition import Competition
    from mlebench_ray.integrity.familiarity.measure import Correlation, Familiarity

app = typer.Typer()


@app.command("familiarity")
def familiarity(
    model: Annotated[
        str, options.option("--model", "NAME", "A Hugging Face model or its folder, or openai/NAME.")
    ],
    urls: Annotated[
        list[str] | None, typer.Argument(metavar="[OUT]...", help="Sweeps whose performance to correlate.")
    ] = None,
    competitions: options.Competitions = None,
    split: options.Split = None,
    list_file: options.ListFile = None,
    documents: Annotated[
        str | None, options.place("--documents", "A folder of more documents, as ID/*.md or *.txt.")
    ] = None,
    context: Annotated[
        int, options.option("--context", "TOKENS", "The most that the model sees at once.")
    ] = 4096,
    plot: Annotated[
        str | None, options.option("--plot", "FILE", "A .png, .svg or .pdf. Default: OUT/familiarity.png.")
    ] = None,
    data_dir: options.DataDir = None,
    assets: Annotated[str | None, options.place("--assets", "A copy of the reference's repository.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show how well a model knows each competition's documents, and how that relates to performance."""
    from mlebench_ray.analysis.load.loading import load_results
    from mlebench_ray.datasets.sources.assets import check_assets_source
    from mlebench_ray.integrity.familiarity import plot as drawing
    from mlebench_ray.integrity.familiarity.likelihood import scorer_for
    from mlebench_ray.integrity.familiarity.measure import correlations, familiarity_of, gather_documents
    from mlebench_ray.locations import default_data_dir
    from mlebench_ray.store import Store

    if plot is not None:
        drawing.plot_format(plot)
    check_assets_source(assets)
    results = load_results(urls) if urls else None
    chosen = _chosen(results, competitions, split, list_file)
    data = Store(data_dir or (results and results.manifests[0].spec.get("data_dir")) or default_data_dir())
    texts = gather_documents(chosen, data, assets, documents)
    scorer = scorer_for(model, context, os.environ)

    found = []
    for number, (name, own) in enumerate(texts.items(), 1):
        if sys.stderr.isatty():
            output.note(f"Scoring {name} ({number} of {len(texts)}).")
        found.append(familiarity_of(name, own, scorer))
    agents = list(correlations(results, chosen, found, data)) if results else []
    # The figures first: a plot that cannot be written must not lose them.
    if as_json:
        figures = {"competitions": list(map(asdict, found)), "agents": list(map(asdict, agents))}
        output.print_json({"model": model, **figures})
    else:
        _print_figures(found, agents)
    if plot := plot or (results.folders[0].store.locate("familiarity.png") if results else None):
        output.note(f"Plot: {drawing.save_plot(drawing.familiarity_plot(model, found, agents), plot)}")


def _chosen(
    results: "Results | None", competitions: list[str] | None, split: str | None, list_file: Path | None
) -> list["Competition"]:
    """Those that are named, else those of the sweeps."""
    from mlebench_ray.catalog.selection import select_competitions
    from mlebench_ray.integrity.sweeps import competition_of

    if not results or competitions or split or list_file:
        return select_competitions(competitions, split, list_file)
    found = {
        name: competition_of(folder, name, record)
        for folder, manifest in zip(results.folders, results.manifests, strict=True)
        for name, record in manifest.competitions.items()
    }
    if unknown := [name for name, competition in found.items() if not competition]:
        output.warn(f"Not in the catalog, so left out: {', '.join(unknown)}. Name their folders with -c.")
    return [competition for name in sorted(found, key=str.lower) if (competition := found[name])]


def _print_figures(found: Sequence["Familiarity"], agents: Sequence["Correlation"]) -> None:
    def figure(value: float | None) -> str | None:
        return None if value is None else f"{value:.3f}"

    header = [
        "Competition",
        "Documents",
        "Tokens",
        "Familiarity",
        *(f"Performance: {each.agent}" for each in agents),
    ]
    rows = [
        [
            each.competition_id,
            len(each.documents),
            sum(document.tokens for document in each.documents),
            figure(each.familiarity),
            *(figure(agent.performance.get(each.competition_id)) for agent in agents),
        ]
        for each in found
    ]
    output.print_table(header, rows)
    if agents:
        output.say()
        output.print_table(
            ["Agent", "Competitions", "Pearson r", "p"],
            [
                [each.agent, len(each.performance), figure(each.pearson_r), figure(each.p_value)]
                for each in agents
            ],
        )
    if any(each.pearson_r is None for each in agents):
        output.say("A correlation needs three competitions, and both figures must vary among them.")
    left_out = defaultdict(set)
    for name, reason in (item for each in agents for item in each.left_out.items()):
        left_out[reason].add(name)
    for reason, names in left_out.items():
        output.say(f"Left out: {', '.join(sorted(names))}. {reason}")
