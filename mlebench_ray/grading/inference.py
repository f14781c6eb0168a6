"""Gives a column of text the type that pandas 2.2 gives it, whichever pandas is installed.

The type decides verdicts: a column of single numbers is no list of tags, and `007` may equal `7`.
"""

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_ray.grading.table import TEXT, all_match, print_cells

MISSING = (
    "",
    *("#N/A", "#N/A N/A", "#NA", "<NA>", "N/A", "n/a", "NA", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)

_SPACE = r"[ \t\n\v\f\r]*"
_INFINITY = r"[+-]?inf(inity)?"
_FLOAT = rf"{_SPACE}[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?{_SPACE}|{_INFINITY}"
_BOOLEAN = "true|false"
_GLANCE = 16


def infer(cells: pa.ChunkedArray, width: int) -> tuple[pa.ChunkedArray, bool]:
    """The typed cells of one of a file's `width` columns, and whether they mix text with other values."""
    size = block_rows(width)
    blocks = [_typed(cells.slice(start, size)) for start in range(0, len(cells), size)]
    types = {block.type for block in blocks if block.null_count < len(block)}
    is_mixed = len(types) > 1 and bool(types & {TEXT, pa.bool_()})
    if is_mixed or not blocks:
        blocks, common = [print_cells(block) for block in blocks], TEXT
    elif len(types) == 1 and not (cells.null_count and pa.types.is_integer(*types)):
        common = types.pop()
    else:
        common = pa.float64()
    chunks = [chunk for block in blocks for chunk in block.cast(common, safe=False).chunks]
    return pa.chunked_array(chunks, common), is_mixed


def block_rows(width: int) -> int:
    """How many rows pandas types at a time."""
    rows = 1
    while rows * 2 < 2**20 // width:
        rows *= 2
    return rows


def _typed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not all_match(cells.slice(0, _GLANCE), f"{_FLOAT}|{_BOOLEAN}"):
        return cells
    if all_match(cells, _FLOAT):
        return _numbers(cells)
    return pc.equal(pc.ascii_lower(cells), "true") if all_match(cells, _BOOLEAN) else cells


def _numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells that all look like numbers. pandas tries int64, on an overflow uint64, and then floats."""
    bare = pc.ascii_ltrim(pc.ascii_trim_whitespace(cells), "+")
    try:
        integers = _before_first_fraction(bare).cast(pa.int64())
        if len(integers) == len(cells) and not cells.null_count:
            return integers
    except pa.ArrowInvalid:
        unsigned = bare.filter(pc.invert(pc.starts_with(bare, "-")))
        try:
            integers = _before_first_fraction(unsigned).cast(pa.uint64())
        except pa.ArrowInvalid:
            return cells
        if len(integers) == len(unsigned):
            return integers if len(integers) == len(cells) else cells
    floats = bare.cast(pa.float64())
    return floats if all_match(cells.filter(pc.equal(floats, float("inf"))), _INFINITY) else cells


def _before_first_fraction(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    fraction = pc.index(pc.match_substring_regex(cells, r"^-?[0-9]+$"), False).as_py()
    return cells if fraction < 0 else cells.slice(0, fraction)
