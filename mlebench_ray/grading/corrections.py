"""What the corrected graders of several competitions share."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_ray.grading.alignment import find, id_fault
from mlebench_ray.grading.inference import MISSING
from mlebench_ray.grading.metrics.probabilities import log_loss
from mlebench_ray.grading.metrics.text import word_jaccard
from mlebench_ray.grading.table import TEXT, Column, InvalidSubmission, Pairs, Table
from mlebench_ray.grading.tokens import Keys, Tokens, distinct, is_among


def pair_by(answers: Table, submission: Table, *keys: str) -> tuple[Table, Table]:
    """Pairs rows that agree in all of `keys`. Where rows share them, the k-th goes with the k-th."""
    true = [find(answers[key], answers[key]) for key in keys]
    given = [find(submission[key], answers[key]) for key in keys]
    true_order, given_order = np.lexsort(true), np.lexsort(given)
    if all(
        np.array_equal(one[true_order], other[given_order]) for one, other in zip(true, given, strict=True)
    ):
        return answers, submission.take(given_order[np.argsort(true_order)])
    if len(keys) == 1:
        raise id_fault(answers[keys[0]], submission[keys[0]])
    names = " and ".join(f"`{key}`" for key in keys)
    raise InvalidSubmission(
        f"Rows are missing, unknown or repeated by {names}; follow the sample submission."
    )


def as_words(pairs: Pairs, *, are_numbers: bool = False) -> Pairs:
    """The pairs with each cell as words between single spaces, whatever type its column was read as.

    With `are_numbers`, `0706` is the word `706`.
    """

    def tidied(table: Table) -> Table:
        column = table[pairs.targets[0]]
        cells = pc.utf8_trim_whitespace(column.printed(missing=""))
        cells = pc.replace_substring_regex(cells, r"\s\s+|[^\S ]", " ")
        if column.kind in ("float", "mixed"):  # one empty cell makes `706` into `706.0`
            cells = pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")
        if are_numbers:
            cells = pc.replace_substring_regex(cells, r"\b0+(\d)", r"\1")
        words = Column(column.name, cells, column.is_submitted)
        return replace(table, columns=table.columns | {pairs.targets[0]: words})

    return replace(pairs, answers=tidied(pairs.answers), submission=tidied(pairs.submission))


def mean_f1(pairs: Pairs) -> float:
    """The mean over rows of the F1 of their sets of tags. Rightly giving no tag scores 1."""
    keys = Keys.of(*(Tokens.split(column, column.printed("")) for column in (pairs.truth, pairs.predicted)))
    true, given = distinct(keys.true), distinct(keys.given)
    right, true_counts, given_counts = (
        np.bincount(each // keys.vocabulary, minlength=len(pairs.truth))
        for each in (given[is_among(given, true)], true, given)
    )
    sizes = true_counts + given_counts
    return np.where(sizes > 0, 2 * right / np.maximum(sizes, 1), 1).mean()


def whole_word_jaccard(pairs: Pairs) -> float:
    """For `as_text`. The split blanks an answer like `None`, so any such word is right for a blank one."""
    true, given = (pc.utf8_trim_whitespace(column.cells) for column in (pairs.truth, pairs.predicted))
    are_blank = pc.and_(pc.equal(true, ""), pc.is_in(given, pa.array(MISSING, TEXT)))
    return word_jaccard(pairs) + pc.sum(are_blank).as_py() / len(are_blank)


def rescaled_log_loss(pairs: Pairs, clip: float = 2.0**-52) -> float:
    """Log loss after each row is divided by its sum."""
    given = pairs.matrices()[1]
    sums = given.sum(axis=1)
    if (given < 0).any() or not (np.isfinite(sums) & (sums > 0)).all():
        raise InvalidSubmission("A row has a negative probability, or none above 0; give probabilities.")
    shares = zip(pairs.targets, given.T / sums, strict=True)
    columns = {name: Column(name, pa.chunked_array([values])) for name, values in shares}
    return log_loss(replace(pairs, submission=replace(pairs.submission, columns=columns)), clip)
