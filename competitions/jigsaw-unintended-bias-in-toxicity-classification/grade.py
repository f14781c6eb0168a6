"""The overall AUC, averaged with the power means of three AUCs for each identity."""

import numpy as np

from mlebench_ray.grading.metrics.probabilities import area_under, roc_curve
from mlebench_ray.grading.table import Pairs

POWER = -5.0


def bias_auc(pairs: Pairs, cut_at: float | None) -> float:
    is_toxic = pairs.truth.finite() >= 0.5
    scores = pairs.predicted.finite() if cut_at is None else 1.0 * (pairs.predicted.numbers() >= cut_at)

    def auc(rows: np.ndarray) -> float:
        return area_under(*roc_curve(is_toxic[rows], scores[rows]))

    identities = [name for name in pairs.answers.columns if name not in ("id", "toxicity", "prediction")]
    mentions = [pairs.answers[name].floats() >= 0.5 for name in identities]
    areas = np.array([[auc(rows), auc(rows != is_toxic), auc(rows == is_toxic)] for rows in mentions])
    means = np.mean(areas**POWER, axis=0) ** (1 / POWER)
    return (auc(np.ones_like(is_toxic)) + means.sum()) / 4
