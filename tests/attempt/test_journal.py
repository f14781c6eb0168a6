import pytest

from mlebench_ray.attempt.artifacts import journal
from mlebench_ray.attempt.artifacts.journal import Journal
from mlebench_ray.store import Store
from tests.attempt.helpers import eventually


def test_lines_past_the_limit_are_left_out_with_a_note(tmp_path):
    log = Journal(tmp_path, "network.jsonl", max_bytes=150)
    for number in range(5):
        log.add({"number": number})
    assert len((tmp_path / "network.jsonl").read_text().splitlines()) == 2
    assert log.notes() == ["Lines left out of network.jsonl for want of room: 3."]


@pytest.mark.parametrize(("most", "is_saved_early"), [(1000, True), (10, False)])
def test_a_large_one_is_saved_only_at_the_end(tmp_path, monkeypatch, most, is_saved_early):
    turns = []
    monkeypatch.setattr(journal, "MAX_INTERIM_BYTES", most)
    monkeypatch.setattr(journal, "upload_pauses", lambda: lambda: turns.append(1) or 0.01)
    log, artifacts = Journal(tmp_path, "network.jsonl", max_bytes=1000), Store(tmp_path / "artifacts")
    log.add({"number": 0})
    with log.kept_saved(artifacts):
        eventually(lambda: len(turns) > 1)
    assert artifacts.exists("network.jsonl") == is_saved_early
    log.save(artifacts)
    assert artifacts.info("network.jsonl").size == log.size
