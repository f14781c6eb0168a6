"""Reads, shapes and writes tables with the bytes of pandas 2.2, whichever pandas is installed."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlebench_ray.datasets.recipes.declaration import WORKING, CsvStyle, Read, Table, template_fields

# pandas 3.1 always parses to the nearest float, and deprecates the option.
_ALWAYS_EXACT = tuple(int(part) for part in pd.__version__.split(".")[:2]) >= (3, 1)
_NEAREST: dict[str, Any] = {} if _ALWAYS_EXACT else {"float_precision": "round_trip"}
_DECIMAL = re.compile(r"\s*([-+]?)(\d*)\.?(\d*)(?:[eE]([-+]?\d+))?\s*")
_LEGACY_DIGITS = 17


def require_columns(table: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if name not in table.columns:
            raise KeyError(name)


def read_table(path: Path, read: Read) -> pd.DataFrame:
    with _parsing(path):
        table = pd.read_csv(path, sep=_separator(path), dtype=read.types or None, **_NEAREST)
    _check_header(table, read)
    for name, text in _texts_in_doubt(path, table, read):
        if table[name].dtype == object or text[np.isinf(table[name])].str.contains(r"\d").any():
            table[name] = text
        elif read.floats == "legacy":
            values = {cell: legacy_float(cell) for cell in text.dropna().unique()}
            table[name] = text.map(values).astype(float)
    for name, unwanted in read.without.items():
        table = table[~table[name].isin(unwanted)]
    return table


def read_batches(path: Path, read: Read, size: int) -> Iterator[pd.DataFrame]:
    options = {"sep": _separator(path), "dtype": read.types or None, "chunksize": size}
    with _parsing(path), pd.read_csv(path, **options, **_NEAREST) as batches:
        for batch in batches:
            _check_header(batch, read)
            yield batch


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    # Types are inferred chunk by chunk, which the official files show, so mixed types are as intended.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{path.name} is not the expected table ({error})") from error


def _check_header(table: pd.DataFrame, read: Read) -> None:
    require_columns(
        table, [*read.types, *read.without, *(read.columns if isinstance(read.columns, tuple) else ())]
    )
    found = tuple(table.columns)
    if read.columns not in (None, len(found), found):
        raise ValueError(f"{read.path} should have the columns {read.columns}, but has {len(found)}: {found}")


def _texts_in_doubt(path: Path, table: pd.DataFrame, read: Read) -> Iterable[tuple[str, pd.Series]]:
    """The text of columns that pandas 2.2 reads otherwise: it keeps numbers beyond 64 bits as text."""
    names = [
        name
        for name, column in table.items()
        if (column.dtype == object and pd.api.types.infer_dtype(column) == "integer")
        or (column.dtype == float and (read.floats == "legacy" or np.isinf(column).any()))
    ]
    return pd.read_csv(path, sep=_separator(path), usecols=names, dtype=str).items() if names else ()


def legacy_float(text: str) -> float:
    """What the inexact default parser of pandas up to 3.0 makes of a number."""
    match = _DECIMAL.fullmatch(text)
    if not match:
        return float(text)
    sign, whole, fraction, exponent = match.groups()
    digits = (whole + fraction)[:_LEGACY_DIGITS]
    value = 0.0
    for digit in digits:
        value = value * 10 + int(digit)
    power = int(exponent or 0) + len(whole) - len(digits)
    scale = float(f"1e{abs(power)}")
    value = value * scale if power > 0 else value / scale
    return -value if sign == "-" else value


def filled(template: str, table: pd.DataFrame) -> Iterator[str]:
    """`template` for each row, with `{column}` replaced by the row's cell."""
    names = template_fields(template)
    require_columns(table, names)
    rows = zip(range(len(table)), *(table[name].tolist() for name in names), strict=True)
    return (template.format_map(dict(zip(names, cells, strict=True))) for _, *cells in rows)


def shaped(table: pd.DataFrame, shape: Table, classes: tuple[str, ...]) -> pd.DataFrame:
    if shape.sort:
        table = table.sort_values(shape.sort, kind="stable")
    for name, template in shape.derive.items():
        table = table.assign(**{name: list(filled(template, table))})
    require_columns(table, [*(shape.columns or ()), *shape.drop, *shape.rename])
    per_class = _one_hot(table[shape.one_hot], classes) if shape.one_hot else None
    if shape.uniform:
        per_class = pd.DataFrame(1 / len(classes), index=table.index, columns=classes)
    names = shape.columns or [name for name in table.columns if not name.startswith(WORKING)]
    names = [name for name in names if name not in shape.drop]
    if names != list(table.columns):
        table = table[names]
    if shape.rename or shape.set:
        table = table.rename(columns=shape.rename).assign(**shape.set)
    return table if per_class is None else pd.concat([table, per_class], axis=1)


def _one_hot(labels: pd.Series, classes: tuple[str, ...]) -> pd.DataFrame:
    labels = labels.map(str)
    if unknown := set(labels) - set(classes):
        raise ValueError(f"the label {min(unknown)!r} is not among the declared classes")
    return pd.DataFrame({name: (labels == name).astype(int) for name in classes})


def write_table(table: pd.DataFrame, path: Path, style: CsvStyle, *, index: bool = False) -> None:
    """Writes a new file with a header, or adds the rows to one that is begun."""
    table.to_csv(
        path,
        mode="a",
        header=not path.exists(),
        sep=_separator(path),
        index=index,
        lineterminator="\n",
        float_format=style.float_format,
        quoting=csv.QUOTE_NONNUMERIC if style.quote_text else csv.QUOTE_MINIMAL,
    )


def _separator(path: Path) -> str:
    return "\t" if path.suffix == ".tsv" else ","
