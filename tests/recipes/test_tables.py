"""Splits agree with scikit-learn, and tables keep the bytes of pandas 2.2."""

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from mlebench_ray.datasets.recipes.declaration import CsvStyle, Read, Split
from mlebench_ray.datasets.recipes.splits import split_positions, split_rows
from mlebench_ray.datasets.recipes.tables import legacy_float, read_table, write_table

SIZES = st.one_of(
    st.fixed_dictionaries({"test_size": st.floats(0.01, 0.99) | st.integers(1, 300)}),
    st.fixed_dictionaries({"train_size": st.floats(0.01, 0.99)}),
)


@given(st.integers(1, 300), SIZES, st.integers(0, 2**32 - 1))
def test_positions_are_those_of_scikit_learn(count, size, seed):
    split = Split(**size, seed=seed)
    try:
        theirs = train_test_split(range(count), **size, random_state=seed)
    except ValueError:
        with pytest.raises(ValueError, match="too few"):
            split_positions(count, split)
    else:
        assert [part.tolist() for part in split_positions(count, split)] == theirs


@given(st.lists(st.sampled_from(["b", "a", "10", "9", "Z", "é", "_"])), st.booleans(), st.booleans())
def test_groups_stay_together_in_the_declared_order(keys, is_sorted, is_raw):
    groups = sorted(set(keys)) if is_sorted else list(dict.fromkeys(keys))
    assume(len(groups) > 1)
    options = {"groups": "sorted" if is_sorted else "first_seen", "order": "raw" if is_raw else "shuffled"}
    ours = split_rows(pd.DataFrame({"key": keys}), Split(test_size=0.3, by="key", **options))
    for part, chosen in zip(ours, train_test_split(groups, test_size=0.3, random_state=0), strict=True):
        rows = [row for group in chosen for row, key in enumerate(keys) if key == group]
        assert part.tolist() == (sorted(rows) if is_raw else rows)


# What `read_csv` of pandas 2.2.2 gives with its default parser.
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.050830508474576264", 0.0508305084745762),
        ("-122.08107806249548123", -122.08107806249548),
        ("0.00000000000000001234", 0.0),
        ("1.2345678901234567e-5", 1.2345678901234568e-05),
        ("123456789012345678901.5", 1.2345678901234568e20),
        ("37.5", 37.5),
        (".5", 0.5),
        ("-inf", float("-inf")),
    ],
)
def test_legacy_floats(text, value):
    assert legacy_float(text) == value


@pytest.mark.parametrize(
    ("cells", "written"),
    [
        (["1", "2"], ["1", "2"]),
        (["1", "NA"], ["1.0", ""]),
        (["007", "x"], ["007", "x"]),
        (["0.050830508474576264", "1.50"], ["0.050830508474576264", "1.5"]),
        (["true", ""], ["True", ""]),
        (["inf", "1"], ["inf", "1.0"]),
        (["01", "99999999999999999999999"], ["01", "99999999999999999999999"]),
        (["01", "1e400"], ["01", "1e400"]),
    ],
)
def test_a_column_is_written_back_as_by_pandas_2(cells, written, tmp_path):
    (tmp_path / "in.csv").write_text("k,v\n" + "".join(f"k,{cell}\n" for cell in cells))
    write_table(read_table(tmp_path / "in.csv", Read(path="in.csv")), tmp_path / "out.csv", CsvStyle())
    assert (tmp_path / "out.csv").read_text() == "k,v\n" + "".join(f"k,{cell}\n" for cell in written)
