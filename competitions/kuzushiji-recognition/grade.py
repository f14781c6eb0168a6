"""F1 of labelled points that must fall inside the true boxes."""

import numpy as np
import pyarrow.compute as pc

from mlebench_ray.grading.boxes import candidates, match_greedily
from mlebench_ray.grading.corrections import as_words
from mlebench_ray.grading.table import Pairs
from mlebench_ray.grading.tokens import Keys, Tokens


def point_f1(pairs: Pairs) -> float:
    true_labels, *box = Tokens.split(pairs.truth, pairs.truth.texts()).fields("label x y width height")
    cells = pairs.predicted.texts()
    tokens = Tokens.split(pairs.predicted, pc.if_else(pc.equal(cells, ""), None, cells), " ")
    labels, *point = tokens.fields("label x y")
    left, top, width, height = (field.floats() for field in box)
    x, y = (field.floats() for field in point)

    def is_inside(given: np.ndarray, true: np.ndarray) -> np.ndarray:
        is_across = (left[true] < x[given]) & (x[given] < left[true] + width[true])
        return is_across & (top[true] < y[given]) & (y[given] < top[true] + height[true])

    keys = Keys.of(true_labels, labels)
    given, true, _ = candidates(keys.given, keys.true, is_inside, above=0)
    order = np.lexsort((given, true))
    hits = len(match_greedily(given[order], true[order])[0])
    if not hits:
        return 0.0
    precision, recall = hits / len(x), hits / len(left)
    return 2 * precision * recall / (precision + recall)


def point_f1_of_words(pairs: Pairs) -> float:
    """Corrected."""
    return point_f1(as_words(pairs))
