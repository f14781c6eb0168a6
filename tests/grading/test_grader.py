import gzip
import os
import subprocess
import sys

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.errors import GraderFault, MlebenchError, UsageError
from mlebench_ray.grading.grader import Grader, check_declaration, grade
from mlebench_ray.store import Store
from tests.grading.helpers import graded, grader_for, own_competition, write_answers

ACCURACY = {"id": "id", "targets": "y", "metric": "accuracy"}
ANSWERS = "id,y\n101,0\n102,1\n103,2\n104,1\n"


@pytest.fixture
def own(tmp_path):
    own = own_competition(tmp_path, ACCURACY | {"columns": "exact"})
    write_answers(own, tmp_path, ANSWERS)
    return own


@pytest.mark.parametrize(
    ("submission", "words"),
    [
        (ANSWERS.replace(",", ";"), "semicolons"),
        (ANSWERS.replace(",", ";").replace(";1", ";0,5"), "semicolons"),
        (ANSWERS.replace(",", "\t"), "tabs"),
        ("My predictions\n" + ANSWERS, "title row"),
        ("My predictions,\n,\n" + ANSWERS, "title row"),
        ("My predictions\n\n#\n" + ANSWERS, "title row"),
        (ANSWERS.partition("\n")[2], "first line must name the columns"),
        (",id,y\n0,101,0\n1,102,1\n2,103,2\n3,104,1\n", "index column"),
        (ANSWERS.replace("id", ""), "index column"),
        (ANSWERS.replace("id,y", "id, y"), "spaces"),
        (ANSWERS.upper(), "case"),
        (ANSWERS.encode("utf-16"), "UTF-16"),
        (ANSWERS.encode("utf-16-le"), "UTF-16"),
        (ANSWERS.replace("2\n", "é\n").encode("latin-1"), "not UTF-8"),
        (gzip.compress(ANSWERS.encode(), mtime=0), "gzip"),
        (ANSWERS + "\r\r 105,1", "lone carriage return"),
        ("", "is empty"),
        ("id,y\n", "no rows"),
        (ANSWERS + '105,"1\n', "never closed"),
        (ANSWERS + "105,1,1\n", "more cells than the header"),
        (ANSWERS.replace("104,1\n", ""), "missing ids (3 rows for 4 expected)"),
        (ANSWERS + "104,1\n", "repeated ids"),
        (ANSWERS + "105,1\n", "unknown ids"),
        (ANSWERS + ",\n", "empty ids"),
        (ANSWERS.replace("104", "103"), "missing and repeated ids"),
        (ANSWERS.replace("104", "").replace("103", "102"), "missing, empty and repeated ids"),
        (ANSWERS.replace("104", "img4"), "holds text, not numbers"),
        (ANSWERS.replace("\n", ",\n"), "ends in a comma"),
        ('[{"id": 101, "y": 0}]', "JSON"),
        (ANSWERS.replace(",2", ",0.5"), "not probabilities"),
    ],
)
def test_a_reason_names_the_cause(submission, words, own, tmp_path):
    report = graded(own, tmp_path, ANSWERS, submission)
    assert words in report.reason
    assert "104" not in report.reason
    assert (report.score, report.submission_exists, report.valid_submission) == (None, True, False)


@pytest.mark.parametrize(
    ("ids", "written", "words"),
    [
        ("ab cd", "ab |cd", "spaces around"),
        ("ab cd", "ab|CD", "letter case"),
        ("ab cd", "test/ab.jpg|test/cd.jpg", "file extension too many"),
        ("ab.jpg cd.jpg", "ab|cd", "lack their file extension"),
        ("1.jpg 2.jpg", "1|2", "numbers, not text"),
        ("ab cd", "ab|ef", "has missing and unknown ids; use"),
    ],
)
def test_a_reason_says_how_ids_are_miswritten(ids, written, words, own, tmp_path):
    answers, submission = (
        [("id", "y"), *((each, 1) for each in row)] for row in (ids.split(), written.split("|"))
    )
    assert words in graded(own, tmp_path, answers, submission).reason


@pytest.mark.parametrize(
    "submission",
    [
        "\ufeff" + ANSWERS,
        ANSWERS.replace("\n", "\r\n"),
        ANSWERS.replace("\n", "\r"),
        f"\n{ANSWERS}\n \n",
        ANSWERS.replace(",1", ".0,1.0"),
    ],
)
def test_what_pandas_reads_alike_scores_alike(submission, own, tmp_path):
    assert graded(own, tmp_path, ANSWERS, submission).score == 1


def test_only_a_regular_file_is_a_submission(own, tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "loop.csv").symlink_to(tmp_path / "loop.csv")
    for path in (
        None,
        "absent.csv",
        tmp_path,
        tmp_path / "pipe.csv",
        tmp_path / "loop.csv",
        "a\0b",
        "x" * 9999,
    ):
        report = grade(path, own, tmp_path)
        assert (report.submission_exists, report.valid_submission) == (False, False)
        assert report.reason == "There is no submission file."


