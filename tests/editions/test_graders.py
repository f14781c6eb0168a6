"""Each flaw of an official grader, on a submission that shows it, and the corrected grader on the same."""

import functools

import numpy as np
import pandas as pd
import pytest

from mlebench_ray.catalog.competition import competition_ids, load_competition
from tests.editions.helpers import competition_of, editions, graders, shows
from tests.grading.helpers import cases, unpack, write_answers
from tests.grading.test_vectors import _permuted

INVALID = None
# The competition, words of the defect, a case of the vectors, and its official and corrected outcome.
# An outcome is a score, INVALID, or another case whose score it equals in that edition.
VECTOR_CASES = [
    ("3d", "precision-recall", "boxes-repeated", 0.78625, 0.5),
    ("3d", "malformed", "absent-class-bad-size", "noisy", INVALID),
    ("aerial", "outside", "above-one", INVALID, 0.68132),
    ("aptos", "Kappa", "out-of-range", 0.43595, INVALID),
    ("cassava", "text", "words", 0, INVALID),
    ("cdiscount", "text", "text-cell", 0, INVALID),
    ("champs", "repeated", "rows-repeated", -1.54393, INVALID),
    ("champs", "floor", "below-kaggle-floor", -25.32846, -20.72327),
    ("champs", "floor", "perfect", INVALID, -20.72327),
    ("dog-breed", "rescaled", "unnormalised", INVALID, "noisy"),
    ("freesound", "another order", "columns-reversed", INVALID, "noisy"),
    ("google-quest", "paired", "all-ids-wrong", "noisy", INVALID),
    ("h-and-m", "leading zero", "leading-zeros", 0, 1),
    ("h-and-m", "repeated", "customer-twice", 0.38233, INVALID),
    ("herbarium-2020", "Fractional", "fractions", 0.63125, INVALID),
    ("herbarium-2021", "Fractional", "fractions", 0.77429, INVALID),
    ("herbarium-2022", "Fractional", "fractions", 0.70336, INVALID),
    ("hms", "Empty cells", "one-and-empty-cells", -0.27795, INVALID),
    ("hms", "unstable", "id-counts-differ", 0.56462, INVALID),
    ("hms", "integers", "one-hot-integers", INVALID, "one-hot-floats"),
    ("hotel", "decimals", "single-guess-one-empty", 0, round(20 / 21, 5)),
    ("hotel", "stray", "leading-space", 0.5, 1),
    ("imet", "at most one", "one-label-each", INVALID, 0.54118),
    ("iwildcam-2019", "Fractional", "fractions", "noisy", INVALID),
    ("iwildcam-2020", "text", "one-text-cell", 0, INVALID),
    ("jigsaw-toxic", "by position", "columns-reversed", 0.53019, "noisy"),
    ("jigsaw-toxic", "repeated id", "scored-id-repeated", 0.80446, INVALID),
    ("jigsaw-toxic", "Unscored", "skipped-rows-empty", "noisy", INVALID),
    ("jigsaw-unintended", "cut to", "ranked-right-below-half", 0.5, 1),
    ("jigsaw-unintended", "empty", "many-empty", 0.67159, INVALID),
    ("leaf", "rescaled", "sum-beyond-tolerance", INVALID, "noisy"),
    ("leaf", "clipped", "confident-wrong", 36.04365, 34.53878),
    ("learning-agency", "Kappa", "out-of-range", 0.83839, INVALID),
    ("lmsys", "row sums", "six-decimal-thirds", INVALID, 1.09861),
    ("ml2021", "text", "text-cell", 0, INVALID),
    ("movie", "text", "words", 0, INVALID),
    ("multi-modal", "empty cell", "cell-empty", INVALID, 0.25694),
    ("new-york", "paired", "keys-invented", 24.53503, INVALID),
    ("nomad", "paired", "perfect-reversed", 0.46753, 0),
    ("osic", "left out", "one-scored-row", "perfect", INVALID),
    ("petfinder", "outside", "below-one", INVALID, 19.65841),
    ("predict-volcanic", "repeated", "padded-with-one-right-row", 307190, INVALID),
    ("rsna-breast", "empty cell", "cell-empty", 0, INVALID),
    ("seti", "outside", "above-one", INVALID, 0.71154),
    ("siim-covid", "Missed", "no-predictions", 0.18007, 0),
    ("siim-covid", "header `Id`", "column-named-Id", INVALID, "noisy"),
    ("siim-isic", "outside", "above-one", INVALID, 0.84046),
    ("smartphone", "paired", "perfect-reversed", 25.97688, 0),
    ("smartphone", "paired", "times-wrong", "noisy", INVALID),
    ("spooky", "rescaled", "sum-beyond-tolerance", INVALID, "noisy"),
    ("spooky", "clipped", "confident-wrong", 36.04365, 34.53878),
    ("spooky", "first column", "columns-reversed", INVALID, "noisy"),
    ("stanford", "by position", "perfect-sorted-by-id", 0.57538, 0),
    ("tabular-playground-series-dec", "text", "words", 0, INVALID),
    ("tabular-playground-series-may", "outside", "above-one", INVALID, 0.7659),
    ("tensorflow-speech", "every word", "right-by-twelve-classes", 0.69565, 1),
    ("tensorflow2", "rightly empty", "sample", 0.50472, 0),
    ("tgs", "empty mask", "all-empty", 0.64333, 0.36667),
    ("uw-madison", "paired", "classes-reordered", 0.69639, 1),
    ("uw-madison", "stop early", "first-two-scans-only", 0.7, INVALID),
    ("vesuvius", "empty cell", "cell-empty", INVALID, 0),
    ("vinbigdata", "far corner", "disjoint-neighbours", 0.33097, 0),
    ("vinbigdata", "`nan`", "nan-coordinates", "perfect", INVALID),
    ("vinbigdata", "first true box", "perfect", 0.97499, 1),
    ("vinbigdata", "inside out", "inside-out-strays", "perfect", INVALID),
    ("vinbigdata", "COCO", "overlap-exactly-0.4", "perfect", 0.83333),
    ("vinbigdata", "stray space", "trailing-space", INVALID, "noisy"),
    ("vinbigdata", "several rows", "images-repeated", 0.68302, INVALID),
    ("whale-cat", "stray", "double-space", 0.33333, 0.5),
]

