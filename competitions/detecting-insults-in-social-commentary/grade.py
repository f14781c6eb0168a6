"""Corrected: rows that share a comment are paired in the order of the two files."""

from mlebench_ray.grading.corrections import pair_by
from mlebench_ray.grading.table import Table


def id_in_turn(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    return pair_by(answers, submission, key)
