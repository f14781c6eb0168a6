"""The edit distance between lists of gestures, for each true gesture."""

from rapidfuzz.distance import Levenshtein

from mlebench_ray.grading.corrections import as_words
from mlebench_ray.grading.table import Column, Pairs


def gesture_distance(pairs: Pairs) -> float:
    true, given = _gestures(pairs.truth), _gestures(pairs.predicted)
    return sum(map(Levenshtein.distance, true, given)) / sum(map(len, true))


def gesture_distance_with_blanks(pairs: Pairs) -> float:
    """Corrected: an empty cell is a list of no gestures."""
    return gesture_distance(as_words(pairs))


def _gestures(column: Column) -> list[list[str]]:
    # As text, because rapidfuzz compares hashes and large integers share theirs with small ones.
    return column.filled().parsed(
        lambda cell: [str(int(token)) for token in str(cell).split()], "has a token that is not an integer"
    )
