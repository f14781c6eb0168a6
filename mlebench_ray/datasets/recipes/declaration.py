"""The vocabulary of a competition's `preparation:` section."""

import string
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from mlebench_ray.documents import Declaration

# `train.zip!train/1.jpg` is a member of an archive, in the download and in the output alike.
INSIDE = "!"
# Columns whose names start with this serve templates and are never written.
WORKING = "@"
ARCHIVE_FORMATS = {".zip": "zip", ".7z": "7z", ".tar": "tar"}


def template_fields(template: str) -> list[str]:
    """The columns that a template like `train/{id[0]}/{id}.png` uses."""
    fields = (field for _, field, _, _ in string.Formatter().parse(template) if field is not None)
    return list(dict.fromkeys(field.partition("[")[0] for field in fields))


def stays_inside(name: str) -> str:
    for piece in name.split(INSIDE, 1):
        if piece.startswith("/") or ".." in piece.split("/"):
            raise ValueError(f"{name!r} leads outside its folder; use a relative path without `..`")
    return name


def is_output(name: str) -> str:
    if not name.startswith(("public/", "private/")):
        raise ValueError(f"{name!r} is in neither output folder; start it with public/ or private/")
    return stays_inside(name)


def _is_template(text: str) -> str:
    if "" in template_fields(text):
        raise ValueError(f"{text!r} has an empty `{{}}`; name a column in it")
    return text


def _or_short(key: str) -> BeforeValidator:
    """Lets a bare string stand for `{key: string}`."""
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


Template = Annotated[str, AfterValidator(_is_template)]
RawName = Annotated[str, AfterValidator(stays_inside)]
OutputName = Annotated[str, AfterValidator(is_output)]
OutputTemplate = Annotated[OutputName, AfterValidator(_is_template)]
Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[StrictInt, Field(gt=0)]


class Read(Declaration):
    """A table of the download."""

    path: RawName
    # The exact header, or the number of columns.
    columns: tuple[str, ...] | int | None = None
    types: dict[str, Literal["str", "int64", "float64", "category"]] = Field(default_factory=dict)
    floats: Literal["nearest", "legacy"] = "nearest"
    without: dict[str, tuple[str | int, ...]] = Field(default_factory=dict)


class Split(Declaration):
    test_size: Count | Share = 0.1
    train_size: Share | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    by: str | None = None
    groups: Literal["first_seen", "sorted"] = "first_seen"
    order: Literal["shuffled", "raw"] = "shuffled"


class Renumber(Declaration):
    """New ids in each part. The old ones stay at hand as `@column`."""

    column: str
    start: int = 0
    grouped: bool = False
    continued: bool = False
    train_prefix: str = ""
    test_prefix: str = ""


class Table(Declaration):
    """A CSV file to write. The steps apply in the order of these fields."""

    rows: str = "test"
    source: Annotated[Read, _or_short("path")] | None = Field(None, alias="from")
    match: str | None = None
    sort: str | None = None
    derive: dict[str, Template] = Field(default_factory=dict)
    one_hot: str | None = None
    columns: tuple[str, ...] | None = None
    drop: tuple[str, ...] = ()
    rename: dict[str, str] = Field(default_factory=dict)
    set: dict[str, bool | int | float | str] = Field(default_factory=dict)
    uniform: bool = False
    index: bool = False

    @model_validator(mode="after")
    def _match_needs_source(self) -> Self:
        if self.match and not self.source:
            raise ValueError("`match` filters another table; name that table with `from`")
        return self


class Media(Declaration):
    """A file or folder for each row, and where it goes for each part."""

    source: Annotated[RawName, AfterValidator(_is_template)] = Field(alias="from")
    train: OutputTemplate | None = None
    test: OutputTemplate | None = None
    without: tuple[str, ...] = ()
    # A link keeps its inode number and times, which would tell the order, and so the folder, of the original.
    hide_origin: bool = False

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not self.targets:
            raise ValueError("these files go nowhere; add `train` or `test`")
        return self

    @property
    def targets(self) -> dict[str, str]:
        return {part: name for part, name in (("train", self.train), ("test", self.test)) if name}


class CsvStyle(Declaration):
    float_format: str | None = Field(None, pattern=r"^%\.\d+[efg]$")
    quote_text: bool = False


class Recipe(Declaration):
    fetch: dict[RawName, Annotated[str, Field(pattern=r"^https?://")]] = Field(default_factory=dict)
    read: Annotated[Read, _or_short("path")] | None = None
    split: Split | None = None
    batch_rows: Count | None = None
    parts: dict[str, Annotated[Read, _or_short("path")]] = Field(default_factory=dict)
    renumber: Renumber | None = None
    disjoint: tuple[str, ...] = ()
    real_rows: dict[str, int] = Field(default_factory=dict)
    classes: tuple[str, ...] = ()
    csv: CsvStyle = CsvStyle()
    tables: dict[OutputName, Annotated[Table, _or_short("rows")]] = Field(default_factory=dict)
    media: tuple[Media, ...] = ()
    files: dict[RawName, OutputName] = Field(default_factory=dict)
    folders: tuple[OutputName, ...] = ()
    archives: dict[OutputName, Literal["zip", "stored_zip", "7z", "stored_7z", "tar"]] = Field(
        default_factory=dict
    )
    settings: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.classes and any(table.one_hot or table.uniform for table in self.tables.values()):
            raise ValueError("`one_hot` and `uniform` need a list of classes; add `classes`")
        placed = [name for media in self.media for name in media.targets.values()]
        for name in (*self.tables, *self.files.values(), *self.folders, *placed):
            if INSIDE in name:
                self.archive_format(name.partition(INSIDE)[0])
        return self

    @model_validator(mode="after")
    def _can_be_batched(self) -> Self:
        if self.batch_rows and (
            not (self.read and self.split)
            or any([self.read.without, self.read.floats == "legacy", self.split.by, self.renumber])
            or any([self.parts, self.real_rows, self.media])
            or any(table.sort or table.source or INSIDE in name for name, table in self.tables.items())
        ):
            raise ValueError(
                "`batch_rows` serves only a plain split of one table into loose CSV files; remove it"
            )
        return self

    def archive_format(self, name: str) -> str:
        if known := self.archives.get(name) or ARCHIVE_FORMATS.get(PurePosixPath(name).suffix):
            return known
        raise ValueError(f"the name {name!r} does not tell its format; declare it under `archives`")
