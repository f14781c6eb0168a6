"""Kaggle's medal rules, and a score's place on a leaderboard."""

import statistics
from collections.abc import Sequence
from typing import Literal

from mlebench_ray.documents import Declaration

Medal = Literal["gold", "silver", "bronze"]


class Thresholds(Declaration):
    gold: float
    silver: float
    bronze: float
    median: float

    @classmethod
    def of(cls, ranked_scores: Sequence[float]) -> "Thresholds":
        """The thresholds of a leaderboard, best score first."""
        gold, silver, bronze = (ranked_scores[place - 1] for place in medal_places(len(ranked_scores)))
        return cls(gold=gold, silver=silver, bronze=bronze, median=statistics.median(ranked_scores))

    def medal(self, score: float, is_lower_better: bool) -> Medal | None:
        """The best medal whose threshold `score` reaches."""
        medals: dict[Medal, float] = {"gold": self.gold, "silver": self.silver, "bronze": self.bronze}
        for medal, threshold in medals.items():
            if score <= threshold if is_lower_better else score >= threshold:
                return medal
        return None

    def beats_median(self, score: float, is_lower_better: bool) -> bool:
        return score < self.median if is_lower_better else score > self.median


def medal_places(teams: int) -> tuple[int, int, int]:
    """The last places that win gold, silver and bronze; 1 is the best."""
    if teams < 100:
        return max(1, teams // 10), max(1, teams // 5), max(1, 2 * teams // 5)
    if teams < 250:
        return 10, teams // 5, 2 * teams // 5
    if teams < 1000:
        return 10 + teams // 500, 50, 100
    return 10 + teams // 500, teams // 20, teams // 10


def rank(score: float, scores: Sequence[float], is_lower_better: bool) -> float:
    """The place of `score` once it joins the leaderboard, with ties averaged."""
    better = sum(other < score if is_lower_better else other > score for other in scores)
    return 1 + better + sum(other == score for other in scores) / 2


def percentile(score: float, scores: Sequence[float], is_lower_better: bool) -> float:
    """The share of teams that `score` beats, a tie counting half."""
    return (len(scores) + 1 - rank(score, scores, is_lower_better)) / len(scores)