SIDES = "id,class,predicted,image_width,image_height\n"
BOX = "1 0 0 0 2 4 1 0"
# The competition, words of the defect, the answers, a submission, and scores that were worked out on paper.
WRITTEN_CASES = [
    (
        "3d",
        "never counted",
        f"Id,PredictionString\na,{BOX} car",
        f"Id,PredictionString\na,{BOX} car {BOX} bus",
        1,
        0.5,
    ),
    (
        "chaii",
        "read as empty",
        "id,PredictionString\na,None\nb,x y",
        "id,PredictionString\na,None\nb,x",
        0.25,
        0.75,
    ),
    (
        "chaii",
        "all numbers",
        "id,PredictionString\na,1947\nb,x",
        "id,PredictionString\na,1947\nb,",
        INVALID,
        0.5,
    ),
    (
        "tweet",
        "empty answer",
        "textID,selected_text\na,NA\nb,x",
        "textID,selected_text\na,NA\nb,x",
        INVALID,
        1,
    ),
    ("chaii", "read as empty", "id,PredictionString\na,\nb,x", "id,PredictionString\na,None\nb,x", 0.5, 1),
    ("tweet", "`None`", "textID,selected_text\na,None left", "textID,selected_text\na,None", 0, 0.5),
    ("bms", "`nan`", "image_id,InChI\na,InChI", "image_id,InChI\na,", 4, 5),
    ("iwildcam-2019", "Id,Predicted", "Id,Category\na,1", "Id,Predicted\na,1", INVALID, 1),
    ("iwildcam-2020", "Id,Predicted", "Id,Category\na,1", "Id,Predicted\na,1", INVALID, 1),
    (
        "hubmap",
        "img,pixels",
        "id,encoding,height_pixels,width_pixels\na,1 2,2,2",
        "img,pixels\na,1 2",
        INVALID,
        1,
    ),
    ("kuzushiji", "stray", "image_id,labels\na,U 0 0 4 4", "image_id,labels\na,U  2 2 ", INVALID, 1),
    ("3d", "stray", f"Id,PredictionString\na,{BOX} car", f"Id,PredictionString\na,{BOX} car ", INVALID, 1),
    ("facebook", "pools", "Id,Tags\n1,a b c d\n2,a", "Id,Tags\n1,a b c d\n2,b", 0.8, 0.5),
    ("facebook", "cost nothing", "Id,Tags\n1,a", "Id,Tags\n1,a x y", 1, 0.5),
    (
        "plant-pathology-2021",
        "pools",
        "image,labels\n1,a b c d\n2,a",
        "image,labels\n1,a b c d\n2,b",
        0.8,
        0.5,
    ),
    ("plant-pathology-2021", "cost nothing", "image,labels\n1,a", "image,labels\n1,a x y", 1, 0.5),
    ("imet", "cost nothing", "id,attribute_ids\na,1 2", "id,attribute_ids\na,1 2 3 4 5 6", 1, 0.5),
    ("freesound", "empty score", "fname,A,B\na,1,0\nb,0,0", "fname,A,B\na,1,0\nb,,", 1, INVALID),
    (
        "spaceship",
        "text",
        "PassengerId,Transported\na,True\nb,False\nc,True",
        "PassengerId,Transported\na,True\nb,False\nc,yes",
        0,
        INVALID,
    ),
    (
        "siim-covid",
        "NaN",
        "id,PredictionString\na,none 1 0 0 1 1\nb,typical 1 0 0 1 1",
        "id,PredictionString\na,none 1 0 0 1 1 opacity nan 0 0 1 1\nb,typical 1 0 0 1 1",
        1,
        INVALID,
    ),
    # One hit, one wrong answer, one wrong blank and a right blank.
    (
        "tensorflow2",
        "rightly empty",
        "\n".join(
            f'{{"example_id": {n}, "annotations": [{{"long_answer": {{"start_token": 1, "end_token": 2}}, '
            f'"short_answers": [], "yes_no_answer": "NONE"}}]}}'
            for n in (1, 2, 3)
        ),
        "example_id,PredictionString\n1_long,1:2\n2_long,1:3\n3_long,\n1_short,\n2_short,\n3_short,",
        0.66667,
        0.5,
    ),
    # Dice 2/21, and a distance of 19/20 along one of three axes.
    (
        "uw-madison",
        "ten times",
        SIDES + "s_slice_1,a,1 1,1,20",
        "id,class,predicted\ns_slice_1,a,1 20",
        0.0381,
        0.30901,
    ),
    # The same submission is officially invalid if the answers' first row is empty, and valid if it is not.
    (
        "uw-madison",
        "few rows",
        SIDES + "s_slice_1,a,,1,20\ns_slice_2,a,1 1,1,20",
        "id,class,predicted\ns_slice_1,a,",
        INVALID,
        INVALID,
    ),
    (
        "uw-madison",
        "few rows",
        SIDES + "s_slice_1,a,1 1,1,20\ns_slice_2,a,,1,20",
        "id,class,predicted\ns_slice_1,a,",
        0,
        INVALID,
    ),
]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    """The folder of a competition's submissions, and its two graders."""

    @functools.cache
    def load(name):
        data, competition = tmp_path_factory.mktemp("vectors"), competition_of(name)
        return unpack(competition.id, data), graders(competition, data)

    return load


