"""The edit distance between lists of gestures, for each true gesture."""

from rapidfuzz.distance import Levenshtein

from mlebench_ray.grading.table import Column, Pairs


def gesture_distance(pairs: Pairs) -> float:
    true, given = _gestures(pairs.truth), _gestures(pairs.predicted)
    return sum(map(Levenshtein.distance, true, given)) / sum(map(len, true))


def _gestures(column: Column) -> list[list[str]]:
    # As text, because rapidfuzz compares hashes and large integers share theirs with small ones.
    return column.filled().parsed(
        lambda cell: [str(int(token)) for token in str(cell).split()], "has a token that is not an integer"
    )