def test_medals_and_the_place_on_the_leaderboard(own, tmp_path):
    three_right = ANSWERS.replace(",2", ",0")
    report = graded(own, tmp_path, ANSWERS, three_right)
    assert (report.gold_medal, report.silver_medal, report.bronze_medal) == (False, False, True)
    assert (report.any_medal, report.above_median, report.percentile, report.rank) == (True, True, None, None)

    (own / "leaderboard.csv").write_text("score\n0.9\n0.75\n0.5\n0.1\n")
    report = graded(own, tmp_path, ANSWERS, three_right)
    assert (report.rank, report.percentile, report.leaderboard) == (2.5, 0.625, "human")
    report = grade(None, own, tmp_path)
    assert (report.rank, report.percentile) == (None, 0)


def test_answers_come_from_any_store(own, tmp_path):
    store = Store(f"memory://{tmp_path.name}")
    store.write("own/prepared/private/test.csv", ANSWERS.encode())
    grader = Grader(load_competition(own), store)
    assert grader.grade(tmp_path / "own/prepared/private/test.csv").score == 1
    assert 64 <= grader.memory_bytes < 1000


def test_unprepared_data_gets_the_cure(tmp_path):
    with pytest.raises(MlebenchError, match="run `mlebench-ray prepare -c spaceship-titanic") as raised:
        grade("any.csv", "spaceship-titanic", tmp_path)
    assert not isinstance(raised.value, GraderFault)


@pytest.mark.parametrize(
    "answers", ["", "id,y\n", "id,z\n101,0\n", "id,y\n,1\n", b"\xff", ANSWERS.replace(",2", ",")]
)
def test_bad_answers_are_our_fault(answers, own, tmp_path):
    with pytest.raises(GraderFault, match="The answers of own cannot be used"):
        graded(own, tmp_path, answers, ANSWERS)


@pytest.mark.parametrize("body", ["raise MemoryError", "return 1 / 0", "return None", "raise ValueError"])
def test_a_bug_is_our_fault(body, tmp_path):
    own = own_competition(tmp_path, ACCURACY | {"metric": "score"}, f"def score(pairs):\n    {body}\n")
    with pytest.raises(GraderFault, match="no verdict on the submission"):
        graded(own, tmp_path, ANSWERS, ANSWERS)


def test_ones_own_metric_takes_checked_options(tmp_path):
    script = (
        "def within(pairs, margin: float):\n"
        "    return (abs(pairs.truth.finite() - pairs.predicted.finite()) <= margin).mean()\n"
    )
    own = own_competition(tmp_path, ACCURACY | {"metric": "within", "options": {"margin": "0.5"}}, script)
    assert graded(own, tmp_path, ANSWERS, "id,y\n101,0.4\n102,9\n103,2\n104,0\n").score == 0.5
    assert "infinite" in graded(own, tmp_path, ANSWERS, ANSWERS.replace(",2", ",inf")).reason


@pytest.mark.parametrize(
    ("grading", "script", "words"),
    [
        ({}, None, "metric: this key is missing"),
        (ACCURACY | {"metric": "acuracy"}, None, "did you mean 'accuracy'"),
        (ACCURACY | {"target": "y"}, None, "did you mean 'targets'"),
        (ACCURACY | {"align": "positon"}, None, "did you mean 'position'"),
        (ACCURACY | {"id": None}, None, "`id` is missing"),
        (ACCURACY | {"targets": ["y", "id"]}, None, "named twice"),
        (ACCURACY | {"range": [1, 0]}, None, "wrong way round"),
        (ACCURACY | {"truth": {"z": "y"}}, None, "not in `targets`"),
        (ACCURACY | {"max_size": "big"}, None, "not a size"),
        (ACCURACY | {"options": {"empty": "free"}}, None, "'invalid' or 'wrong'"),
        (ACCURACY | {"options": {"k": 1}}, None, "unknown key 'k'"),
        (ACCURACY | {"metric": "map_at_k"}, None, "k: this key is missing"),
        (ACCURACY | {"targets": ["y", "z"]}, None, "scores one column"),
        (ACCURACY, "def broken(:", "does not load"),
        (ACCURACY | {"metric": "score"}, "def score(): ...", "has no parameter"),
    ],
)
def test_a_malformed_declaration_is_refused_without_data(grading, script, words, tmp_path):
    with pytest.raises(UsageError) as raised:
        check_declaration(load_competition(own_competition(tmp_path, grading, script)))
    assert words in str(raised.value)


def test_a_metric_of_one_column_never_ignores_the_others(tmp_path):
    own = own_competition(tmp_path, {"id": "id", "metric": "accuracy"})
    write_answers(own, tmp_path, "id,feature,y\n1,2,3\n")
    with pytest.raises(UsageError, match="scores one column"):
        grader_for(own, tmp_path)


def test_grading_needs_neither_scikit_learn_nor_ray(own, tmp_path):
    code = (
        "import sys, mlebench_ray.grading.report\n"
        "assert not {'numpy', 'pyarrow'} & set(sys.modules)\n"
        "from mlebench_ray.grading.grader import grade\n"
        "assert grade(*sys.argv[1:]).score == 1\n"
        "assert not {'sklearn', 'ray'} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-c", code, own / "prepared/private/test.csv", own, tmp_path], check=True)
