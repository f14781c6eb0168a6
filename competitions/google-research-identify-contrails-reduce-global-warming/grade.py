"""The Dice coefficient of all records' pixels together."""

import numpy as np
import pyarrow.compute as pc

from mlebench_ray.grading.masks import Masks, image_pixels
from mlebench_ray.grading.table import Column, Pairs


def global_dice(pairs: Pairs) -> float:
    pixels = image_pixels(pairs.answers, "height", "width")
    true, given = _decode(pairs.truth, pixels), _decode(pairs.predicted, pixels)
    return 2 * given.shared_with(true).sum() / np.float64(given.areas().sum() + true.areas().sum())


def _decode(column: Column, pixels: np.ndarray) -> Masks:
    if column.cells.null_count:
        column.reject("has an empty cell; write `-` for an empty mask")
    cells = column.texts()
    return Masks.decode(column, pixels, pc.if_else(pc.equal(cells, "-"), None, cells))
