import io
import math
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlebench_ray.grading import files, reading
from mlebench_ray.grading.files import BLOCK_BYTES, CsvFile
from mlebench_ray.grading.inference import MISSING, block_rows
from mlebench_ray.grading.reading import read_table
from mlebench_ray.grading.table import InvalidSubmission

# Later versions of pandas always parse exactly, and deprecate the option.
EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}

integers = st.integers(-(2**63) + 1, 2**63 - 1).map(str) | st.sampled_from(
    ["0", "1", "007", "+5", "-0", " 3", "4\t"]
)
floats = st.floats(-1e300, 1e300).map(repr) | st.sampled_from(
    ["1.", ".5", "1e5", "1E-2", "+1.5", " 2.5 ", "-Inf"]
)
booleans = st.sampled_from(["True", "true", "TRUE", "tRuE", "False", "false", "FALSE"])
oddities = st.sampled_from(
    [
        "0x1f",
        "1_0",
        "NAN",
        "nan(1)",
        " inf",
        " NA",
        " True",
        "1e",
        ".",
        "-",
        "2020-01-01",
        "10:30:00",
        "1,5",
        "٣",
    ]
)
texts = st.text('ab 1.,"\né', max_size=5) | oddities
gaps = st.sampled_from(MISSING)
kinds = st.sampled_from(
    [integers, floats, booleans, texts, integers | floats, integers | gaps, floats | gaps, booleans | gaps]
    + [kind | kind.map(str) | oddities for kind in (integers, floats, booleans)]
)


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


@st.composite
def tables(draw):
    rows, write_quotes = draw(st.integers(1, 5)), draw(st.booleans())
    columns = [
        draw(st.lists(draw(kinds), min_size=rows, max_size=rows)) for _ in range(draw(st.integers(1, 3)))
    ]
    lines = [
        ",".join(quoted(cell) if write_quotes or set(cell) & set(',"\n') else cell for cell in row)
        for row in [["a", "b", "c"][: len(columns)], *zip(*columns, strict=True)]
    ]
    end = draw(st.sampled_from(["\n", "\r\n"]))
    return (
        draw(st.sampled_from(["", "\ufeff", "\n"])) + end.join(lines) + draw(st.sampled_from(["", end]))
    ).encode()


raw_files = st.builds(
    lambda header, pieces: (header + "".join(pieces)).encode(),
    st.sampled_from(["a,b\n", "a,a\n", ",b\n", '"a","b"\r\n', "a,b,c\n1,2.5,x\n", "a\n", " \na,b\n"]),
    st.lists(
        st.sampled_from(["1", "2.5", "x", ",", ",", "\n", "\r\n", '"', '""', " ", "1,2\n", '"p,q"']),
        max_size=12,
    ),
)


def by_pandas(content):
    try:
        frame = pd.read_csv(io.BytesIO(content), **EXACT)
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        return None
    return [(name, [_shown(value) for value in frame[name].tolist()]) for name in frame.columns]


def by_us(content):
    try:
        table = read_table(content)
    except InvalidSubmission:
        return None
    return [(name, [_shown(value) for value in table[name].cells.to_pylist()]) for name in table.header]


def _shown(value):
    """The value with its type, which `==` would overlook."""
    if isinstance(value, float):
        return None if math.isnan(value) else repr(value + 0.0)
    return None if value is None else repr(value)


@settings(max_examples=500)
@given(tables())
def test_cells_are_typed_as_pandas_types_them(content):
    assert by_us(content) == by_pandas(content)


@settings(max_examples=500)
@given(raw_files)
@example(b'a,b\n1,"2')
@example(b'a,b\n1,","\n2,","\n3,"x""\n')
@example(b"a,b\n0,1,2\n1,3,4\n")
@example(b"a,b\r1,2\r3,4\r")
def test_irregular_files_are_split_as_pandas_splits_them(content):
    assert by_us(content) == by_pandas(content)


@pytest.mark.parametrize("late", ["0x1f", "2.5", "", "nan(1)", "+7", "True", '"3', '"4"', "1,2"])
@pytest.mark.parametrize("early", ["1", "1.5", '","'])
def test_a_cell_far_from_the_top_changes_the_whole_column(early, late):
    content = ("a,b\n" + f"1,{early}\n" * 12_000 + f"1,{late}\n" + f"1,{early}\n" * 10).encode()
    assert by_us(content) == by_pandas(content)


