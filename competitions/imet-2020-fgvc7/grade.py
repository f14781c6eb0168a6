"""Corrected: micro F1 in which every wrong attribute counts."""

from mlebench_ray.grading.corrections import as_words
from mlebench_ray.grading.metrics.text import micro_f1
from mlebench_ray.grading.table import Pairs


def f1_of_attributes(pairs: Pairs) -> float:
    return micro_f1(as_words(pairs, are_numbers=True), unknown_tags="wrong")
