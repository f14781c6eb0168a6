"""Only the leading positions of each molecule are scored."""

from mlebench_ray.grading.alignment import by_id, by_sorting
from mlebench_ray.grading.table import Table


def kept_by_position(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """The ids must match, yet the scored rows are picked by their place in the answers' file."""
    by_id(answers, submission, key)
    is_kept = answers["keep"].finite() == 1
    return by_sorting(answers.take(is_kept), submission.take(is_kept), key)
