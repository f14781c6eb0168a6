"""The difference between two competitions × seeds arrays, paired by competition.

Seed i of one side has nothing in common with seed i of the other, so seeds are not paired. The intervals
are Student's: a verdict rests on them, and with few seeds they keep their coverage better than a bootstrap.
"""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from mlebench_ray.analysis.stats.estimators import Z_95, Interval

POWER = 0.8


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Second minus first, for each competition."""
    return (second.mean(axis=1) - first.mean(axis=1)).round(12)


def difference_over_seeds(first: np.ndarray, second: np.ndarray) -> Interval:
    """95%, for reruns of the same competitions, with Welch and Satterthwaite's degrees of freedom."""
    if min(first.shape[1], second.shape[1]) < 2:
        return Interval()
    parts = [(_seed_variances(side) / side.shape[1], side.shape[1] - 1) for side in (first, second)]
    variance = sum(part.sum() for part, _ in parts)
    if variance:
        freedom = variance**2 / sum((part**2).sum() / each for part, each in parts)
    else:
        # A few seeds may agree by luck, so take the spread of dealing them to the two sides at random.
        pooled = _seed_variances(np.hstack([first, second])).sum()
        variance, freedom = pooled * (1 / first.shape[1] + 1 / second.shape[1]), math.inf
    return _student(difference(first, second).mean(), variance, freedom)


def difference_over_competitions(first: np.ndarray, second: np.ndarray) -> Interval:
    """95%, for other competitions of the same kind."""
    each = difference(first, second)
    if len(each) < 2:
        return Interval()
    # A few competitions may agree by luck, so then take the spread of flipping their signs at random.
    variance = each.var(ddof=1).round(24) or (each**2).mean()
    return _student(each.mean(), variance / len(each), len(each) - 1)


def seeds_to_settle(first: np.ndarray, second: np.ndarray) -> int | None:
    """Seeds a side with which, four times in five, the interval over seeds would exclude zero.

    It takes the observed difference for the true one. None if that is zero, or the spread is unknown.
    """
    observed = round(float(difference(first, second).mean()), 12)
    if min(first.shape[1], second.shape[1]) < 2 or not observed or math.isnan(observed):
        return None
    variance = _seed_variances(first).sum() + _seed_variances(second).sum()
    return max(2, math.ceil(variance * ((Z_95 + ndtri(POWER)) / observed) ** 2))


def _seed_variances(values: np.ndarray) -> np.ndarray:
    """What each competition adds to the variance of one seed's mean."""
    return values.var(axis=1, ddof=1).round(24) / len(values) ** 2


def _student(mean: float, variance: float, freedom: float) -> Interval:
    margin = stdtrit(freedom, 0.975) * math.sqrt(variance)
    return Interval(*np.clip([mean - margin, mean + margin], -1, 1).round(12).tolist())
