"""Reads a CSV file as pandas 2.2 does, at Arrow's speed.

Arrow splits a regular file into cells, and converts the columns that it is sure to convert as pandas would.
pandas splits any other file. `inference` types whatever is still text.
"""

import codecs
import io
import re
import warnings
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mlebench_ray.grading.inference import MISSING, infer
from mlebench_ray.grading.table import TEXT, Column, InvalidSubmission, Table
from mlebench_ray.units import KIB, MIB

MAX_COLUMNS = 10_000
MAX_LINES = 50_000_000
MAX_IRREGULAR_CELLS = 60_000_000

_SAMPLE_BYTES = 32 * KIB
_CELL = rb'(?:"(?:[^"]++|"")*+")?+[^,\r\n]*+'
# In the header or the first row, which is where pandas takes the width from.
_TOO_WIDE = re.compile(rb"\s*+(?:%b(?:,%b)*+\s++)??(?:%b,){%d}" % (_CELL, _CELL, _CELL, MAX_COLUMNS))
_SPACE_AFTER_RETURN = re.compile(rb"(?:%b(?:[,\n]|\r(?![ \t])))*+%b\r" % (_CELL, _CELL))
_OTHER_FORMATS = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is encoded as UTF-16",
    (b"PK\x03\x04",): "is a zip archive or an Excel workbook",
    (b"\x1f\x8b",): "is compressed with gzip",
    (b"PAR1\x15",): "is a Parquet file",
}


def read_table(content: bytes, wanted: Collection[str] | None = None, is_submitted: bool = True) -> Table:
    """The file's header, and those of its columns that are `wanted` (by default, all)."""
    _check_encoding(content)
    _check_shape(content)
    split = _split_with_arrow(content, wanted) if _is_regular(content) else None
    header, cells = split or _split_with_pandas(content, wanted)
    columns = {}
    for name, column in cells.items():
        typed, is_mixed = infer(column, len(header)) if column.type == TEXT else (column, False)
        columns[name] = Column(name, typed, is_submitted, is_mixed)
    return Table(header, columns)


def _check_encoding(content: bytes) -> None:
    for marks, problem in _OTHER_FORMATS.items():
        if content.startswith(marks):
            raise InvalidSubmission(f"The file {problem}; write it as plain CSV text in UTF-8.")
    offsets = pa.py_buffer(b"".join(end.to_bytes(8, "little") for end in (0, len(content))))
    try:
        pa.Array.from_buffers(TEXT, 1, [None, offsets, pa.py_buffer(content)]).validate(full=True)
    except pa.ArrowInvalid:
        raise InvalidSubmission("The file's encoding is not UTF-8; write it as CSV text in UTF-8.") from None


def _check_shape(content: bytes) -> None:
    if _TOO_WIDE.match(content.removeprefix(codecs.BOM_UTF8)):
        raise InvalidSubmission(f"The file has more than {MAX_COLUMNS:,} columns, the limit.")
    if len(content) > 2 * MAX_LINES and _lines(content) > MAX_LINES:
        raise InvalidSubmission(f"The file has more than {MAX_LINES:,} lines, the limit.")


def _lines(content: bytes) -> int:
    return max(_count(content, b"\n"), _count(content, b"\r"))


