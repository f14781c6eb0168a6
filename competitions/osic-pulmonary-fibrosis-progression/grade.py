"""The Laplace log likelihood of each patient's last three measurements."""

import numpy as np

from mlebench_ray.grading.alignment import find
from mlebench_ray.grading.table import Pairs, Table, codes
from mlebench_ray.grading.tokens import places_in_groups

SCORED_VISITS = 3
LEAST_SIGMA = 70
LARGEST_ERROR = 1000
WEEKS = range(-12, 134)  # those of Kaggle's sample submission


def submitted_visits(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """A scored visit that is not submitted is left out of the score."""
    rows = find(submission[key], answers[key])
    if rows.min() < 0:
        submission[key].reject("has unknown or empty ids; use the ids of the sample submission")
    for column in (submission["FVC"], submission["Confidence"]):
        (column.filled() if column.kind == "boolean" else column).numbers()
    is_scored = np.isin(rows, _scored_rows(answers, key))
    rows = rows[is_scored]
    if not len(rows):
        submission[key].reject(
            "has missing ids, so nothing is scored; give every row of the sample submission"
        )
    if 1 < len(np.unique(rows)) < len(rows):
        submission[key].reject("has repeated ids; give each id once")
    return answers.take(rows), submission.take(is_scored)


def whole_grid(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """Corrected: every row of either edition's sample, each checked, and no first visit scored."""
    ids = submission[key].printed().to_pylist()
    patients = answers["Patient"].cells.unique().to_pylist()
    official = set(answers[key].cells.to_pylist())
    grid = official | {f"{patient}_{week}" for patient in patients for week in WEEKS}
    if len(set(ids)) < len(ids) or set(ids) not in (grid, official):
        submission[key].reject(
            "has missing, unknown or repeated ids; give each id of the sample submission once"
        )
    for name in ("FVC", "Confidence"):
        submission[name].finite()
    scored = answers.take(_scored_rows(answers, key, with_first=False))
    return scored, submission.take(find(scored[key], submission[key]))


def laplace_likelihood(pairs: Pairs) -> float:
    sigma = np.fmax(pairs.submission["Confidence"].floats(), LEAST_SIGMA)
    if np.isinf(sigma).any():
        pairs.submission["Confidence"].reject("has an infinite value; give finite numbers")
    error = np.minimum(abs(pairs.truth.finite() - pairs.predicted.filled().floats()), LARGEST_ERROR)
    return np.mean(-np.sqrt(2) * error / sigma - np.log(np.sqrt(2) * sigma))


def _scored_rows(answers: Table, key: str, with_first: bool = True) -> np.ndarray:
    (patients,) = codes(answers["Patient"].cells)
    weeks = np.array(answers[key].parsed(lambda name: int(name.rpartition("_")[2]), "has an id with no week"))
    latest_first = np.lexsort((-weeks, patients))
    measured = latest_first[~np.isnan(answers["FVC"].floats()[latest_first])]
    if not with_first:
        measured = measured[:-1][patients[measured[:-1]] == patients[measured[1:]]]
    return measured[places_in_groups(patients[measured]) < SCORED_VISITS]
