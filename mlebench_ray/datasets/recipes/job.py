"""What a recipe works with, and what a competition's `prepare.py` is handed."""

import json
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
import pandas as pd

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.datasets.recipes.declaration import INSIDE, Read, Recipe, Split, stays_inside
from mlebench_ray.datasets.recipes.outputs import Outputs
from mlebench_ray.datasets.recipes.splits import split_positions, split_rows
from mlebench_ray.datasets.recipes.tables import read_table
from mlebench_ray.datasets.sources.archives import extract
from mlebench_ray.errors import UsageError

Item = TypeVar("Item")


class Job(ExitStack):
    """One preparation. Closing it completes the archives and removes what was unpacked."""

    def __init__(
        self, competition: Competition, recipe: Recipe, raw: Path, prepared: Path, *, verify: bool
    ) -> None:
        super().__init__()
        self.competition = competition
        self.recipe = recipe
        self.settings = recipe.settings
        self.rule = recipe.split or Split()
        self.raw = raw
        self.public = prepared / "public"
        self.private = prepared / "private"
        self.verify = verify
        # The named tables that the declaration's `tables` and `media` draw on.
        self.parts: dict[str, pd.DataFrame] = {}
        # Beside the output, so that unpacked files can be linked.
        scratch = tempfile.TemporaryDirectory(prefix=".scratch-", dir=prepared)
        self.scratch = Path(self.enter_context(scratch))
        self._unpacked: dict[str, Path] = {}
        self._outputs = self.enter_context(Outputs(prepared, self.scratch, recipe))
        self.folder, self.writing = self._outputs.folder, self._outputs.writing

    def source(self, name: str) -> Path:
        """A file or folder of the download. `a.zip!b` unpacks `a.zip`, once."""
        archive, is_member, member = stays_inside(name).partition(INSIDE)
        if is_member and archive not in self._unpacked:
            folder = self.scratch / str(len(self._unpacked))
            extract(self.source(archive), folder)
            self._unpacked[archive] = folder
        path = self._unpacked[archive] / member if is_member else self.raw / name
        if not path.exists():
            raise FileNotFoundError(None, None, name)
        return path

    def place(
        self, source: str | Path, name: str, without: Collection[str] = (), *, link: bool = True
    ) -> None:
        """Links or copies a file, or a folder's files except those named in `without`, to the output `name`.

        A name that ends in `/` or `!` is completed by the source's own.
        """
        self._outputs.place(
            self.source(source) if isinstance(source, str) else source, name, without, link=link
        )

    def listing(self, folder: str, pattern: str = "*") -> list[Path]:
        """What matches `pattern` in a folder of the download, in code-point order folder by folder."""
        return sorted(self.source(folder).glob(pattern), key=lambda path: path.parts)

    def read(self, name: str | None = None, **options: Any) -> pd.DataFrame:
        """The table that `read` declares, or another with options like those of `read`."""
        read = Read(path=name, **options) if name else self.recipe.read
        if read is None:
            raise UsageError(f"{self.competition.id} declares no table; add `read` to its `preparation`.")
        return read_table(self.source(read.path), read)

    def read_json(self, name: str, encoding: str = "utf-8") -> Any:
        try:
            return json.loads(self.source(name).read_text(encoding))
        except ValueError as error:
            raise ValueError(f"{name} is not JSON ({error})") from error

    @contextmanager
    def opened(self, name: str, *, binary: bool = False) -> Iterator[IO[Any]]:
        """The output `name`, open for writing bytes, or UTF-8 text whose line ends are left alone."""
        with (
            self.writing(name) as path,
            path.open("wb") if binary else path.open("w", encoding="utf-8", newline="") as file,
        ):
            yield file

    def write_text(self, name: str, text: str) -> None:
        with self.opened(name) as file:
            file.write(text)

    def write_json(self, name: str, content: Any, **options: Any) -> None:
        with self.opened(name) as file:
            json.dump(content, file, **options)

    def split(self, table: pd.DataFrame, **changes: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Makes the parts `train` and `test` by the declared `split`, with `changes` to it."""
        train, test = split_rows(table, self.rule.model_copy(update=changes))
        self.parts.update(train=table.iloc[train], test=table.iloc[test])
        return self.parts["train"], self.parts["test"]

    def split_list(self, items: Sequence[Item], **changes: Any) -> tuple[list[Item], list[Item]]:
        train, test = split_positions(len(items), self.rule.model_copy(update=changes))
        return [items[at] for at in train], [items[at] for at in test]

    def divide(self, table: pd.DataFrame, is_test: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Makes the parts `train` and `test` by one flag for each row, keeping the order."""
        flags = np.asarray(is_test, dtype=bool)
        self.parts.update(train=table[~flags], test=table[flags])
        return self.parts["train"], self.parts["test"]

    def expect(self, holds: object, otherwise: str) -> None:
        """Stops the preparation unless the download has a property that the recipe relies on."""
        if not holds:
            raise ValueError(otherwise)
