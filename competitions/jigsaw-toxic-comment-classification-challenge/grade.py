"""Comments whose answers are -1 are not scored."""

from mlebench_ray.grading.alignment import by_id, find, id_fault, require_row_count, sort
from mlebench_ray.grading.table import Table


def scored_ids_sorted(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """A repeated id passes if another is lost, and shifts the rows between the two."""
    require_row_count(answers, submission)
    is_scored = sum(answers[name].finite() for name in answers.columns if name != key) >= 0
    if answers[key].cells.equals(submission[key].cells):
        return answers.take(is_scored), submission.take(is_scored)
    in_order = sort(submission, key)
    rows = find(in_order[key], answers[key])
    if rows.min() < 0 or is_scored[rows].sum() != is_scored.sum():
        raise id_fault(answers[key], submission[key])
    return sort(answers.take(is_scored), key), in_order.take(is_scored[rows])


def every_id_once(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """Corrected: unscored rows are checked like the others, so that no reply tells them apart."""
    answers, submission = by_id(answers, submission, key)
    labels = [name for name in answers.columns if name != key]
    for name in labels:
        submission[name].finite()
    is_scored = sum(answers[name].finite() for name in labels) >= 0
    return answers.take(is_scored), submission.take(is_scored)
