"""The vectorised graders against their definitions written as plain loops, on crowded random inputs."""

import itertools
import math
import random

import numpy as np
import pytest
import shapely.affinity
from scipy.spatial.distance import directed_hausdorff
from sklearn.metrics import average_precision_score

from tests.grading.helpers import graded

pytestmark = pytest.mark.parametrize("rng", range(8), indirect=True)


@pytest.fixture
def rng(request):
    return random.Random(request.param)


def table(header, rows):
    """One row for each list of records, its fields joined by spaces."""
    cells = (" ".join(str(field) for record in records for field in record) for records in rows)
    return [header.split(","), *((f"r{row}", cell) for row, cell in enumerate(cells))]


def assert_scores(report, expected):
    assert report.score == pytest.approx(expected, abs=5.1e-6), report.reason


def test_kendall_tau(rng, tmp_path):
    true = [[(f"c{cell}",) for cell in range(rng.randint(1, 70))] for _ in range(6)]
    given = [rng.sample(cells, len(cells)) for cells in true]
    swaps = sum(
        cells.index(first) > cells.index(second)
        for cells, order in zip(true, given, strict=True)
        for first, second in itertools.combinations(order, 2)
    )
    report = graded("AI4Code", tmp_path, table("id,cell_order", true), table("id,cell_order", given))
    assert_scores(report, 1 - 4 * swaps / sum(len(cells) * (len(cells) - 1) for cells in true))


def test_map_at_12(rng, tmp_path):
    true, given = (
        [[(f"a{rng.randrange(20)}",) for _ in range(rng.randint(1, 18))] for _ in range(9)] for _ in "tg"
    )
    total = 0
    for bought, guesses in zip(true, given, strict=True):
        ranks = [
            rank for rank, guess in enumerate(guesses[:12]) if guess in bought and guess not in guesses[:rank]
        ]
        total += sum(hits / (rank + 1) for hits, rank in enumerate(ranks, 1)) / min(len(set(bought)), 12)
    tables = (table("customer_id,prediction", rows) for rows in (true, given))
    assert_scores(graded("h-and-m-personalized-fashion-recommendations", tmp_path, *tables), total / 9)


def test_points_in_boxes(rng, tmp_path):
    true = [[(rng.choice("ab"), *rng.choices(range(5), k=2), 4, 4) for _ in range(6)] for _ in range(5)]
    given = [
        [(rng.choice("abc"), *rng.choices(range(8), k=2)) for _ in range(rng.randrange(15))] for _ in true
    ]
    hits = 0
    for boxes, points in zip(true, map(list, given), strict=True):
        for label, x, y, _, _ in boxes:
            if fits := [
                each for each in points if each[0] == label and x < each[1] < x + 4 and y < each[2] < y + 4
            ]:
                points.remove(fits[0])
                hits += 1
    tables = (table("image_id,labels", rows) for rows in (true, given))
    assert_scores(graded("kuzushiji-recognition", tmp_path, *tables), 2 * hits / sum(map(len, true + given)))


def test_3d_boxes(rng, tmp_path):
    def box():
        place, sizes = (
            [rng.uniform(0, 0.5) for _ in "xyz"],
            [rng.uniform(side, side + 0.5) for side in (2, 5, 3)],
        )
        return rng.choice([0.2, 0.5, 0.9]), *place, *sizes, rng.uniform(0.5, 0.8), rng.choice("abc")

    def iou(*boxes):
        rectangles = [
            shapely.box(x - long / 2, y - wide / 2, x + long / 2, y + wide / 2)
            for _, x, y, _, wide, long, *_ in boxes
        ]
        turned = [
            shapely.affinity.rotate(each, box[7], use_radians=True)
            for each, box in zip(rectangles, boxes, strict=True)
        ]
        height = min(box[3] + box[6] / 2 for box in boxes) - max(box[3] - box[6] / 2 for box in boxes)
        shared = shapely.intersection(*turned).area * max(0, height)
        return shared / (sum(math.prod(box[4:7]) for box in boxes) - shared)

    true, given = ([[box() for _ in range(rng.randint(least, 9))] for _ in range(4)] for least in (1, 0))
    samples = []
    for boxes, guesses in zip(true, given, strict=True):
        precisions = []
        for label in {box[-1] for box in boxes}:
            own = [box for box in boxes if box[-1] == label]
            ranked = sorted((box for box in guesses if box[-1] == label), key=lambda box: -box[0])
            overlaps = [[iou(guess, box) for box in own] for guess in ranked]
            for threshold in np.arange(10, 20) / 20:
                taken, hits = set(), []
                for row in overlaps:
                    hits.append(max(row) > threshold and np.argmax(row) not in taken)
                    taken |= {np.argmax(row)} if hits[-1] else set()
                precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
                precisions.append(sum(precision[rank:].max() for rank in np.flatnonzero(hits)) / len(own))
        samples.append(np.mean(precisions))
    tables = (table("Id,PredictionString", rows) for rows in (true, given))
    assert_scores(graded("3d-object-detection-for-autonomous-vehicles", tmp_path, *tables), np.mean(samples))


