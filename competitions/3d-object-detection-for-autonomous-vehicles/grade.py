"""Average precision of 3D boxes for each sample and true class, at ten IoU thresholds."""

import numpy as np
import pyarrow.compute as pc
import shapely

from mlebench_ray.grading.boxes import candidates, match_greedily
from mlebench_ray.grading.table import Column, Pairs
from mlebench_ray.grading.tokens import Keys, Tokens, firsts, is_among, places_in_groups

THRESHOLDS = np.arange(10, 20) / 20
X, Y, Z, WIDTH, LENGTH, HEIGHT, YAW = range(7)


def precision_envelope(pairs: Pairs) -> float:
    _, true_boxes, true_classes = _parse(pairs.truth)
    confidence, boxes, classes = _parse(pairs.predicted)
    keys = Keys.of(true_classes, classes)
    groups, sizes = np.unique(keys.true, return_counts=True)
    order = np.lexsort((-confidence, keys.given))
    order = order[is_among(keys.given[order], groups)]
    boxes, group = boxes[order], np.searchsorted(groups, keys.given[order])
    _check(boxes, pairs.predicted)

    given, true, iou = candidates(
        groups[group], keys.true, lambda given, true: _iou(boxes[given], true_boxes[true]), THRESHOLDS[0]
    )
    best = np.lexsort((true, -iou, given))
    best = best[firsts(given[best])]
    ranks, totals = places_in_groups(group) + 1, np.zeros(len(groups))
    for threshold in THRESHOLDS:
        claims = best[iou[best] > threshold]
        hits = given[claims[firsts(true[claims])]]
        precision = (places_in_groups(group[hits]) + 1) / ranks[hits]
        # Lowering later groups keeps the running maximum from crossing into earlier ones.
        drop = 2 * group[hits]
        envelope = np.maximum.accumulate((precision - drop)[::-1])[::-1] + drop
        totals += np.bincount(group[hits], envelope, minlength=len(groups))
    sample = groups // keys.vocabulary
    return np.mean(np.bincount(sample, totals / sizes) / np.bincount(sample)) / len(THRESHOLDS)


def hits_over_all_boxes(pairs: Pairs) -> float:
    """Corrected: TP / (TP + FP + FN) of each sample, with the surest box choosing first."""
    _, true_boxes, true_classes = _parse(pairs.truth)
    column = pairs.predicted
    cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(column.texts()), r"\s\s+|[^\S ]", " ")
    confidence, boxes, classes = _parse(Column(column.name, cells))
    _check(boxes, column)
    keys, samples = Keys.of(true_classes, classes), len(column)
    given, true, iou = candidates(
        keys.given, keys.true, lambda given, true: _iou(boxes[given], true_boxes[true]), THRESHOLDS[0]
    )
    order = np.lexsort((true, -iou, given, -confidence[given]))
    all_boxes, shares = true_classes.counts(samples) + classes.counts(samples), []
    for threshold in THRESHOLDS:
        claims = order[iou[order] > threshold]
        hits = np.bincount(classes.rows[match_greedily(given[claims], true[claims])[0]], minlength=samples)
        shares.append(hits / (all_boxes - hits))
    return np.mean(shares)


def _parse(column: Column) -> tuple[np.ndarray, np.ndarray, Tokens]:
    cells = column.texts()
    cells = pc.if_else(pc.equal(pc.utf8_trim_whitespace(cells), ""), None, cells)
    fields = Tokens.split(column, cells, " ").fields("confidence x y z width length height yaw class")
    boxes = np.column_stack([field.floats() for field in fields[1:-1]])
    if np.isinf(boxes[:, YAW]).any():
        column.reject("has a box with an infinite yaw")
    return fields[0].floats(), boxes, fields[-1]


def _check(boxes: np.ndarray, column: Column) -> None:
    if np.isnan(boxes).any() or (boxes[:, WIDTH:YAW] <= 0).any():
        column.reject("has a box with a NaN, or with a size that is not above 0")
    corners = _corners(boxes)
    edges = np.roll(corners, 1, axis=1) - corners
    if not (abs((edges * np.roll(edges, 1, axis=1)).sum(axis=2)) <= 1e-8).all():
        column.reject("has a box so large or so far away that its corners are not right angles")


def _corners(boxes: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(boxes[:, [YAW]]), np.sin(boxes[:, [YAW]])
    along, across = boxes[:, [LENGTH]] / 2 * [1, 1, -1, -1], boxes[:, [WIDTH]] / 2 * [1, -1, -1, 1]
    x, y = boxes[:, [X]] + along * cos + across * sin, boxes[:, [Y]] + along * sin - across * cos
    return np.stack([x, y], axis=2)


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Exact where it can reach the lowest threshold, and 0 elsewhere."""
    both = np.stack([first, second])
    top, bottom = both[..., Z] + both[..., HEIGHT] / 2, both[..., Z] - both[..., HEIGHT] / 2
    height = np.maximum(0, top.min(axis=0) - bottom.max(axis=0))
    volumes = both[..., WIDTH:YAW].prod(axis=2).sum(axis=0)
    diagonals = np.hypot(both[..., WIDTH], both[..., LENGTH])
    # No more is shared than a strip as narrow as the narrowest side and as long as the shorter diagonal.
    most = both[..., WIDTH:HEIGHT].min(axis=(0, 2)) * diagonals.min(axis=0) * height
    is_near = np.hypot(*(first - second)[:, :Z].T) < diagonals.sum(axis=0) / 2
    is_near &= most > volumes / 4
    footprints = [shapely.polygons(_corners(boxes[is_near])) for boxes in (first, second)]
    shared = np.zeros(len(first))
    shared[is_near] = shapely.area(shapely.intersection(*footprints)) * height[is_near]
    return np.clip(shared / (volumes - shared), 0, 1)
