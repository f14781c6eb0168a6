"""The mean over images of the Dice coefficient."""

import numpy as np

from mlebench_ray.grading.masks import Masks, image_pixels
from mlebench_ray.grading.table import Pairs


def mean_dice(pairs: Pairs) -> float:
    pixels = image_pixels(pairs.answers, "height_pixels", "width_pixels")
    true, given = Masks.decode(pairs.truth, pixels), Masks.decode(pairs.predicted, pixels)
    areas = true.areas() + given.areas()
    return np.mean(np.where(areas > 0, 2 * given.shared_with(true) / areas, 1))