@settings(max_examples=300)
@given(tables() | raw_files, st.integers(2, 9))
@example(b"a,b\n1,1\n2,2\n3,0x1f\n", 2)
@example(b"a,b\r1,0x1f\r2,3\n", 9)
def test_where_blocks_end_makes_no_difference(content, block_bytes):
    file = CsvFile(content)
    with patch.object(files, "BLOCK_BYTES", block_bytes), patch.object(reading, "BLOCK_BYTES", block_bytes):
        assert by_us(file) == by_pandas(content)


@pytest.mark.parametrize("rest", [b"", b"\n", b"x\n", b"\xc3\n"])
def test_a_character_cut_short_at_the_end_of_a_block_is_not_utf8(rest):
    content = (b"a,b\n" + b"1,x\n" * BLOCK_BYTES)[: BLOCK_BYTES - 1] + b"\xc3"
    with pytest.raises(InvalidSubmission, match="not UTF-8"):
        read_table(content + rest)
    assert read_table(content + b"\xa9\n")["b"].cells[-1].as_py() == "xé"


def test_a_header_or_row_longer_than_a_block_is_read_whole():
    long = "n" * 2 * BLOCK_BYTES
    for content in (f"a,b,{long},c\n1,2,3,4\n".encode(), f'a,b\n1,"{long}"\n2,x\n'.encode()):
        assert by_us(content) == by_pandas(content)


def test_line_breaks_in_cells_survive_block_boundaries():
    table = read_table(b"a,b\n" + b'1,"x\n2,y\n3,z"\n' * 200_000)
    assert len(table) == 200_000
    assert table["b"].cells.unique().to_pylist() == ["x\n2,y\n3,z"]


@pytest.mark.filterwarnings("ignore::pandas.errors.DtypeWarning")
def test_a_long_file_is_typed_block_by_block():
    width = 100
    rows = ["007"] * block_rows(width) + ["007", "x"]
    content = "\n".join(
        [",".join(map(str, range(width))), *(cell + ",1" * (width - 1) for cell in rows)]
    ).encode()
    column = read_table(content, ["0"])["0"]
    assert column.kind == "mixed"
    assert column.printed().to_pylist() == list(map(str, pd.read_csv(io.BytesIO(content))["0"]))
    assert column.printed().to_pylist()[-3:] == ["7", "007", "x"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "1e400"], "text"),
        (["1.5", "1e400"], "text"),
        (["01", str(2**64)], "text"),
        ([str(2**64), "1.5"], "text"),
        (["1.5", str(2**64)], "float"),
        (["1", str(2**63)], "integer"),
        (["-1", str(2**63)], "text"),
        (["1", "-1e400"], "float"),
        ([str(-(2**64)), "1.5"], "float"),
        ([str(2**63), "-1.5"], "text"),
        (["1", "2\0x"], "integer"),
    ],
)
def test_giants_and_nul_bytes_are_typed_as_in_pandas_2_2(cells, kind):
    """Later versions type them otherwise."""
    assert read_table("\n".join(["a,b", *(f"0,{cell}" for cell in cells)]).encode())["b"].kind == kind


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("oddity", [b"\r ", b"\0"])
def test_line_breaks_in_quoted_cells_do_not_count_towards_the_limit_on_cells(start, oddity):
    """Each of facebook-recruiting's answers holds a question of many lines."""

    def questions(count):
        body = b'"' + b'a ""line""\r\n' * 50 + oddity + b'end"'
        return start + b'"Body\n",Id,Tags\n' + b"".join(b"%b,%d,c\n" % (body, row) for row in range(count))

    with patch.object(reading, "MAX_IRREGULAR_CELLS", 30):
        assert read_table(questions(9), ["Id"])["Id"].cells.to_pylist() == list(range(9))
        with pytest.raises(InvalidSubmission, match="over 30 cells"):
            read_table(questions(10), ["Id"])


@pytest.mark.parametrize("last_row", [b"4,,NA", b"4"], ids=["regular", "irregular"])
def test_a_column_can_keep_its_text(last_row):
    table = read_table(
        b"id,kept,typed\n1,007,007\n2,NA,NA\n3,1.50,1.50\n" + last_row + b"\n", as_text=["kept"]
    )
    assert table["kept"].cells.to_pylist() == ["007", "NA", "1.50", ""]
    assert table["typed"].cells.to_pylist() == [7, None, 1.5, None]
