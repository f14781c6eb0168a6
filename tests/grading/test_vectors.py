import json
import random

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.grading.grader import grade
from mlebench_ray.grading.rules import load_method
from tests.grading.helpers import KAGGLE, as_csv, cases, grader_for, read_rows, unpack


def test_every_competition_has_vectors():
    assert len(KAGGLE) == 82


@pytest.mark.parametrize("competition", KAGGLE)
def test_scores_and_verdicts_are_the_references(competition, tmp_path):
    submissions = unpack(competition, tmp_path)
    grader = grader_for(competition, tmp_path)
    reports = {case: grader.grade(submissions / f"{case}.csv") for case in cases(competition)}

    assert {case: report.score for case, report in reports.items()} == {
        case: expected["score"] if expected["outcome"] == "scored" else None
        for case, expected in cases(competition).items()
    }
    for report in reports.values():
        assert report.submission_exists
        assert report.valid_submission == (report.reason is None) == (report.score is not None)
    # The answers are as they were, and validating is the same path.
    assert grader.grade(submissions / "noisy.csv").score == reports["noisy"].score
    assert grader.validate(submissions / "row-missing.csv") == reports["row-missing"].reason


@pytest.mark.parametrize("competition", KAGGLE)
def test_permuting_the_labels_changes_no_reply(competition, tmp_path):
    declared = load_competition(competition)
    submissions = unpack(competition, tmp_path)
    files = sorted(submissions.iterdir())
    before = list(map(grader_for(competition, tmp_path).validate, files))
    answers = submissions.parent / declared.answers
    original = answers.read_bytes()
    answers.write_bytes(_permuted(answers, declared))
    after = list(map(grader_for(competition, tmp_path).validate, files))

    assert answers.read_bytes() != original
    if not any("the validator's reply" in defect.text for defect in declared.defects):
        assert after == before


def _permuted(answers, declared):
    shuffle = random.Random(0).shuffle
    if answers.suffix == ".jsonl":
        records = [json.loads(line) for line in answers.read_bytes().splitlines()]
        shuffle(labels := [record["annotations"] for record in records])
        lines = [
            json.dumps(record | {"annotations": each}) for record, each in zip(records, labels, strict=True)
        ]
        return "\n".join(lines).encode()
    rules = load_method(declared).rules
    header, *rows = read_rows(answers)
    names = [rules.truth.get(name, name) for name in rules.targets] or set(header) - {rules.id}
    places = [header.index(name) for name in names]
    if declared.id in ("AI4Code", "vesuvius-challenge-ink-detection"):
        # A notebook's label is the order of its own cells, and there is only one fragment.
        for row in rows:
            tokens = row[places[0]].split()
            row[places[0]] = " ".join(tokens[::-1] if declared.id == "AI4Code" else tokens[2:])
        return as_csv([header, *rows])
    shuffle(donors := [list(row) for row in rows])
    for row, donor in zip(rows, donors, strict=True):
        for place in places:
            row[place] = donor[place]
    return as_csv([header, *rows])


@pytest.mark.parametrize("competition", KAGGLE)
def test_each_competition_describes_itself(competition):
    declared = load_competition(competition)
    rules = load_method(declared).rules
    assert declared.category and declared.complexity and declared.size_gb
    assert all(f"`{name}`" in declared.summary for name in rules.ids)


def test_real_submissions_get_the_official_scores(shared, cli, tmp_path):
    expected = json.loads((shared / "real/submissions/expected.json").read_text())
    chosen = [flag for report in expected.values() for flag in ("-c", report["competition_id"])]
    sources = ("--from", shared / "real/kaggle", "--assets", shared / "assets")
    prepared = cli("prepare", *chosen, *sources, "--data-dir", tmp_path)
    assert prepared.returncode == 0, prepared.stderr

    for name, official in expected.items():
        report = grade(shared / "real/submissions" / name, official["competition_id"], tmp_path).model_dump()
        fields = report.keys() & official.keys()
        assert {field: report[field] for field in fields} == pytest.approx(
            {field: official[field] for field in fields}, abs=1e-9
        )
        assert (report["percentile"] > 0.5) == official["above_median"]
