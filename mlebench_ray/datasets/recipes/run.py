"""Runs a competition's recipe: its `prepare.py` or its declared split, then its declared outputs."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from mlebench_ray.catalog.competition import DECLARATION, Competition
from mlebench_ray.datasets.recipes.batches import split_in_batches
from mlebench_ray.datasets.recipes.declaration import Recipe
from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import renumbered
from mlebench_ray.datasets.recipes.tables import filled, read_table, shaped, write_table
from mlebench_ray.documents import suggestion, validated
from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.text import one_line

SIDES = ("train", "test")


def check_declaration(competition: Competition) -> Recipe:
    """The competition's recipe, or a `UsageError` that says what is wrong with it. Touches no data."""
    where = f"{competition.folder / DECLARATION}: preparation"
    recipe = validated(Recipe, competition.preparation, where)
    if script := competition.script("prepare"):
        if not callable(getattr(script, "prepare", None)):
            raise UsageError(f"{script.__file__} has no function `prepare(job)`; add it.")
        if recipe.batch_rows:
            raise UsageError(f"{where}: `batch_rows` does not go with a prepare.py; remove one of them.")
        return recipe
    if not (recipe.tables or recipe.files):
        raise UsageError(f"{where}: nothing is declared to be written; add `tables`, or a prepare.py.")
    if (recipe.split is None) != (recipe.read is None):
        raise UsageError(f"{where}: `read` and `split` go together; add the other, or a prepare.py.")
    known = {*recipe.parts, *(SIDES if recipe.split else ())}
    used = {table.rows for table in recipe.tables.values() if table.match or not table.source}
    used.update(recipe.real_rows, *(media.targets for media in recipe.media))
    used.update(SIDES if recipe.renumber or recipe.disjoint else ())
    if unknown := used - known:
        cure = suggestion(min(unknown), sorted(known), "add `read` and `split`, or `parts`")
        raise UsageError(f"{where}: there is no part {min(unknown)!r}; {cure}")
    return recipe


def run_recipe(competition: Competition, raw: Path, prepared: Path, *, verify: bool) -> None:
    """Writes `prepared/public` and `prepared/private` afresh, or neither. Leaves `raw` as it is."""
    recipe = check_declaration(competition)
    with recipe_faults(competition, prepared), Job(competition, recipe, raw, prepared, verify=verify) as job:
        if recipe.read and recipe.batch_rows:
            _write_in_batches(job, split_in_batches(job, recipe.read, recipe.batch_rows))
        else:
            _make_parts(job)
            write_tables(job)
        place_files(job)


@contextmanager
def recipe_faults(competition: Competition, prepared: Path) -> Iterator[None]:
    """Starts with empty output folders. A failure removes them, and becomes one line."""
    folders = [prepared / "public", prepared / "private"]
    try:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        yield
    except BaseException as error:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, MlebenchError) or not isinstance(error, Exception):
            raise
        raise MlebenchError(one_line(f"Cannot prepare {competition.id}: {_explain(error)}.")) from error


def _make_parts(job: Job) -> None:
    recipe = job.recipe
    for part, read in recipe.parts.items():
        job.parts[part] = read_table(job.source(read.path), read)
    if script := job.competition.script("prepare"):
        script.prepare(job)
    elif recipe.split:
        job.split(job.read())
    for column in recipe.disjoint:
        _check_disjoint(job.parts["train"][column], job.parts["test"][column])
    if recipe.renumber:
        job.parts |= renumbered(job.parts, recipe.renumber)
    for part, expected in recipe.real_rows.items():
        rows = len(job.parts[part])
        job.expect(rows == expected or not job.verify, f"{part!r} has {rows} rows, not the real {expected}")


def _check_disjoint(train: pd.Series, test: pd.Series) -> None:
    if shared := train[train.isin(test)].head(1).tolist():
        raise ValueError(f"both parts have the {train.name} {shared[0]!r:.80}")


def write_tables(job: Job) -> None:
    last_read, other = None, pd.DataFrame()
    for name, shape in job.recipe.tables.items():
        if shape.source and shape.source != last_read:
            last_read, other = shape.source, read_table(job.source(shape.source.path), shape.source)
        table = other if shape.source else job.parts[shape.rows]
        if shape.match:
            table = table[table[shape.match].isin(job.parts[shape.rows][shape.match].unique())]
        with job.writing(name) as path:
            write_table(shaped(table, shape, job.recipe.classes), path, job.recipe.csv, index=shape.index)


def _write_in_batches(job: Job, batches: Iterator[tuple[str, pd.DataFrame]]) -> None:
    recipe, test_keys = job.recipe, []
    paths = {name: job.enter_context(job.writing(name)) for name in recipe.tables}
    for part, batch in batches:
        if part == "test":
            test_keys.append(batch[list(recipe.disjoint)].copy())
        else:
            for column, keys in pd.concat(test_keys).items():
                _check_disjoint(batch[column], keys)
        for name, shape in recipe.tables.items():
            if shape.rows == part:
                write_table(shaped(batch, shape, recipe.classes), paths[name], recipe.csv, index=shape.index)


def place_files(job: Job) -> None:
    for name in job.recipe.folders:
        job.folder(name)
    for media in job.recipe.media:
        for part, template in media.targets.items():
            rows, link = job.parts[part], not (part == "test" and media.hide_origin)
            pairs = zip(filled(media.source, rows), filled(template, rows), strict=True)
            for source, name in dict.fromkeys(pairs):
                job.place(source, name, media.without, link=link)
    for source, name in job.recipe.files.items():
        job.place(source, name)


def _explain(error: Exception) -> str:
    cure = "check that the download is this competition's, and complete"
    if isinstance(error, FileNotFoundError):
        return f"the raw data lacks {error.filename}; {cure}"
    if isinstance(error, OSError):
        return f"{error}; check the folder and the disk"
    if isinstance(error, KeyError):
        return f"the raw data lacks the column or key {error!s:.200}; {cure}"
    if isinstance(error, ValueError):
        return f"{error!s:.400}; {cure}"
    return f"its recipe failed with {error!r:.400}; {cure}, then check the recipe"
