"""The mean over coupling types of the logarithm of the mean absolute error."""

import numpy as np

from mlebench_ray.grading.table import InvalidSubmission, Pairs, codes


def log_mae(pairs: Pairs, floor: float) -> float:
    (types,) = codes(pairs.answers["type"].cells)
    errors = np.bincount(types, np.abs(pairs.truth.finite() - pairs.predicted.finite())) / np.bincount(types)
    if max(errors.min(), floor) == 0:
        raise InvalidSubmission("The score is not finite: the logarithm of an error of 0 is minus infinity.")
    return np.log(np.maximum(errors, floor)).mean()
