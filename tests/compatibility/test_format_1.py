"""A sweep and its data as format 1 stored them. The folder `format_1` must never be changed.

It was killed with seed 0 graded and audited, seed 1 saved but not graded, seed 2 running and seed 3 waiting.
"""

import json
import shutil
from pathlib import Path

import pytest

import mlebench_ray
from tests.sweeps.helpers import SAMPLE_SCORES, WINE, one_sample_row_each, open_gate, rows_of, sweep_arguments


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "stored")


def test_it_opens_and_reports(stored, cli):
    sweep = mlebench_ray.open(stored / "sweep")
    assert sweep.results()[["seed", "status", "score"]].to_numpy().tolist() == [
        [0, "completed", SAMPLE_SCORES[WINE]]
    ]
    assert (sweep.status().state, sweep.status().total) == ("interrupted", 4)
    assert sweep.logs(f"{WINE}/0").output == "seed 0"
    assert sweep.scaling("time").percentile.notna().all()
    (entry,) = json.loads(cli("report", stored / "sweep", "--json").stdout)["agents"]
    assert (entry["agent"], entry["seeds"], entry["valid_submission"]["mean"]) == ("example", 1, 1)
    assert entry["audit"]


def test_a_mistyped_attempt_gets_the_nearest(stored):
    with pytest.raises(mlebench_ray.UsageError, match=f"did you mean 'example/{WINE}/2'"):
        mlebench_ray.open(stored / "sweep").logs("example/practice-wien/2")


def test_its_data_is_not_prepared_again(stored):
    (stored / "list.txt").write_text(WINE)
    for choice in ({"competitions": WINE}, {"list_file": stored / "list.txt"}):
        assert mlebench_ray.prepare(**choice, data_dir=stored / "data").outcome.tolist() == ["skipped"]


def test_it_resumes(stored, cli):
    out, settings = stored / "sweep", ["--seeds", "4", "--time-limit", "10m", "--snapshot-every", "1s"]
    (kept,) = rows_of(out)
    open_gate(stored / "data")
    result = cli(*sweep_arguments([stored / "example"], stored / "data", out, *settings))
    assert result.returncode == 0, result.stderr
    rows = one_sample_row_each(out, 4)
    assert rows[0] == kept
    assert [row["tries"] for row in rows] == [1, 1, 2, 1]


@pytest.mark.parametrize("command", ["status", "report", "regrade", "audit"])
def test_a_newer_format_is_refused_by_name(command, stored, cli):
    path = stored / "sweep/sweep.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    result = cli(command, stored / "sweep")
    assert result.returncode == 1
    assert "is in format 99" in result.stderr
