"""Corrected: guesses are numbers between any white space."""

from mlebench_ray.grading.corrections import as_words
from mlebench_ray.grading.metrics.text import map_at_k
from mlebench_ray.grading.table import Pairs


def map_of_hotels(pairs: Pairs, k: int) -> float:
    return map_at_k(as_words(pairs, are_numbers=True), k)
