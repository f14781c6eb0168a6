"""Runs a competition's recipe: its `prepare.py` or its declared split, then its declared outputs."""

import shutil
from pathlib import Path

from mlebench_ray.catalog.competition import DECLARATION, Competition
from mlebench_ray.datasets.recipes.declaration import Recipe
from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import renumbered
from mlebench_ray.datasets.recipes.tables import filled, read_table, shaped, write_table
from mlebench_ray.documents import suggestion, validated
from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.text import one_line


def check_declaration(competition: Competition) -> Recipe:
    """The competition's recipe, or a `UsageError` that says what is wrong with it. Touches no data."""
    where = f"{competition.folder / DECLARATION}: preparation"
    recipe = validated(Recipe, competition.preparation, where)
    if script := competition.script("prepare"):
        if not callable(getattr(script, "prepare", None)):
            raise UsageError(f"{script.__file__} has no function `prepare(job)`; add it.")
        return recipe
    if not (recipe.tables or recipe.files):
        raise UsageError(f"{where}: nothing is declared to be written; add `tables`, or a prepare.py.")
    if (recipe.split is None) != (recipe.read is None):
        raise UsageError(f"{where}: `read` and `split` go together; add the other, or a prepare.py.")
    used = {table.rows for table in recipe.tables.values() if table.match or not table.source}
    if recipe.media or recipe.renumber or recipe.disjoint:
        used.add("test")
    if unknown := (used | set(recipe.real_rows)) - ({"train", "test"} if recipe.split else set()):
        cure = suggestion(min(unknown), ["train", "test"]) if recipe.split else "add `read` and `split`"
        raise UsageError(f"{where}: there is no part {min(unknown)!r}; {cure}")
    return recipe


def run_recipe(competition: Competition, raw: Path, prepared: Path, *, verify: bool) -> None:
    """Writes `prepared/public` and `prepared/private` afresh, or neither. Leaves `raw` as it is."""
    recipe = check_declaration(competition)
    folders = [prepared / "public", prepared / "private"]
    try:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        with Job(competition, recipe, raw, prepared, verify=verify) as job:
            _make_parts(job)
            _write_tables(job)
            _place_files(job)
    except BaseException as error:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, MlebenchError) or not isinstance(error, Exception):
            raise
        raise MlebenchError(one_line(f"Cannot prepare {competition.id}: {_explain(error)}.")) from error


def _make_parts(job: Job) -> None:
    recipe = job.recipe
    if script := job.competition.script("prepare"):
        script.prepare(job)
    elif recipe.split:
        job.split(job.read())
    for column in recipe.disjoint:
        test = job.parts["test"][column]
        shared = test[test.isin(job.parts["train"][column])].head(1).tolist()
        job.expect(not shared, f"both parts have the {column} {shared!r:.80}")
    if recipe.renumber:
        job.parts |= renumbered(job.parts, recipe.renumber)
    for part, expected in recipe.real_rows.items():
        rows = len(job.parts[part])
        job.expect(rows == expected or not job.verify, f"{part!r} has {rows} rows, not the real {expected}")


def _write_tables(job: Job) -> None:
    recipe = job.recipe
    last_read, other = None, None
    for name, shape in recipe.tables.items():
        if shape.source is None:
            table = job.parts[shape.rows]
        else:
            if other is None or shape.source != last_read:
                last_read, other = shape.source, read_table(job.source(shape.source.path), shape.source)
            table = (
                other[other[shape.match].isin(job.parts[shape.rows][shape.match])] if shape.match else other
            )
        with job.writing(name) as path:
            write_table(shaped(table, shape, recipe.classes), path, recipe.csv, index=shape.index)


def _place_files(job: Job) -> None:
    for name in job.recipe.folders:
        job.folder(name)
    for media in job.recipe.media:
        for part, template in (("train", media.train), ("test", media.test)):
            if template:
                pairs = zip(
                    filled(media.source, job.parts[part]), filled(template, job.parts[part]), strict=True
                )
                for source, name in dict.fromkeys(pairs):
                    job.place(job.source(source), name, media.without)
    for source, name in job.recipe.files.items():
        job.place(job.source(source), name)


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
