"""The mean over images of the share of ten IoU thresholds that are exceeded."""

from typing import Literal

import numpy as np

from mlebench_ray.grading.masks import Masks
from mlebench_ray.grading.table import Pairs

PIXELS = 101 * 101


def iou_precision(pairs: Pairs, empty_mask: Literal["empty", "full"]) -> float:
    pixels = np.full(len(pairs.truth), PIXELS)
    true, given = Masks.decode(pairs.truth, pixels), Masks.decode(pairs.predicted, pixels)
    true_areas, areas, shared = true.areas(), given.areas(), given.shared_with(true)
    union = true_areas + areas - shared
    if empty_mask == "full":
        shared, union = np.where(areas > 0, shared, true_areas), np.where(areas > 0, union, PIXELS)
    exceeded = (20 * shared[:, None] > np.arange(10, 20) * union[:, None]).mean(axis=1)
    return np.mean(np.where(true_areas > 0, exceeded, areas == 0))