def test_covid_boxes(rng, tmp_path):
    def box(labels):
        return (
            rng.choice(labels),
            rng.choice([-1, 0, 0.5, 1]),
            *rng.choices(range(3), k=2),
            *rng.choices((5, 6, 7), k=2),
        )

    def iou(first, second):
        first, second = shapely.box(*first[2:]), shapely.box(*second[2:])
        return first.intersection(second).area / first.union(second).area

    true = [[box("ab") for _ in range(rng.randint(1, 4))] for _ in range(12)]
    given = [[box("abc") for _ in range(rng.randint(1, 7))] for _ in true]
    precisions = []
    for label in "ab":
        items = []
        for boxes, guesses in zip(true, given, strict=True):
            free = [box for box in boxes if box[0] == label]
            ranked = sorted((box for box in guesses if box[0] == label), key=lambda box: -box[1])
            items += [] if free or ranked else [(0, 0)]
            for guess in ranked:
                overlaps = [iou(guess, box) for box in free]
                items.append((int(max(overlaps, default=0) > 0.5), guess[1]))
                if items[-1][0]:
                    free.pop(np.argmax(overlaps))
            items += [(1, 0)] * len(free)
        precisions.append(average_precision_score(*zip(*items, strict=True)))
    tables = (table("id,PredictionString", rows) for rows in (true, given))
    assert_scores(graded("siim-covid19-detection", tmp_path, *tables), np.mean(precisions))


def test_dice_and_hausdorff(rng, tmp_path):
    def mask(size):
        return np.array([rng.random() < density for density in [rng.choice([0, 0.02, 0.3])] * size])

    def code(pixels):
        edges = np.flatnonzero(np.diff(pixels, prepend=False, append=False)).reshape(-1, 2)
        return " ".join(f"{start + 1} {end - start}" for start, end in edges)

    shapes = {"case1_day1": (3, 7, 9), "case2_day1": (2, 12, 5)}
    answers, submission = (
        [["id", "class", "predicted", "image_width", "image_height"]],
        [["id", "class", "predicted"]],
    )
    dice, distances = [], []
    for scan, (slices, width, height) in shapes.items():
        volumes = np.zeros((2, slices, width * height), dtype=bool)
        for number, organ in itertools.product(range(slices), "abc"):
            true, given = mask(width * height), mask(width * height)
            volumes[:, number] |= [true, given]
            dice += [2 * (true & given).sum() / (true.sum() + given.sum())] if (true | given).any() else []
            answers.append([f"{scan}_slice_{number}", organ, code(true), width, height])
            submission.append([f"{scan}_slice_{number}", organ, code(given)])
        true, given = (np.argwhere(each.reshape(shapes[scan])) / shapes[scan] for each in volumes)
        farthest = max(directed_hausdorff(true, given)[0], directed_hausdorff(given, true)[0])
        distances.append(farthest / 3**0.5 if 0 < len(given) <= 10 * len(true) else 1)
    report = graded("uw-madison-gi-tract-image-segmentation", tmp_path, answers, submission)
    assert_scores(report, 0.4 * np.mean(dice) + 0.6 * (1 - np.mean(distances)))


def test_angles_of_any_size(rng, tmp_path):
    true = np.array([[rng.uniform(0, 6.28), rng.uniform(0, 3.14)] for _ in range(20)])
    given = true + [[rng.gauss(0, 10 ** rng.choice([-1, 2, 17])) for _ in "az"] for _ in true]
    first, second = (
        np.stack([np.sin(z) * np.cos(a), np.sin(z) * np.sin(a), np.cos(z)]) for a, z in (true.T, given.T)
    )
    tables = (
        [("event_id", "azimuth", "zenith"), *((row, *angles) for row, angles in enumerate(each))]
        for each in (true, given)
    )
    assert_scores(
        graded("icecube-neutrinos-in-deep-ice", tmp_path, *tables),
        np.arccos((first * second).sum(axis=0)).mean(),
    )
