"""The recipe of the corrected edition. Its input is the official edition, and the originals under `raw/`."""

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import model_validator

from mlebench_ray.catalog.competition import DECLARATION, Competition
from mlebench_ray.datasets.recipes.declaration import (
    INSIDE,
    OutputName,
    OutputTemplate,
    Recipe,
    Template,
    template_fields,
)
from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.run import place_files, recipe_faults, write_tables
from mlebench_ray.documents import Declaration, validated
from mlebench_ray.errors import UsageError


class ByContent(Declaration):
    """New test ids, dealt in the order of the hashes of the test files."""

    column: str
    id: Template
    start: int = 0
    files: tuple[OutputTemplate, ...]

    @model_validator(mode="after")
    def _check_templates(self) -> Self:
        if template_fields(self.id) != ["number"]:
            raise ValueError("`id` must be made of `{number}`; write it like `{number:05}.jpg`")
        if not self.files or any(template_fields(name) != ["id"] for name in self.files):
            raise ValueError("`files` must name each test file by `{id}`; write `public/test/{id}.jpg`")
        return self


class CorrectionRecipe(Recipe):
    without: tuple[OutputName, ...] = ()
    by_content: ByContent | None = None


class Correction(Job):
    """What a competition's `correct.py` is handed. An official file stays unless it is written or removed."""

    def __init__(
        self, competition: Competition, recipe: Recipe, official: Path, corrected: Path, *, verify: bool
    ) -> None:
        super().__init__(competition, recipe, official, corrected, verify=verify)
        self.removed: set[str] = set()

    def remove(self, name: str) -> None:
        """Leaves out an official file. For a member of an archive, that is the whole archive."""
        self.removed.add(name.partition(INSIDE)[0])

    def read_cells(self, name: str) -> pd.DataFrame:
        """A table with every cell as the text that the file has."""
        separator = "\t" if name.endswith(".tsv") else ","
        return pd.read_csv(self.source(name), sep=separator, dtype=str, keep_default_na=False)

    def renumber(
        self, column: str, new_id: Callable[[int], object], *places: Callable[[str], str]
    ) -> dict[str, str]:
        """Gives the test files new ids, in the answers and the sample too. Returns them by their old ids.

        The k-th new id goes to the file with the k-th smallest hash. That is the same for every user and
        owes nothing to the official order, so there is no seed to keep secret and no shuffle to undo.
        Each of `places` gives a test file's name from its id.
        """
        answers = self.read_cells(self.competition.answers)
        self.expect(answers[column].is_unique, f"the answers repeat an id in `{column}`")
        in_order = sorted(answers[column], key=lambda old: _hash_of(self.source(places[0](old))))
        ids = {old: str(new_id(number)) for number, old in enumerate(in_order)}
        # Otherwise a submission for one edition would pass in the other, with the score of a guess.
        self.expect(set(ids) != set(ids.values()), "the new ids are the official ones")
        for place in places:
            for old, new in ids.items():
                self.remove(place(old))
                # A link's inode number and times would tell the official order.
                self.place(place(old), place(new), link=False)
        sample = self.read_cells(self.competition.sample_submission)
        for name, table in (
            (self.competition.answers, answers),
            (self.competition.sample_submission, sample),
        ):
            rows = table.set_index(column, drop=False).loc[in_order].assign(**{column: list(ids.values())})
            self.write_text(name, rows.to_csv(index=False, lineterminator="\n"))
        return ids


def check_correction(competition: Competition) -> CorrectionRecipe:
    """The corrected edition's recipe, or a `UsageError` that says what is wrong with it. Touches no data."""
    where = f"{competition.folder / DECLARATION}: corrected.preparation"
    recipe = validated(CorrectionRecipe, competition.corrected.preparation, where)
    for key in ("fetch", "read", "split", "batch_rows", "parts", "renumber", "disjoint", "real_rows"):
        if getattr(recipe, key) and not (key == "split" and competition.script("correct")):
            raise UsageError(f"{where}: `{key}` has no meaning here; remove it, or write a correct.py.")
    if competition.corrected.originals and competition.source == "generated":
        raise UsageError(f"{competition.id} is generated, so it has no download; remove `originals`.")
    if (script := competition.script("correct")) and not callable(getattr(script, "correct", None)):
        raise UsageError(f"{script.__file__} has no function `correct(job)`; add it.")
    return recipe


def run_correction(
    competition: Competition, official: Path, names: Sequence[str], corrected: Path, *, verify: bool
) -> set[str]:
    """Writes what differs into `corrected`. Returns those of the official `names` that are left out."""
    recipe = check_correction(competition)
    with (
        recipe_faults(competition, corrected),
        Correction(competition, recipe, official, corrected, verify=verify) as job,
    ):
        for pattern in recipe.without:
            matches = list(filter(_wildcards(pattern).fullmatch, names))
            # A mistyped pattern would leave the leak in place.
            job.expect(matches, f"no official file matches {pattern}")
            job.removed.update(matches)
        if rule := recipe.by_content:
            places = [lambda test_id, name=name: name.format(id=test_id) for name in rule.files]
            job.renumber(rule.column, lambda number: rule.id.format(number=rule.start + number), *places)
        if script := competition.script("correct"):
            script.correct(job)
        write_tables(job)
        place_files(job)
    return job.removed


def _wildcards(pattern: str) -> re.Pattern[str]:
    """`*` stands for any text within a name, and `**` for any across folders."""
    return re.compile(re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^/]*"))


def _hash_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
