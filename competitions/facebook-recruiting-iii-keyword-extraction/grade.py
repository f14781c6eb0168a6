"""Corrected: the mean of each row's F1, which is what Kaggle calls the mean F-score."""

from mlebench_ray.grading.corrections import mean_f1
from mlebench_ray.grading.table import Pairs


def f1_of_each_row(pairs: Pairs) -> float:
    return mean_f1(pairs)
