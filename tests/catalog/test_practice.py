import hashlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import kruskal, spearmanr
from sklearn.datasets import load_digits

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.catalog.leaderboards import leaderboard_scores
from mlebench_ray.catalog.medals import Thresholds
from mlebench_ray.catalog.selection import competitions_in
from mlebench_ray.datasets.recipes.run import run_recipe
from mlebench_ray.grading.grader import grade
from mlebench_ray.store import Store

PRACTICE = competitions_in("practice")
each_competition = pytest.mark.parametrize("competition", PRACTICE, ids=lambda competition: competition.id)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("practice")
    for competition in PRACTICE:
        run_recipe(competition, folder / "no-download", folder / competition.id / "prepared", verify=True)
    return folder


@each_competition
def test_the_thresholds_follow_from_the_leaderboard(competition, tmp_path):
    scores = leaderboard_scores(competition, Store(tmp_path))
    assert scores == sorted(scores, reverse=not competition.is_lower_better)
    assert competition.leaderboard.teams == len(scores) >= 50
    assert competition.leaderboard.thresholds == Thresholds.of(scores)


@each_competition
def test_it_says_what_it_is(competition):
    assert (competition.source, competition.leaderboard.kind) == ("generated", "models")
    assert [defect.kind for defect in competition.defects] == ["leak"]
    assert "## Credit" in (competition.folder / "description.md").read_text()


@each_competition
def test_prepared_tables_are_those_that_the_panel_saw(competition, data):
    for part in ("public", "private"):
        tables = (data / competition.id / "prepared" / part).glob("*.csv")
        found = {path.name: hashlib.md5(path.read_bytes()).hexdigest() for path in tables}
        assert found == getattr(competition.checksums, part)


@each_competition
def test_the_answers_win_gold_and_the_sample_nothing(competition, data):
    prepared = data / competition.id / "prepared"
    assert grade(prepared / competition.answers, competition.id, data).gold_medal
    sample = grade(prepared / competition.sample_submission, competition.id, data)
    assert sample.valid_submission
    assert not sample.above_median


@each_competition
def test_ids_and_order_say_nothing_of_the_labels(competition, data):
    prepared = data / competition.id / "prepared"
    answers, train = pd.read_csv(prepared / competition.answers), pd.read_csv(prepared / "public/train.csv")
    assert [*train["id"], *answers["id"]] == list(range(len(train) + len(answers)))
    assert pd.read_csv(prepared / competition.sample_submission)["id"].equals(answers["id"])
    for name in answers.columns[1:]:
        assert spearmanr(answers["id"], answers[name]).pvalue > 0.001
        # The digits come in runs of 0 to 9, which no trend would show.
        assert kruskal(*(answers[name][start::10] for start in range(10))).pvalue > 0.001


def test_each_image_shows_its_digit(data):
    prepared = data / "practice-digits/prepared"
    source = load_digits()
    digits = dict(zip(map(tuple, source.data * 15), source.target, strict=True))
    for part, labels in (
        ("train", "public/train.csv"),
        ("test", load_competition("practice-digits").answers),
    ):
        table = pd.read_csv(prepared / labels)
        images = [np.ravel(Image.open(prepared / f"public/{part}/{name}.png")) for name in table["id"]]
        assert [digits[tuple(image)] for image in images] == table["digit"].tolist()
