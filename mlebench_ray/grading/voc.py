"""Mean average precision of boxes, as in PASCAL VOC 2010."""

from dataclasses import dataclass

import numpy as np

from mlebench_ray.grading.boxes import candidates
from mlebench_ray.grading.table import Column
from mlebench_ray.grading.tokens import Tokens, firsts


@dataclass(frozen=True)
class Boxes:
    images: np.ndarray
    classes: np.ndarray  # numbers from 0
    corners: np.ndarray  # x_min, y_min, x_max, y_max


def detections(column: Column) -> tuple[Tokens, np.ndarray, np.ndarray]:
    """Classes, confidences and corners from cells of six-word entries. An empty cell has none."""
    classes, *fields = Tokens.split(column, column.texts()).fields("class confidence xmin ymin xmax ymax")
    numbers = np.column_stack([field.floats() for field in fields])
    if not np.isfinite(numbers).all():
        column.reject("has an infinite or NaN confidence or coordinate; give finite numbers")
    if (numbers[:, 3:] < numbers[:, 1:3]).any():
        column.reject("has a box that is inside out; give xmin ymin xmax ymax")
    return classes, numbers[:, 0], numbers[:, 1:]


def mean_average_precision(true: Boxes, given: Boxes, confidence: np.ndarray, above: float) -> float:
    """The mean over the true boxes' classes. A detection can hit only the box that it overlaps most."""
    size = max(true.classes.max(), given.classes.max(initial=0)) + 1
    claims, boxes, iou = candidates(
        given.images * size + given.classes,
        true.images * size + true.classes,
        lambda claims, boxes: _iou(given.corners[claims], true.corners[boxes]),
        above,
    )
    best = np.lexsort((boxes, -iou, claims, -confidence[claims]))
    best = best[firsts(claims[best])]
    is_hit = np.zeros(len(confidence), dtype=bool)
    is_hit[claims[best[firsts(boxes[best])]]] = True
    return np.mean(
        [
            _precision_sum(is_hit[given.classes == label], confidence[given.classes == label]) / count
            for label, count in zip(*np.unique(true.classes, return_counts=True), strict=True)
        ]
    )


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    union = sum((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)) - shared
    return np.where(union > 0, shared / union, 0)


def _precision_sum(is_hit: np.ndarray, confidence: np.ndarray) -> float:
    """Equal confidences count as one step, so that the order of the rows cannot move the score."""
    step = np.unique(-confidence, return_inverse=True)[1]
    hits = np.bincount(step, is_hit)
    precision = np.cumsum(hits) / np.cumsum(np.bincount(step))
    return float(np.sum(hits * np.maximum.accumulate(precision[::-1])[::-1]))
