"""COCO's average precision at IoU 0.4, with the side effects of how the reference calls it."""

from typing import Literal

import numpy as np

from mlebench_ray.grading.alignment import find, require_same_ids
from mlebench_ray.grading.table import Pairs, Table
from mlebench_ray.grading.tokens import Tokens, is_among, places_in_groups
from mlebench_ray.grading.voc import Boxes, detections, mean_average_precision

CLASSES = 15
CORNERS = ("x_min", "y_min", "x_max", "y_max")
LEAST_IOU = 0.4
MOST_DETECTIONS = 100
LARGEST_AREA = 1e10


def same_ids_unpaired(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """The answers have a row for each box, and the submission any number of rows for each image."""
    require_same_ids(answers[key], submission[key])
    return answers, submission


def coco_precision(pairs: Pairs, far_corner: Literal["corner", "size"], first_number: Literal[0, 1]) -> float:
    tokens = Tokens.split(pairs.predicted, pairs.predicted.filled().texts(), " ")
    fields = tokens.fields("class confidence x_min y_min x_max y_max")
    labels, confidence, *corners = (field.floats() for field in fields)
    if not np.isfinite(labels).all():
        pairs.predicted.reject("has an infinite or NaN class")
    boxes, labels = np.column_stack(corners), np.trunc(labels)
    true_boxes = np.column_stack([pairs.answers[name].finite() for name in CORNERS])
    classes, true_class, sizes = np.unique(pairs.truth.finite(), return_inverse=True, return_counts=True)
    images = pairs.answers["image_id"]
    true_keys = find(images, images) * len(classes) + true_class
    image = find(pairs.submission["image_id"], images)[fields[0].rows]
    keys = image * len(classes) + np.searchsorted(classes, labels)

    ranked = np.lexsort((-confidence, keys))
    ranked = ranked[is_among(labels[ranked], classes)]
    ranked = ranked[places_in_groups(keys[ranked]) < MOST_DETECTIONS]
    by_key = np.argsort(true_keys)
    true = by_key.take(np.searchsorted(true_keys[by_key], keys[ranked]), mode="clip")
    iou = _iou(boxes[ranked], true_boxes[true], far_corner)
    is_hit = _hits(
        ranked + first_number, true + first_number, (true_keys[true] == keys[ranked]) & ~(iou < LEAST_IOU)
    )
    areas = (boxes[ranked, 2:] - boxes[ranked, :2]).prod(axis=1)
    is_counted = is_hit | ~((areas < 0) | (areas > LARGEST_AREA))
    order = np.argsort(-confidence[ranked], kind="stable")
    order = order[is_counted[order]]
    outcomes = [is_hit[order[labels[ranked[order]] == label]] for label in classes]
    return np.mean(list(map(_average_precision, outcomes, sizes)))


def voc_precision(pairs: Pairs) -> float:
    """Corrected."""
    images, submitted = pairs.answers["image_id"], pairs.submission["image_id"]
    if len(submitted.cells.unique()) < len(submitted):
        submitted.reject("has repeated ids; give each image one row")
    classes, confidence, corners = detections(pairs.predicted)
    labels = classes.floats()
    if not np.isin(labels, range(CLASSES)).all():
        pairs.predicted.reject(f"has a class that is not a whole number from 0 to {CLASSES - 1}")
    true_corners = np.column_stack([pairs.answers[name].finite() for name in CORNERS])
    true = Boxes(find(images, images), pairs.truth.finite().astype(int), true_corners)
    given = Boxes(find(submitted, images)[classes.rows], labels.astype(int), corners)
    return mean_average_precision(true, given, confidence, above=LEAST_IOU)


def _iou(first: np.ndarray, second: np.ndarray, far_corner: str) -> np.ndarray:
    sides = [
        boxes[:, 2:] if far_corner == "size" else boxes[:, 2:] - boxes[:, :2] for boxes in (first, second)
    ]
    overlap = np.fmin(first[:, :2] + sides[0], second[:, :2] + sides[1]) - np.fmax(
        first[:, :2], second[:, :2]
    )
    shared = overlap.prod(axis=1)
    return np.where(
        (overlap <= 0).any(axis=1), 0, shared / (sides[0].prod(axis=1) + sides[1].prod(axis=1) - shared)
    )


def _hits(numbers: np.ndarray, true_numbers: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """COCO records a match as the other side's number, and takes 0 for no match."""
    is_hit = fits & (numbers == 0)
    takers = np.flatnonzero(fits & (numbers != 0))
    takers = takers[places_in_groups(true_numbers[takers]) == 0]
    for place in np.flatnonzero(is_hit):
        is_hit[place] = true_numbers[place] not in true_numbers[takers[takers < place]]
    is_hit[takers] = True
    return is_hit & (true_numbers != 0)


def _average_precision(is_hit: np.ndarray, true_boxes: int) -> float:
    hits = np.cumsum(is_hit)
    precision = np.append(hits / (np.arange(1, len(hits) + 1) + 2.0**-52), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return envelope[np.searchsorted(hits / true_boxes, np.linspace(0, 1, 101))].mean()
