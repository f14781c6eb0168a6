"""The metrics that a declaration can name. Each takes the aligned pairs, then its options."""

from collections.abc import Callable

from mlebench_ray.grading.metrics import labels, probabilities, regression

METRICS: dict[str, Callable[..., float]] = {
    "accuracy": labels.accuracy,
    "macro_f1": labels.macro_f1,
    "matthews": labels.matthews,
    "quadratic_kappa": labels.quadratic_kappa,
    "auc": probabilities.auc,
    "log_loss": probabilities.log_loss,
    "mae": regression.mae,
    "pearson": regression.pearson,
    "rmse": regression.rmse,
    "rmsle": regression.rmsle,
    "spearman": regression.spearman,
}
