import json
import re

import pytest

from mlebench_ray.grading.batch import read_entries
from tests.grading.helpers import cases, own_competition, unpack, write_answers

TITANIC, NOMAD = "spaceship-titanic", "nomad2018-predict-transparent-conductors"
REFERENCE_FIELDS = {
    *(
        "competition_id",
        "score",
        "gold_threshold",
        "silver_threshold",
        "bronze_threshold",
        "median_threshold",
    ),
    *("any_medal", "gold_medal", "silver_medal", "bronze_medal", "above_median", "submission_exists"),
    *("valid_submission", "is_lower_better", "created_at", "submission_path"),
}


@pytest.fixture
def grade_lines(cli, tmp_path):
    def run(lines, *flags):
        text = "\n".join(line if isinstance(line, str) else json.dumps(line, default=str) for line in lines)
        (tmp_path / "list.jsonl").write_text(text)
        folders = ("--output-dir", tmp_path / "out", "--data-dir", tmp_path)
        return cli("grade", "--submission", tmp_path / "list.jsonl", *folders, *flags)

    return run


def line(competition, path):
    return {"competition_id": competition, "submission_path": path}


def test_grade_sample_prints_the_report_and_warns_of_a_wrong_score(cli, tmp_path):
    result = cli(
        "grade-sample", unpack(NOMAD, tmp_path) / "noisy.csv", NOMAD, "--data-dir", tmp_path, "--json"
    )
    report = json.loads(result.stdout)
    assert report.keys() >= REFERENCE_FIELDS
    assert report["score"] == cases(NOMAD)["noisy"]["score"]
    assert result.stderr.startswith("Warning:") and "paired by position" in result.stderr


def test_an_invalid_sample_is_a_verdict_and_not_a_failure(cli, tmp_path):
    result = cli(
        "grade-sample", unpack(TITANIC, tmp_path) / "row-missing.csv", TITANIC, "--data-dir", tmp_path
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "invalid. The column `PassengerId` has missing ids" in result.stdout


def test_a_medal_against_models_says_so(cli, tmp_path):
    board = {"kind": "models", "thresholds": {"gold": 0.9, "silver": 0.8, "bronze": 0.7, "median": 0.5}}
    own = own_competition(tmp_path, {"id": "id", "metric": "accuracy"}, leaderboard=board)
    write_answers(own, tmp_path, "id,y\n1,1\n")
    result = cli("grade-sample", own / "prepared/private/test.csv", own, "--data-dir", tmp_path)
    assert "gold medal (against models, not a human leaderboard)" in result.stdout


def test_a_batch_keeps_its_order_and_survives_unreadable_files(grade_lines, tmp_path):
    titanic, nomad = unpack(TITANIC, tmp_path), unpack(NOMAD, tmp_path)
    (tmp_path / "junk.csv").write_bytes(bytes(range(256)))
    lines = [
        "# a comment",
        line(TITANIC, titanic / "perfect.csv") | {"logs_path": "logs", "code_path": None},
        "",
        line(NOMAD, tmp_path / "junk.csv"),
        "// another",
        line(TITANIC, None),
        line(NOMAD, nomad / "noisy.csv"),
    ]
    result = grade_lines(lines, "--json")
    (written,) = (tmp_path / "out").iterdir()
    document = json.loads(written.read_text())

    assert result.returncode == 0
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-GMT_grading_report\.json", written.name)
    assert json.loads(result.stdout) == document
    reports = document.pop("competition_reports")
    assert [report["score"] for report in reports] == [1, None, None, cases(NOMAD)["noisy"]["score"]]
    assert [report["submission_exists"] for report in reports] == [True, True, False, True]
    assert document == {
        "total_runs": 4,
        "total_runs_with_submissions": 3,
        "total_valid_submissions": 2,
        "total_medals": 1,
        "total_gold_medals": 1,
        "total_silver_medals": 0,
        "total_bronze_medals": 0,
        "total_above_median": 1,
    }


def test_a_listing_is_read_as_people_save_it(tmp_path):
    plain = json.dumps(line(TITANIC, "a.csv"))
    rough = json.dumps({" Competition-ID": f" {TITANIC.upper()} ", "Submission Path": " a.csv ", "seed": {}})
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "list").write_text(f"{plain}\r\n \r\n\t{rough} \r\n\ufeff{plain}", encoding=encoding)
        entries = read_entries(tmp_path / "list")
        assert [(each.line, each.competition.id, each.path) for each in entries] == [
            (number, TITANIC, "a.csv") for number in (1, 3, 4)
        ]


def test_a_report_tells_of_its_edition_and_of_paths_that_lead_nowhere(grade_lines, tmp_path):
    unpack(TITANIC, tmp_path)
    result = grade_lines([line(TITANIC, None), line(TITANIC, "typo.csv")], "--json", "--edition", "Corrected")
    assert json.loads(result.stdout)["edition"] == "corrected"
    assert "1 of the listed files are not there and count as no submission, first typo.csv" in result.stderr


@pytest.mark.parametrize("damaged", ["prepared/private/test.csv", "assets/leaderboard.csv"])
def test_our_fault_is_shown_apart_and_fails_the_command(damaged, grade_lines, tmp_path):
    titanic, nomad = unpack(TITANIC, tmp_path), unpack(NOMAD, tmp_path)
    (tmp_path / NOMAD / "assets").mkdir()
    (tmp_path / NOMAD / damaged).write_text("id\n1\n")
    result = grade_lines([line(NOMAD, nomad / "noisy.csv"), line(TITANIC, titanic / "perfect.csv")])
    document = json.loads(next((tmp_path / "out").iterdir()).read_text())

    assert result.returncode == 1
    assert "line 1 is not graded, through our fault" in result.stderr
    assert "invalid" not in result.stdout
    assert [report["competition_id"] for report in document["competition_reports"]] == [TITANIC]
    assert [(fault["line"], fault["competition_id"]) for fault in document["grader_faults"]] == [(1, NOMAD)]


@pytest.mark.parametrize(
    ("lines", "flags", "status", "words"),
    [
        (["", "{'competition_id': 1}"], (), 2, "line 2: this is not JSON"),
        (["[]"], (), 2, "an array; write one JSON object on each line"),
        ([{"competition": TITANIC, "submission_path": None}], (), 2, "did you mean 'competition_id'"),
        ([line(TITANIC, "a") | {"Submission_Path": "b"}], (), 2, "'submission_path' is given twice"),
        ([{"competition_id": TITANIC}], (), 2, "line 1: submission_path: this key is missing"),
        ([line("spaceship", None)], (), 2, "did you mean 'spaceship-titanic'"),
        (["# nothing"], (), 2, "lists no submission"),
        ([line(TITANIC, None)], ("--edition", "oficial"), 2, "did you mean 'official'"),
        ([line(TITANIC, None), line(NOMAD, None)], (), 1, f"mlebench-ray prepare -c {NOMAD}"),
    ],
)
def test_a_bad_call_gets_one_line_and_writes_nothing(lines, flags, status, words, grade_lines, tmp_path):
    unpack(TITANIC, tmp_path)
    result = grade_lines(lines, *flags)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (status, "", 1)
    assert words in result.stderr
    assert not (tmp_path / "out").exists()
