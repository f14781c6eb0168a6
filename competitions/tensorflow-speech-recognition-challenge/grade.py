"""Corrected: accuracy on the twelve labels of the description."""

import numpy as np

from mlebench_ray.grading.table import Column, Pairs

COMMANDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
LABELS = {word: word for word in (*COMMANDS, "silence")} | {"_background_noise_": "silence"}


def accuracy_of_twelve(pairs: Pairs) -> float:
    return np.mean(_labels(pairs.truth) == _labels(pairs.predicted))


def _labels(column: Column) -> np.ndarray:
    return np.array([LABELS.get(word, "unknown") for word in column.filled().texts().to_pylist()])
