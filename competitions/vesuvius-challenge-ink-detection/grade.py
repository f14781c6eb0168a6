"""The F0.5 score of the pixels marked as ink."""

import numpy as np

from mlebench_ray.grading.masks import Masks, image_pixels
from mlebench_ray.grading.table import Pairs


def f_half(pairs: Pairs) -> float:
    pixels = image_pixels(pairs.answers, "height", "width")
    true, given = Masks.decode(pairs.truth, pixels), Masks.decode(pairs.predicted.filled(), pixels)
    shared = given.shared_with(true)
    return np.mean(np.where(shared > 0, 1.25 * shared / (0.25 * true.areas() + given.areas()), 0))
