"""The reference's mean average precision, in which a missed box counts as found with confidence 0."""

import numpy as np

from mlebench_ray.grading.boxes import candidates, match_greedily
from mlebench_ray.grading.table import Column, Pairs, codes, groups
from mlebench_ray.grading.tokens import Keys, Tokens, distinct
from mlebench_ray.grading.voc import Boxes, detections, mean_average_precision


def precision_with_misses_found(pairs: Pairs) -> float:
    true_classes, _, true_boxes = _parse(pairs.truth)
    classes, confidence, boxes = _parse(pairs.predicted)
    keys = Keys.of(true_classes, classes)
    true_class, given_class = keys.true % keys.vocabulary, keys.given % keys.vocabulary
    if not np.isfinite(confidence[given_class < keys.known]).all():
        pairs.predicted.reject("has an infinite or NaN confidence")

    given, true, iou = candidates(
        keys.given, keys.true, lambda given, true: _iou(boxes[given], true_boxes[true]), above=0.5
    )
    order = np.lexsort((true, -iou, given, -confidence[given]))
    hits, taken = match_greedily(given[order], true[order])
    is_hit = np.isin(np.arange(len(boxes)), hits)
    precisions = []
    for number, true in enumerate(groups(true_class)):
        given = np.flatnonzero(given_class == number)
        missed = len(true) - np.isin(true, taken).sum()
        blank_rows = len(pairs.truth) - len(distinct(np.append(keys.true[true], keys.given[given])))
        outcomes = np.concatenate([is_hit[given], np.ones(missed), np.zeros(blank_rows)])
        if outcomes.all():
            pairs.predicted.reject("leaves a class with no negative case, which the metric cannot score")
        scores = np.append(confidence[given], np.zeros(missed + blank_rows))
        precisions.append(_average_precision(outcomes, scores))
    return np.mean(precisions)


def voc_precision(pairs: Pairs) -> float:
    """Corrected."""
    true_classes, _, true_corners = _parse(pairs.truth)
    classes, confidence, corners = detections(pairs.predicted)
    true_labels, labels = codes(true_classes.column.cells, classes.column.cells)
    true, given = Boxes(true_classes.rows, true_labels, true_corners), Boxes(classes.rows, labels, corners)
    return mean_average_precision(true, given, confidence, above=0.5)


def _parse(column: Column) -> tuple[Tokens, np.ndarray, np.ndarray]:
    tokens = Tokens.split(column, column.filled().texts())
    classes, confidence, *corners = tokens.fields("class confidence xmin ymin xmax ymax")
    return classes, confidence.floats(), np.column_stack([field.floats() for field in corners])


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    union = sum((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)) - shared
    return np.where(union > 0, shared / union, 0)


def _average_precision(outcomes: np.ndarray, scores: np.ndarray) -> float:
    level = np.unique(-scores, return_inverse=True)[1]
    hits = np.bincount(level, outcomes)
    return np.sum(hits * np.cumsum(hits) / np.cumsum(np.bincount(level))) / hits.sum()
