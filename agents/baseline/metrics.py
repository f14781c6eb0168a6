"""Which metric the description names, and the loss that the search lowers in its place."""

import re

import numpy as np
from scipy.stats import rankdata

METRIC_NAMES = {
    "auc": r"\bauc\b|\broc\b|receiver operating",
    "log loss": r"log(arithmic)?[ _-]?loss|cross[ -]entropy",
    "accuracy": r"accuracy|\bf[ -]?1\b|\bf[ -]score",
    "kappa": r"weighted kappa",
    "rmsle": r"rmsle|squared?[ -]log(arithmic)?[ -]error",
    "rmse": r"rmse\b|\bmse\b|mean[ -]squared?[ -]error|pearson|spearman|\br2\b",
    "mae": r"\bmae\b|mean[ -]absolute[ -]error",
}
PROBABILITY_METRICS = ("auc", "log loss")
REGRESSION_METRICS = ("kappa", "rmsle", "rmse", "mae")
SMALLEST_PROBABILITY = 1e-12


def metric_named_in(description: str) -> str | None:
    """The first metric named after the heading on evaluation, or anywhere if there is no such heading."""
    heading = re.search(r"^#+ *(evaluation|metric)", description, re.IGNORECASE | re.MULTILINE)
    text = description[heading.start() :] if heading else description
    found = {
        match.start(): metric
        for metric, pattern in METRIC_NAMES.items()
        if (match := re.search(pattern, text, re.IGNORECASE))
    }
    return found[min(found)] if found else None


def log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    chosen = probabilities[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(chosen, SMALLEST_PROBABILITY)).mean())


def loss_name(metric: str | None, class_count: int) -> str:
    """Accuracy is steered by log loss, which is far less noisy on few rows."""
    if class_count:
        return "1 - AUC" if metric == "auc" and class_count == 2 else "log loss"
    return "MAE" if metric == "mae" else "RMSE"


def loss(name: str, truth: np.ndarray, predicted: np.ndarray) -> float:
    """Of one target. `predicted` has a column per class, or a single one for a number."""
    if name == "1 - AUC":
        # By ranks, because blending asks hundreds of times and scikit-learn checks its input each time.
        positives, negatives = np.sum(truth == 1), np.sum(truth == 0)
        return float(1 - (rankdata(predicted[:, 1])[truth == 1].mean() - (positives + 1) / 2) / negatives)
    if name == "log loss":
        return log_loss(truth, predicted)
    errors = truth - predicted[:, 0]
    return float(np.abs(errors).mean() if name == "MAE" else np.sqrt(np.square(errors).mean()))
