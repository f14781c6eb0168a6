"""A competition's leaderboard as a histogram, on an axis from 0 to 1 on which better is further right."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlebench_ray.analysis.load.entry import measure
from mlebench_ray.analysis.load.loading import Results
from mlebench_ray.analysis.plots.medal_grid import MARKS

BINS = 48
MIN_BAR_HEIGHT = 0.03
# Leaderboards have long tails of broken entries, which would squeeze every medal into one bar.
FENCE_IQRS = 1.5
WORST_SHARE = 0.1
ZONES = {"gold": "gold_medal", "silver": "silver_medal", "bronze": "bronze_medal", "median": "above_median"}


class Dot(NamedTuple):
    """A valid attempt. One that is `beyond` the axis stands at its end."""

    entry: int
    row: int  # of the entry's `attempts`
    x: float
    beyond: bool
    lane: float  # from -1 to 1, which keeps equal scores apart


class Bar(NamedTuple):
    x: float
    height: float  # the tallest is 1
    colour: str


@dataclass(frozen=True)
class Distribution:
    competition_id: str
    has_loophole: bool
    caption: str
    ends: tuple[str, str]  # the scores at 0 and at 1
    bars: list[Bar]
    thresholds: list[tuple[float, str]]  # place and colour
    dots: list[Dot]


def distributions(results: Results) -> list[Distribution]:
    attempts: dict[str, list[tuple[int, int, float, int]]] = {name: [] for name in results.competitions}
    for number, entry in enumerate(results.entries):
        rows = entry.attempts
        columns = zip(rows["competition_id"], measure(rows, "score"), rows["seed"], strict=True)
        for row, (name, score, seed) in enumerate(columns):
            if np.isfinite(score):
                attempts[name].append((number, row, score, seed))
    return [_distribution(results, name, valid) for name, valid in attempts.items()]


def _distribution(results: Results, name: str, attempts: list[tuple[int, int, float, int]]) -> Distribution:
    record = results.competitions[name]
    sign = -1 if record.is_lower_better else 1
    teams = sign * np.array(results.leaderboard(name) or [], float)
    teams = teams[np.isfinite(teams)]
    thresholds = {zone: sign * getattr(record.thresholds, zone) for zone in ZONES}
    worst, best = _axis(teams, list(thresholds.values()), [sign * attempt[2] for attempt in attempts])

    def place(value: float) -> float:
        return (value - worst) / (best - worst)

    counts, edges = np.histogram(teams, BINS, (worst, best))
    bars = [
        Bar(
            place(left),
            max(count / counts.max(), MIN_BAR_HEIGHT),
            _zone_colour(teams[(teams >= left) & (teams <= right)], thresholds),
        )
        for count, left, right in zip(counts, edges, edges[1:], strict=False)
        if count
    ]
    dots = [
        Dot(entry, row, float(np.clip(x, 0, 1)), not 0 <= x <= 1, (0, 1, -1, 0.5, -0.5)[seed % 5])
        for entry, row, score, seed in attempts
        for x in [place(sign * score)]
    ]
    who = "human teams" if record.leaderboard == "human" else "models, not human"
    hidden = f" ({off:,} off the axis)" if (off := len(teams) - counts.sum()) else ""
    return Distribution(
        competition_id=name,
        has_loophole=any(name in entry.loopholes for entry in results.entries),
        caption=f"{len(teams):,} {who}{hidden}" if len(teams) else f"no leaderboard; thresholds of {who}",
        ends=(f"{sign * worst + 0:.4g}", f"{sign * best + 0:.4g}"),
        bars=bars,
        thresholds=[(place(value), MARKS[ZONES[zone]].colour) for zone, value in thresholds.items()],
        dots=dots,
    )


def _axis(teams: np.ndarray, thresholds: list[float], scores: list[float]) -> tuple[float, float]:
    """Most teams, every threshold, and the scores that lie near those."""
    shown = list(thresholds)
    if len(teams):
        tail, lower, upper = np.quantile(teams, [WORST_SHARE, 0.25, 0.75])
        shown += [max(tail, lower - FENCE_IQRS * (upper - lower)), teams.max()]
    low, high = min(shown), max(shown)
    reach = (0.5 if len(teams) else 2) * (high - low) or np.inf
    shown += [score for score in scores if low - reach <= score <= high + reach]
    low, high = min(shown), max(shown)
    # Too narrow a span could not be cut into bins.
    return float(min(low, high - 1e-9 * max(abs(high), 1))), float(high)


def _zone_colour(teams: np.ndarray, thresholds: dict[str, float]) -> str:
    middle = np.median(teams)
    zone = next((zone for zone, value in thresholds.items() if middle >= value), None)
    return MARKS[ZONES[zone] if zone else "valid_submission"].colour
