"""`--edition corrected` from `prepare` to a sweep's results."""

import json

import pandas as pd
import pytest

from tests.recipes.helpers import VECTORS
from tests.sweeps.helpers import agent, sweep_arguments

PADDY, VOLCANIC = "paddy-disease-classification", "predict-volcanic-eruptions-ingv-oe"


@pytest.mark.cluster
def test_prepare_sweep_and_grade(cli, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    preparing = (
        "prepare",
        "-c",
        PADDY,
        "-c",
        VOLCANIC,
        "--from",
        VECTORS,
        "--skip-verification",
        "--data-dir",
        data,
    )
    # Its last row is written twice, which only the official grader of the volcanoes lets pass.
    repeater = agent(
        tmp_path,
        "repeater",
        'cd "$SUBMISSION_DIR"; sed "s/,$/,blast/" "$DATA_DIR/sample_submission.csv" > submission.csv',
        'if [ -d "$DATA_DIR/test" ]; then tail -n 1 "$DATA_DIR/sample_submission.csv" >> submission.csv; fi',
    )
    sweeping = sweep_arguments(
        [repeater], data, out, "--edition", "corrected", competitions=(PADDY, VOLCANIC)
    )

    assert cli(*preparing).returncode == 0
    refused = cli(*sweeping)
    assert refused.returncode == 1 and "--edition corrected`" in refused.stderr
    prepared = cli(*preparing, "--edition", "Corrected", "--json")
    assert [each["outcome"] for each in json.loads(prepared.stdout)] == ["prepared", "skipped"]
    swept = cli(*sweeping)
    assert swept.returncode == 0, swept.stderr

    rows = pd.read_parquet(out / "attempts").set_index("competition_id")
    assert set(rows["edition"]) == {"corrected"}
    assert rows.loc[PADDY, "score"] > 0 and "repeated" in rows.loc[VOLCANIC, "reason"]
    files = {
        name: str(next((out / "artifacts" / rows.loc[name, "attempt_id"]).rglob("submission/submission.csv")))
        for name in (PADDY, VOLCANIC)
    }
    lines = [json.dumps({"competition_id": name, "submission_path": path}) for name, path in files.items()]
    (listing := tmp_path / "all.jsonl").write_text("\n".join(lines))
    for edition, valid in (("official", [False, True]), ("corrected", [True, False])):
        common = ("--data-dir", data, "--edition", edition, "--json")
        graded = cli("grade", "--submission", listing, "--output-dir", tmp_path / edition, *common)
        assert [
            each["valid_submission"] for each in json.loads(graded.stdout)["competition_reports"]
        ] == valid
    assert (
        json.loads(cli("grade-sample", files[PADDY], PADDY, *common).stdout)["score"]
        == rows.loc[PADDY, "score"]
    )
