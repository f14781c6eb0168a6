"""Both agents submit the sample: `dummy` always, `baseline` when it can do no better."""

import zipfile

import py7zr
import pytest

from tests.agents.helpers import run_agent

SAMPLE = b"id,y\r\n007,0.50\r\n"
NAMES = [
    "sample_submission.csv",
    "sampleSubmission.csv",
    "kaggle_sample_submission.csv",
    "sample_submission_null.csv",
    "randomPredictions.csv",
    "en_sample_submission_2.csv.zip",
    "sample_submission.csv.7z",
]


@pytest.mark.parametrize(
    ("agent", "name"), [*(("dummy", name) for name in NAMES), *(("baseline", name) for name in NAMES[-2:])]
)
def test_the_sample_is_submitted_as_it_is(tmp_path, agent, name):
    (data := tmp_path / "data").mkdir()
    (data / "sample.csv").write_text("not,it\n")
    if name.endswith(".csv"):
        (data / name).write_bytes(SAMPLE)
    elif name.endswith(".zip"):
        with zipfile.ZipFile(data / name, "w") as archive:
            archive.writestr("sample.csv", SAMPLE)
    else:
        with py7zr.SevenZipFile(data / name, "w") as archive:
            archive.writestr(SAMPLE, "sample.csv")
    run_agent(agent, data, tmp_path)
    submitted = {path.name: path.read_bytes() for path in (tmp_path / "submission").iterdir()}
    assert submitted == {"submission.csv": SAMPLE}


@pytest.mark.parametrize("agent", ["dummy", "baseline"])
def test_without_a_sample_nothing_is_submitted(tmp_path, agent):
    (data := tmp_path / "data").mkdir()
    assert "no sample submission" in run_agent(agent, data, tmp_path)
    assert not list((tmp_path / "submission").iterdir())