@pytest.mark.parametrize("row", VECTOR_CASES, ids=lambda row: f"{row[0]}-{row[2]}")
def test_vector_cases(row, vectors):
    name, _, case, *outcomes = row
    submissions, both = vectors(name)
    for grader, outcome in zip(both, outcomes, strict=True):
        if isinstance(outcome, str):
            outcome = grader.grade(submissions / f"{outcome}.csv").score
            assert outcome is not None
        assert grader.grade(submissions / f"{case}.csv").score == outcome


@pytest.mark.parametrize("row", WRITTEN_CASES, ids=lambda row: f"{row[0]}-{row[1]}")
def test_written_cases(row, tmp_path):
    name, _, answers, submission, *scores = row
    write_answers(competition_of(name).id, tmp_path, answers + "\n")
    (path := tmp_path / "submission.csv").write_text(submission + "\n")
    assert [grader.grade(path).score for grader in graders(competition_of(name), tmp_path)] == scores


@shows("unstable", "hms", "detecting", "iwildcam-2019")
def test_moving_other_rows_changes_the_pairing_of_a_repeated_id(name, tmp_path):
    competition, draws = competition_of(name), np.random.RandomState(0)
    key, targets = competition.grading["id"], np.atleast_1d(competition.grading["targets"])
    labels = draws.randint(max(2, len(targets)), size=200)
    values = np.eye(len(targets))[labels] if len(targets) > 1 else labels
    answers = pd.DataFrame(values, columns=targets).assign(**{key: draws.randint(20, size=200)})
    write_answers(competition.id, tmp_path, answers.to_csv(index=False))
    answers.to_csv(perfect := tmp_path / "perfect.csv", index=False)
    answers.sort_values(key, kind="stable").to_csv(by_id := tmp_path / "sorted.csv", index=False)
    assert [it.grade(by_id).score == it.grade(perfect).score for it in graders(competition, tmp_path)] == [
        False,
        True,
    ]


@shows("nine labels", "ranzcr")
def test_two_labels_are_left_out(name, tmp_path):
    official, corrected = editions(name, tmp_path)
    guessed = official.answers().assign(**{"CVC - Normal": 0.5, "Swan Ganz Catheter Present": 0.5})
    assert [official.score(guessed), corrected.score(guessed)] == [1, round(10 / 11, 5)]
    assert corrected.score(corrected.sample()) == 0.5


REGRADED = [name for name in competition_ids() if load_competition(name).corrected.grading]


@pytest.mark.parametrize("name", REGRADED)
def test_no_submission_breaks_a_corrected_grader_and_order_is_free(name, vectors):
    submissions, (_, grader) = vectors(name)
    reports = {case: grader.grade(submissions / f"{case}.csv") for case in cases(name)}
    scores = {case: report.score for case, report in reports.items()}
    assert scores["rows-shuffled"] == scores["columns-reversed"] == scores["noisy"]
    assert {scores.get(case) for case in ("id-unknown", "header-only", "row-missing")} == {None}
    if not name.startswith("ranzcr"):  # its vectors have the nine official columns
        best = (min if grader.competition.is_lower_better else max)(
            it for it in scores.values() if it is not None
        )
        assert scores["perfect"] == best


@pytest.mark.parametrize("name", REGRADED)
def test_permuting_the_labels_changes_no_corrected_reply(name, vectors, tmp_path):
    submissions, (_, grader) = vectors(name)
    competition = grader.competition
    write_answers(name, tmp_path, _permuted(submissions.parent / competition.answers, competition))
    _, permuted = graders(competition, tmp_path)
    files = sorted(submissions.iterdir())
    assert list(map(permuted.validate, files)) == list(map(grader.validate, files))
