"""Weighted log loss, normalised within each study."""

import numpy as np
import pyarrow.compute as pc

from mlebench_ray.grading.table import Pairs, codes

CLIP = 1e-15


def study_log_loss(pairs: Pairs) -> float:
    parts = pc.split_pattern(pairs.answers["row_id"].cells, "_", max_splits=1)
    (studies,) = codes(pc.list_element(parts, 0))
    is_overall = pc.equal(pc.list_element(parts, 1), "patient_overall").to_numpy()
    is_fractured = pairs.truth.finite() == 1
    weights = np.where(is_overall, 7, 1) * np.where(is_fractured, 2, 1)
    given = np.clip(pairs.predicted.finite(), CLIP, 1 - CLIP)
    losses = -np.log(np.where(is_fractured, given, 1 - given))
    return np.mean(np.bincount(studies, weights * losses) / np.bincount(studies, weights))
