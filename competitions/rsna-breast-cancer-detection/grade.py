"""F1 with probabilities in place of counts."""

from typing import Literal

import numpy as np

from mlebench_ray.grading.table import Pairs


def probabilistic_f1(pairs: Pairs, empty: Literal["invalid", "zero"]) -> float:
    has_cancer = pairs.truth.finite() == 1
    if not has_cancer.any():
        pairs.truth.reject("has no positive case")
    given = (pairs.predicted.filled() if empty == "invalid" else pairs.predicted).numbers()
    if (given < 0).all():
        pairs.predicted.reject("is negative in every row; give probabilities")
    given = np.clip(given, 0, 1)
    return 0.0 if np.isnan(given).any() else 2 * given[has_cancer].sum() / (given.sum() + has_cancer.sum())
