"""Only the customers who bought something are scored."""

import numpy as np

from mlebench_ray.grading.alignment import find, sort
from mlebench_ray.grading.corrections import as_words
from mlebench_ray.grading.metrics.text import map_at_k
from mlebench_ray.grading.table import Pairs, Table


def scored_ids_sorted(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """A repeated customer shifts every later row by one."""
    if answers[key].cells.equals(submission[key].cells):
        return answers, submission
    rows = find(submission[key], answers[key])
    counts = np.bincount(rows[rows >= 0], minlength=len(answers))
    if counts.min() == 0:
        submission[key].reject("has missing ids; give a row for every customer of the sample submission")
    submission = submission.take(rows >= 0)
    if counts.max() == 1:
        return answers.take(rows[rows >= 0]), submission
    return sort(answers, key), sort(submission, key).take(np.arange(len(answers)))


def scored_ids_once(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """Corrected: no customer may be repeated, scored or not."""
    if len(submission[key].cells.unique()) < len(submission):
        submission[key].reject("has repeated ids; give each customer once")
    return scored_ids_sorted(answers, submission, key)


def map_of_articles(pairs: Pairs, k: int) -> float:
    """Corrected: an article is the same with or without its leading zero."""
    return map_at_k(as_words(pairs, are_numbers=True), k)
