"""The F0.5 score of the pixels marked as ink."""

from typing import Literal

import numpy as np

from mlebench_ray.grading.masks import Masks, image_pixels
from mlebench_ray.grading.table import Pairs


def f_half(pairs: Pairs, empty: Literal["invalid", "no_ink"] = "invalid") -> float:
    pixels = image_pixels(pairs.answers, "height", "width")
    predicted = pairs.predicted.filled() if empty == "invalid" else pairs.predicted
    true, given = Masks.decode(pairs.truth, pixels), Masks.decode(predicted, pixels)
    shared = given.shared_with(true)
    return np.mean(np.where(shared > 0, 1.25 * shared / (0.25 * true.areas() + given.areas()), 0))