def _count(content: bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    values = np.frombuffer(content, np.uint8)
    starts = range(0, len(values) if byte in content else 0, MIB)
    return sum(int(np.count_nonzero(values[start : start + MIB] == ord(byte))) for start in starts)


def _is_regular(content: bytes) -> bool:
    """False for what Arrow would accept and split otherwise than pandas."""
    if b"\0" in content or (b"\r" in content and re.search(rb"\r[ \t,]", content)):
        return False
    if b'"' not in content:
        return True
    is_open = _ends_in_quotes(content, max(0, len(content) - _SAMPLE_BYTES))
    if is_open is None and _count(content, b'"') <= MAX_IRREGULAR_CELLS:
        is_open = _ends_in_quotes(content, 0)
    return is_open is False


def _ends_in_quotes(content: bytes, start: int) -> bool | None:
    """None if the bytes from `start` on do not settle it."""
    values = np.frombuffer(content, np.uint8)
    quotes = start + np.flatnonzero(values[start:] == ord('"'))
    runs = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    odd_runs = quotes[runs[np.diff(runs, append=len(quotes)) % 2 == 1]]
    # An odd run of quotes opens or closes a quoted cell where a cell could start, and leaves none open
    # anywhere else. The run at `start` may be cut short.
    toggles = np.isin(values[odd_runs - 1], list(b",\r\n")) | (odd_runs == start)
    if start and toggles.all():
        return None
    return bool((len(toggles) - 1 - np.flatnonzero(~toggles).max(initial=-1)) % 2)


def _split_with_arrow(
    content: bytes, wanted: Collection[str] | None
) -> tuple[tuple[str, ...], dict[str, pa.ChunkedArray]] | None:
    try:
        sample = csv.read_csv(
            pa.py_buffer(content[: content.find(b"\n", _SAMPLE_BYTES) + 1 or None][:MIB]),
            csv.ReadOptions(use_threads=False),
            csv.ParseOptions(newlines_in_values=True, invalid_row_handler=lambda row: "skip"),
        )
        names = sample.column_names
        header = tuple(name or f"Unnamed: {place}" for place, name in enumerate(names))
        guesses = {
            name: _guess(cells, content)
            for name, cells in zip(names, sample.columns, strict=True)
            if wanted is None or name in wanted
        }
        if len(header) < 2 or len(set(header)) < len(header) or len(set(names)) < len(names) or not guesses:
            return None
        try:
            cells = _convert(content, guesses)
        except pa.ArrowInvalid:
            cells = _convert(content, dict.fromkeys(guesses, TEXT))
        if doubtful := [name for name in cells if not _is_plain(cells[name])]:
            cells |= _convert(content, dict.fromkeys(doubtful, TEXT))
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    return header, {header[names.index(name)]: column for name, column in cells.items()}


def _guess(sample: pa.ChunkedArray, content: bytes) -> pa.DataType:
    if sample.type == pa.float64() and pc.any(pc.not_equal(sample, pc.floor(sample))).as_py():
        return sample.type
    if sample.type != pa.int64():
        return TEXT
    # Arrow takes `0x1f` for an integer. The search for one letter is far quicker than for two.
    body = content.find(b"\n")
    has_hex = any(content.find(x, body) > 0 and b"0" + x in content for x in (b"x", b"X"))
    return TEXT if has_hex else sample.type


def _is_plain(cells: pa.ChunkedArray) -> bool:
    """Whether Arrow's numbers are free of the gaps, NaNs and giants on which it differs from pandas."""
    if cells.type == pa.float64() and not cells.null_count:
        return all(pc.sum(pc.abs(chunk), min_count=0).as_py() < 2**63 for chunk in cells.chunks)
    return cells.type == TEXT or not cells.null_count


def _convert(content: bytes, types: dict[str, pa.DataType]) -> dict[str, pa.ChunkedArray]:
    table = csv.read_csv(
        pa.py_buffer(content),
        parse_options=csv.ParseOptions(newlines_in_values=b'"' in content),
        convert_options=csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=MISSING,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return dict(zip(types, table.columns, strict=True))


def _split_with_pandas(
    content: bytes, wanted: Collection[str] | None
) -> tuple[tuple[str, ...], dict[str, pa.ChunkedArray]]:
    import pandas as pd

    # pandas before 3.1 reads earlier lines again after such a line end, at times without end.
    if re.search(rb"\r[ \t]", content) and _SPACE_AFTER_RETURN.match(content):
        raise InvalidSubmission(
            "A line ends in a lone carriage return and the next is indented; end lines with \\n."
        )
    options = {"dtype": object, "na_filter": False, "engine": "c"}
    try:
        with warnings.catch_warnings(action="ignore"):
            _check_cells(_count(content, b","))
            # Short rows are padded, so a small file can stand for a huge table.
            start = pd.read_csv(io.BytesIO(content), nrows=1, **options)
            _check_cells((len(start.columns) + start.index.nlevels - 1) * _lines(content))
            frame = pd.read_csv(io.BytesIO(content), **options)
    except pd.errors.EmptyDataError:
        raise InvalidSubmission("The file is empty; write a header and one row per prediction.") from None
    except pd.errors.ParserError as error:
        if "EOF inside string" in str(error):
            raise InvalidSubmission("A quoted cell is never closed; double the quotes in a cell.") from None
        if re.match(rb"\s*+[^,;\n]*+;[^,\n]*+\n", content):
            raise InvalidSubmission(
                "The cells are separated by semicolons; separate them by commas."
            ) from None
        raise InvalidSubmission(
            "A row has more cells than the header; quote cells that hold commas, and write no title row."
        ) from None
    cells = {}
    for name in frame.columns:
        if wanted is None or name in wanted:
            column = pa.chunked_array([pa.array(frame[name].to_numpy(), TEXT, from_pandas=True)])
            if b"\0" in content:  # pandas 2.2 ends a cell there
                column = pc.replace_substring_regex(column, r"(?s)\x00.*", "")
            cells[name] = pc.if_else(pc.is_in(column, pa.array(MISSING, TEXT)), None, column)
    return tuple(frame.columns), cells


def _check_cells(cells: int) -> None:
    if cells > MAX_IRREGULAR_CELLS:
        raise InvalidSubmission(
            f"The file is irregular and has over {MAX_IRREGULAR_CELLS:,} cells, the limit for such a file; "
            "give every row as many cells as the header."
        )
