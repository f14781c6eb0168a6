"""Metrics on text, and on cells that list tags or ranked guesses."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PositiveInt

from mlebench_ray.grading.table import Pairs, in_blocks
from mlebench_ray.grading.tokens import Keys, Tokens, distinct, firsts, is_among, places_in_groups

ROWS_AT_A_TIME = 8192


def exact_match(pairs: Pairs) -> float:
    """The share of rows that print alike; every missing cell prints as `nan`."""
    return pc.sum(pc.equal(pairs.truth.printed(), pairs.predicted.printed())).as_py() / len(pairs.truth)


def levenshtein(pairs: Pairs, non_text: Literal["invalid", "printed"] = "invalid") -> float:
    """The mean edit distance. `non_text` says what becomes of empty cells and of a column of numbers."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    true = pairs.truth.printed()
    given = pairs.predicted.printed() if non_text == "printed" else pairs.predicted.filled().texts()

    def total(*block: pa.ChunkedArray) -> int:
        differs = pc.not_equal(*block)
        texts = [cells.filter(differs).to_numpy() for cells in block]
        return cpdist(*texts, scorer=Levenshtein.distance, dtype=np.int64).sum()

    return sum(in_blocks(total, true, given, rows=ROWS_AT_A_TIME)) / len(true)


def word_jaccard(
    pairs: Pairs,
    numbers: Literal["invalid", "printed"] = "printed",
    both_empty: Literal["invalid", "zero"] = "zero",
) -> float:
    """The mean overlap of the sets of lower-cased words."""
    given = pairs.predicted.printed(missing="") if numbers == "printed" else pairs.predicted.texts()
    overlaps = []
    for texts in zip(pairs.truth.printed(missing="").to_pylist(), given.to_pylist(), strict=True):
        true_words, words = (set(text.lower().split()) for text in texts)
        if both_empty == "invalid" and not true_words and not words:
            pairs.predicted.reject("has an empty cell that cannot be scored; give text in every row")
        overlaps.append(len(true_words & words) / max(1, len(true_words | words)))
    return np.float64(np.mean(overlaps))


def micro_f1(pairs: Pairs, unknown_tags: Literal["free", "wrong"] = "wrong") -> float:
    """F1 on sets of tags, pooled over all rows. An unknown tag is one that no answer has."""
    keys = Keys.of(*(Tokens.split(column, column.texts()) for column in (pairs.truth, pairs.predicted)))
    true, given = distinct(keys.true), distinct(keys.given)
    if unknown_tags == "free":
        given = given[given % keys.vocabulary < keys.known]
    return 2 * is_among(given, true).sum() / max(1, len(true) + len(given))


def map_at_k(pairs: Pairs, k: PositiveInt) -> float:
    """Mean average precision of the first `k` guesses. Every single space ends a guess, empty or not."""

    def precisions(true_cells: pa.ChunkedArray, given_cells: pa.ChunkedArray) -> np.ndarray:
        guesses = Tokens.split(pairs.predicted, given_cells, " ", first=k)
        keys = Keys.of(Tokens.split(pairs.truth, true_cells, " "), guesses)
        true = distinct(keys.true)
        right = np.flatnonzero(is_among(keys.given, true))
        hits = right[firsts(keys.given[right])]
        rows = guesses.rows[hits]
        places = hits - np.searchsorted(guesses.rows, rows)
        possible = np.minimum(np.bincount(true // keys.vocabulary), k)
        precision = (places_in_groups(rows) + 1) / (places + 1)
        return np.bincount(rows, precision, minlength=len(possible)) / possible

    blocks = in_blocks(precisions, pairs.truth.printed(), pairs.predicted.printed(), rows=ROWS_AT_A_TIME)
    return np.concatenate(blocks).mean()
