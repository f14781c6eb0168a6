"""Matching predicted boxes with true ones, for all images at once."""

from collections.abc import Callable

import numpy as np

from mlebench_ray.grading.tokens import spans

_PREDICTIONS_AT_A_TIME = 20_000

Overlap = Callable[[np.ndarray, np.ndarray], np.ndarray]


def candidates(
    given_keys: np.ndarray, true_keys: np.ndarray, overlap: Overlap, above: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Prediction, true box and overlap of each pair with one key (image and class) that overlaps enough."""
    order = np.argsort(true_keys, kind="stable")
    first = np.searchsorted(true_keys[order], given_keys)
    counts = np.searchsorted(true_keys[order], given_keys, side="right") - first
    found = []
    for batch in np.array_split(np.arange(len(given_keys)), len(given_keys) // _PREDICTIONS_AT_A_TIME + 1):
        given, true = np.repeat(batch, counts[batch]), order[spans(first[batch], counts[batch])]
        values = overlap(given, true)
        found.append((given[values > above], true[values > above], values[values > above]))
    given, true, values = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return given, true, values


def match_greedily(given: np.ndarray, true: np.ndarray) -> tuple[list[int], list[int]]:
    """The predictions and true boxes that are matched, taking each pair in turn if both are still free."""
    used: set[int] = set()
    taken: set[int] = set()
    for prediction, box in zip(given.tolist(), true.tolist(), strict=True):
        if prediction not in used and box not in taken:
            used.add(prediction)
            taken.add(box)
    return list(used), list(taken)
