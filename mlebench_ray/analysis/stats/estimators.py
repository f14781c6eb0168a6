"""The statistics, as functions of arrays. `values` is competitions × seeds, perhaps with further axes."""

import functools
import math
from typing import NamedTuple

import numpy as np

Z_95 = 1.959964
BOOTSTRAP_SEED = 0
DRAWS = 10_000
FEW_COMPETITIONS = 20  # with fewer, the bootstrap covers the truth clearly less often than it says
MIN_DRAWS = 1_000
MAX_WEIGHTS = 4_000_000  # draws × values held at once


class Estimate(NamedTuple):
    """NaN is undefined."""

    mean: float = math.nan
    sem: float = math.nan


class Interval(NamedTuple):
    low: float = math.nan
    high: float = math.nan


def mean_and_sem(samples: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the last axis, over the samples that are `present`. One sample has no SEM."""
    count = present.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        mean = np.where(present, samples, 0).sum(axis=-1) / count
        squares = np.where(present, samples - mean[..., None], 0) ** 2
        return mean, np.where(count > 1, np.sqrt(squares.sum(axis=-1) / (count - 1) / count), np.nan)


def across_seeds(values: np.ndarray) -> Estimate:
    """The benchmark's figure: the mean over competitions for each seed, then mean and SEM over seeds."""
    if not values.size:
        return Estimate()
    by_seed = values.mean(axis=0)
    sem = by_seed.std(ddof=1) / math.sqrt(len(by_seed)) if len(by_seed) > 1 else math.nan
    return Estimate(float(by_seed.mean()), float(sem))


def pass_at_every_k(attempts: int, medals: np.ndarray) -> np.ndarray:
    """1 − C(n−c, k) / C(n, k) for each count c in `medals` (rows) and k = 1..n (columns)."""
    left = attempts - np.arange(attempts)
    return 1 - np.cumprod(np.clip(left - medals[:, None], 0, None) / left, axis=1)


def pass_at_k_curve(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """pass@1..n with the ends of its 95% band, which is undefined at k = n.

    The band is a jackknife over seeds. A bootstrap would repeat attempts and so understate pass@k.
    """
    competitions, seeds = values.shape
    if not values.size:
        return np.empty(0), np.empty(0), np.empty(0)
    medals = values.sum(axis=1)
    estimate = pass_at_every_k(seeds, medals).mean(axis=0)
    # Leaving one attempt out removes either a medal or a miss.
    step = pass_at_every_k(seeds - 1, medals) - pass_at_every_k(seeds - 1, np.maximum(medals - 1, 0))
    variance = (seeds - 1) / seeds**2 * (medals * (seeds - medals))[:, None] * step**2
    margin = np.append(Z_95 * np.sqrt(variance.sum(axis=0)) / competitions, np.nan)
    return estimate, np.clip(estimate - margin, 0, 1), np.clip(estimate + margin, 0, 1)


def redrawn_seeds(values: np.ndarray, draws: int = DRAWS) -> np.ndarray:
    """The overall mean in each bootstrap draw, with seeds redrawn within every competition."""
    weights = _weights(values.shape[1], draws)
    random = np.random.default_rng([BOOTSTRAP_SEED, 0])
    total = np.zeros((len(weights), *values.shape[2:]))
    for seeds in values:
        if (seeds == seeds[0]).all():
            total += seeds[0]
        else:
            # One table of weights serves all competitions; its own order makes each independent.
            total += (weights @ seeds)[random.permutation(len(weights))]
    return total / len(values)


def over_seeds(values: np.ndarray) -> Interval:
    """How far the mean would move if the same competitions were run again."""
    return central_95(redrawn_seeds(values)) if values.shape[1] > 1 and values.size else Interval()


def over_competitions(means: np.ndarray) -> Interval:
    """How far the mean would move on other competitions of the same kind."""
    return central_95(_weights(len(means), DRAWS) @ means) if len(means) > 1 else Interval()


def band_over_seeds(values: np.ndarray, draws: int) -> np.ndarray:
    """The low and the high end of `over_seeds` at each point of a curve, which is the last axis."""
    if values.shape[1] < 2:
        return np.full((2, values.shape[2]), np.nan)
    return np.quantile(redrawn_seeds(values, draws), [0.025, 0.975], axis=0).round(12)


def central_95(draws: np.ndarray) -> Interval:
    return Interval(*np.quantile(draws, [0.025, 0.975]).round(12).tolist())


@functools.lru_cache(maxsize=4)
def _weights(count: int, draws: int) -> np.ndarray:
    """Each row picks count − 1 of `count` values. Picking `count` would understate the variance."""
    draws = min(draws, max(MIN_DRAWS, MAX_WEIGHTS // count))
    random = np.random.default_rng(BOOTSTRAP_SEED)
    return random.multinomial(count - 1, np.full(count, 1 / count), size=draws) / (count - 1)
