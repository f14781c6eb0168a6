"""Kendall's tau, pooled over all notebooks."""

import numpy as np

from mlebench_ray.grading.table import Pairs
from mlebench_ray.grading.tokens import Keys, Tokens


def kendall_tau(pairs: Pairs) -> float:
    true, given = (Tokens.split(column, column.printed()) for column in (pairs.truth, pairs.predicted))
    if not np.array_equal(true.rows, given.rows):
        pairs.predicted.reject("lists too few or too many cells for a notebook; list each cell once")
    keys = Keys.of(true, given)
    true_order, given_order = np.argsort(keys.true), np.argsort(keys.given)
    if not np.array_equal(keys.true[true_order], keys.given[given_order]):
        pairs.predicted.reject("has an unknown or repeated cell id; list each of a notebook's cells once")
    places = true.places()
    ranks = np.empty_like(places)
    ranks[given_order] = places[true_order]
    # The sum of the places is the number of pairs.
    return float(1 - 2 * _inversions(ranks, np.arange(len(places)) - places) / places.sum())


def _inversions(ranks: np.ndarray, row_starts: np.ndarray) -> int:
    """Pairs out of order in rows that each hold 0..n-1, counted by a radix sort from the highest bit."""
    total = 0
    for bit in reversed(range(int(ranks.max()).bit_length())):
        starts = row_starts + (ranks >> (bit + 1) << (bit + 1))
        is_high = (ranks >> bit) & 1
        highs_before = np.cumsum(is_high) - is_high
        highs_before -= highs_before[starts]
        total += highs_before[is_high == 0].sum()
        places = np.where(is_high, starts + (1 << bit) + highs_before, np.arange(len(ranks)) - highs_before)
        ranks[places] = ranks.copy()
    return total
