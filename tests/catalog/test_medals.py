import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import percentileofscore, rankdata

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.catalog.leaderboards import leaderboard_scores
from mlebench_ray.catalog.medals import Thresholds, medal_places, percentile, rank
from mlebench_ray.store import Store


@pytest.mark.parametrize(
    ("teams", "places"),
    [
        (1, (1, 1, 1)),
        (4, (1, 1, 1)),
        (5, (1, 1, 2)),
        (9, (1, 1, 3)),
        (10, (1, 2, 4)),
        (19, (1, 3, 7)),
        (20, (2, 4, 8)),
        (99, (9, 19, 39)),
        (100, (10, 20, 40)),
        (249, (10, 49, 99)),
        (250, (10, 50, 100)),
        (499, (10, 50, 100)),
        (500, (11, 50, 100)),
        (999, (11, 50, 100)),
        (1000, (12, 50, 100)),
        (1009, (12, 50, 100)),
        (1010, (12, 50, 101)),
        (1020, (12, 51, 102)),
        (1499, (12, 74, 149)),
        (1500, (13, 75, 150)),
    ],
)
def test_places_at_each_boundary(teams, places):
    assert medal_places(teams) == places
    thresholds = Thresholds.of(range(1, teams + 1))
    assert thresholds == Thresholds(
        gold=places[0], silver=places[1], bronze=places[2], median=(teams + 1) / 2
    )


@pytest.mark.parametrize("is_lower_better", [True, False])
def test_reaching_a_threshold_wins_and_the_median_must_be_beaten(is_lower_better):
    sign = 1 if is_lower_better else -1
    thresholds = Thresholds(gold=sign, silver=2 * sign, bronze=3 * sign, median=4 * sign)
    scores = [0, 1, 1.00001, 2, 2.00001, 3, 3.00001, math.nan]
    medals = [thresholds.medal(sign * score, is_lower_better) for score in scores]
    assert medals == ["gold", "gold", "silver", "silver", "bronze", "bronze", None, None]
    assert thresholds.beats_median(3.99999 * sign, is_lower_better)
    assert not thresholds.beats_median(4 * sign, is_lower_better)


def test_equal_thresholds_give_the_best_medal():
    assert Thresholds(gold=1, silver=1, bronze=1, median=1).medal(1, is_lower_better=False) == "gold"


@given(st.integers(0, 9), st.lists(st.integers(0, 9), min_size=1), st.booleans())
def test_rank_and_percentile_agree_with_scipy(score, scores, is_lower_better):
    sign = -1 if is_lower_better else 1
    merits = [sign * each for each in (score, *scores)]
    assert rank(score, scores, is_lower_better) == rankdata([-merit for merit in merits])[0]
    expected = percentileofscore(merits[1:], merits[0], kind="mean") / 100
    assert percentile(score, scores, is_lower_better) == pytest.approx(expected)


def test_real_leaderboards_give_the_published_and_the_declared_thresholds(shared, tmp_path):
    published = json.loads((shared / "real/thresholds.json").read_text())
    assert len(published) == 82
    for name, figures in published.items():
        competition = load_competition(name)
        (tmp_path / name).mkdir()
        (tmp_path / name / "assets").symlink_to(shared / "assets/mlebench/competitions" / name)
        scores = leaderboard_scores(competition, Store(tmp_path))
        expected = Thresholds(**{key: figures[key] for key in Thresholds.model_fields})
        assert Thresholds.of(scores).model_dump() == pytest.approx(expected.model_dump(), rel=1e-12), name
        assert competition.leaderboard.thresholds == expected, name
        assert len(scores) == figures["teams"] == competition.leaderboard.teams, name
        assert (scores[0] < scores[-1]) == figures["lower_is_better"] == competition.is_lower_better, name
