import shutil
import threading

import pandas as pd
import pyarrow.parquet as pq
import pytest

from mlebench_ray.errors import MlebenchError
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.rows import AttemptRow
from mlebench_ray.results.tries import MOST_SINGLE_LOOKUPS, Try


def write(folder, name, **columns):
    row = AttemptRow(
        attempt_id=name, config_id="c", agent="a", competition_id="x", seed=0, status="completed", **columns
    )
    folder.attempts.write(name, [row])


def scores(folder, **options):
    table = folder.attempts.read(**options)
    return dict(zip(table["attempt_id"].to_pylist(), table["score"].to_pylist(), strict=True))


@pytest.fixture
def folder(tmp_path):
    return SweepFolder(tmp_path)


def test_pandas_never_sees_half_a_file_while_rows_stream_in(folder, tmp_path):
    write(folder, "first")
    writer = threading.Thread(
        target=lambda: [write(folder, f"row{number}", score=number) for number in range(60)]
    )
    writer.start()
    counts = []
    while writer.is_alive() or not counts or counts[-1] < 61:
        counts.append(len(pd.read_parquet(tmp_path / "attempts")))
    assert counts == sorted(counts)
    assert pd.read_parquet(tmp_path / "attempts").score.sum() == sum(range(60))


def test_the_index_never_hides_a_new_replaced_or_deleted_row(folder, tmp_path):
    for name in "abc":
        write(folder, name, score=1)
    folder.attempts.read(reindex_after=1)
    assert (tmp_path / "index/attempts.parquet").exists()
    write(folder, "a", score=2)
    write(folder, "d", score=4)
    (tmp_path / "attempts/b.parquet").unlink()
    assert scores(folder) == {"a": 2, "c": 1, "d": 4}


def test_a_copied_folder_reads_the_same_and_shows_what_changed_since(folder, tmp_path_factory, tmp_path):
    for score, name in enumerate("abc"):
        write(folder, name, score=score)
    folder.attempts.read(reindex_after=1)
    copy = SweepFolder(
        shutil.copytree(tmp_path, tmp_path_factory.mktemp("to") / "copy", copy_function=shutil.copy)
    )
    write(copy, "b", score=7)
    copy.store.delete("attempts/c.parquet")
    assert scores(copy, reindex_after=1) == scores(copy) == {"a": 0, "b": 7}
    assert len(copy.attempts.read()) == 2


def test_a_damaged_index_is_ignored_and_a_damaged_row_is_named(folder, tmp_path):
    write(folder, "a", score=1)
    folder.store.write("index/attempts.parquet", b"junk")
    assert scores(folder) == {"a": 1}
    folder.store.write("attempts/b.parquet", b"junk")
    with pytest.raises(MlebenchError, match=r"b\.parquet is damaged"):
        scores(folder)


def test_a_file_from_before_a_column_existed_still_reads(folder, tmp_path):
    write(folder, "a", score=1)
    path = tmp_path / "attempts/a.parquet"
    pq.write_table(pq.read_table(path).drop_columns(["rank"]), path)
    assert folder.attempts.read().select(["score", "rank"]).to_pylist() == [{"score": 1, "rank": None}]


def test_only_the_first_commit_counts(folder):
    first, second = (Try(attempt_id="a", number=number, slot="s", node_id="n") for number in (1, 2))
    assert [folder.tries.commit(record) for record in (second, first, second)] == [True, False, True]
    assert folder.tries.committed("a").number == 2


@pytest.mark.parametrize("untried", [1, MOST_SINGLE_LOOKUPS])
def test_begun_attempts_are_found_among_few_and_among_many(folder, untried):
    for attempt_id, number in (("once", 1), ("twice", 1), ("twice", 2), ("unasked", 1)):
        folder.tries.claim(Try(attempt_id=attempt_id, number=number, slot="s", node_id="n"))
    asked = ["once", "twice", *(f"untried{number}" for number in range(untried))]
    assert folder.tries.begun(asked) == {"once", "twice"}


def test_a_name_outside_ascii_is_read_beside_the_index(folder):
    write(folder, "indexed")
    folder.attempts.read(reindex_after=1)
    write(folder, "später")
    assert (len(folder.attempts.read()), len(folder.snapshots.read())) == (2, 0)


def test_a_row_that_is_withdrawn_while_the_table_is_read_is_left_out(tmp_path, monkeypatch):
    folder = SweepFolder(tmp_path)
    for name in "ab":
        write(folder, name)
    listing = folder.store.list("attempts")
    folder.attempts.withdraw("a")
    monkeypatch.setattr(folder.store, "list", lambda prefix: listing)
    assert folder.attempts.read()["attempt_id"].to_pylist() == ["b"]
