"""The area under the ROC curve, with the part below a true positive rate of 0.4 counted twice."""

import numpy as np

from mlebench_ray.grading.metrics.probabilities import area_under, roc_curve
from mlebench_ray.grading.table import Pairs

KNEE = 0.4


def weighted_auc(pairs: Pairs) -> float:
    false, true = roc_curve(pairs.truth.finite() == 1, pairs.predicted.finite())
    after = np.searchsorted(true, KNEE)
    crossing = np.interp(KNEE, true[after - 1 : after + 1], false[after - 1 : after + 1])
    false, true = np.insert(false, after, crossing), np.insert(true, after, KNEE)
    return (area_under(false, true) + area_under(false, np.minimum(true, KNEE))) / (1 + KNEE)
