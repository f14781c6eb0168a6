"""0.4 times the mean Dice coefficient of slices, plus 0.6 times one minus the Hausdorff distance of scans."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from mlebench_ray.grading.corrections import pair_by
from mlebench_ray.grading.masks import Masks
from mlebench_ray.grading.table import Column, InvalidSubmission, Pairs, Table
from mlebench_ray.grading.tokens import is_among, spans

# Voxels of scans of different shapes are compared by their place in a cube of this side.
CUBE = (2**20,) * 3
# From this share of a scan on, measuring all its voxels is faster than searching among the marked ones.
DENSE_SHARE = 0.2


@dataclass(frozen=True)
class Scan:
    """Disjoint runs of voxels, which are numbered by slice, then column, then row."""

    shape: tuple[int, int, int]
    starts: np.ndarray
    lengths: np.ndarray

    def voxels(self) -> np.ndarray:
        return np.ravel_multi_index(np.unravel_index(spans(self.starts, self.lengths), self.shape), CUBE)


def leading_rows(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """Row k goes with row k. The submission may stop early, and rows past the answers' last are dropped."""
    return answers, submission.take(np.arange(min(len(answers), len(submission))))


def slice_and_organ(answers: Table, submission: Table, key: str) -> tuple[Table, Table]:
    """Corrected: each organ of each slice once, in any order."""
    return pair_by(answers, submission, key, "class")


def dice_and_hausdorff(pairs: Pairs, largest_ratio: float = np.inf) -> float:
    shapes = np.column_stack([pairs.answers[side].finite() for side in ("image_width", "image_height")])
    shapes, rows = shapes.astype(np.int64), len(pairs.predicted)
    true = Masks.decode(pairs.truth, shapes.prod(axis=1))
    given = Masks.decode(pairs.predicted, true.pixels[:rows])
    areas = true.areas()[:rows] + given.areas()
    dice = (2 * given.shared_with(true) / areas)[areas > 0]
    scans = (
        list(_scans(pairs.answers["id"], true, shapes)),
        list(_scans(pairs.submission["id"], given, shapes)),
    )
    distances = [
        _distance(true_scan, scan, largest_ratio)
        for true_scan, scan in zip(*scans, strict=False)
        if len(true_scan.starts) or len(scan.starts)
    ]
    if not len(dice) or not distances:
        raise InvalidSubmission("The score is NaN, as no row can be scored; give every row of the sample.")
    return 0.4 * dice.mean() + 0.6 * (1 - np.mean(distances))


def _scans(column: Column, masks: Masks, shapes: np.ndarray) -> Iterator[Scan]:
    """The masks united by id and stacked by scan, both in the order of the sorted ids."""
    ids = column.filled().texts().to_pylist()
    scans: dict[str, list[int]] = defaultdict(list)
    for row in sorted(range(len(ids)), key=ids.__getitem__):
        scans[ids[row].partition("_slice_")[0]].append(row)
    first_runs = np.searchsorted(masks.rows, np.arange(len(ids) + 1))
    for rows in map(np.array, scans.values()):
        if (shapes[rows] != shapes[rows[0]]).any():
            column.reject(
                "groups rows of different image sizes; keep the rows in the sample submission's order"
            )
        slices = np.unique(np.array([ids[row] for row in rows], dtype=object), return_inverse=True)[1]
        counts = first_runs[rows + 1] - first_runs[rows]
        runs, origins = spans(first_runs[rows], counts), np.repeat(slices * masks.pixels[rows], counts)
        # Sorted apart, starts and ends still cover the same voxels, and trimming makes them disjoint.
        starts, ends = np.sort(origins + masks.starts[runs]), np.sort(origins + masks.ends[runs])
        starts[1:] = np.maximum(starts[1:], ends[:-1])
        yield Scan((slices.max() + 1, *shapes[rows[0]]), starts, ends - starts)


def _distance(true: Scan, given: Scan, largest_ratio: float) -> float:
    true_size, size = true.lengths.sum(), given.lengths.sum()
    if not true_size or not size or size > largest_ratio * true_size:
        return 1.0
    if given.shape == true.shape and size > DENSE_SHARE * np.prod(true.shape):
        return _dense_distance(true, given) / np.sqrt(3)
    first, second = true.voxels(), given.voxels()
    return max(_farthest(first, second, true.shape), _farthest(second, first, true.shape)) / np.sqrt(3)


def _dense_distance(true: Scan, given: Scan) -> float:
    marked = np.zeros((2, *true.shape), dtype=bool)
    for volume, scan in zip(marked, (true, given), strict=True):
        volume.reshape(-1)[spans(scan.starts, scan.lengths)] = True
    steps = 1 / np.array(true.shape)
    return max(
        distance_transform_edt(~others, steps)[own].max() if (own & ~others).any() else 0.0
        for own, others in (marked, marked[::-1])
    )


def _farthest(voxels: np.ndarray, others: np.ndarray, shape: tuple[int, int, int]) -> float:
    """The largest distance from one of `voxels` to the nearest of `others`."""
    outside = voxels[~is_among(voxels, others)]
    if not len(outside):
        return 0.0
    points, targets = (np.column_stack(np.unravel_index(each, CUBE)) / shape for each in (outside, others))
    tree = KDTree(targets, balanced_tree=False)
    # A rough search bounds each distance from above, which spares most points the exact one.
    bounds = tree.query(points, eps=4)[0]
    reached = tree.query(points[np.argsort(bounds)[-100:]])[0].max()
    return tree.query(points[bounds > reached])[0].max(initial=reached)
