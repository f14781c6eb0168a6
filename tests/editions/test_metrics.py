"""The corrected metrics against libraries and plain loops."""

import random

import numpy as np
import pytest
from scipy.spatial.distance import directed_hausdorff
from sklearn.metrics import f1_score, log_loss

from tests.editions.helpers import competition_of, graders
from tests.grading.helpers import as_csv, write_answers


def score(name, folder, answers, submission):
    write_answers(competition_of(name).id, folder, answers)
    (folder / "submission.csv").write_bytes(as_csv(submission))
    report = graders(competition_of(name), folder)[1].grade(folder / "submission.csv")
    return pytest.approx(report.score, abs=1e-5)


def iou(one, other):
    width, height = (max(0, min(one[at + 2], other[at + 2]) - max(one[at], other[at])) for at in (0, 1))
    return (
        width * height / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other)) - width * height)
    )


def voc(true, given, above):
    """Boxes are (image, class, confidence, *corners)."""
    areas = []
    for label in {box[1] for box in true}:
        wanted, taken, hits = [box for box in true if box[1] == label], set(), []
        for box in sorted((box for box in given if box[1] == label), key=lambda box: -box[2]):
            overlaps = [iou(box[3:], other[3:]) * (other[0] == box[0]) for other in wanted]
            best = int(np.argmax(overlaps))
            hits.append(overlaps[best] > above and best not in taken)
            taken |= {best} if hits[-1] else set()
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        areas.append(sum(precision[at:].max() for at in np.flatnonzero(hits)) / len(wanted))
    return np.mean(areas)


@pytest.mark.parametrize("seed", range(5))
def test_voc_precision(seed, tmp_path):
    draw, images = random.Random(seed), list("abcdef")

    def boxes(count):
        corners = ([draw.randint(0, 4) + far for far in (0, 0, 7, 7)] for _ in range(count))
        return [(images[n % 6], draw.randrange(3), draw.random(), *it) for n, it in enumerate(corners)]

    def table(key, boxes):
        cells = [" ".join(str(it) for box in boxes if box[0] == image for it in box[1:]) for image in images]
        return [(key, "PredictionString"), *zip(images, cells, strict=True)]

    true, given = boxes(25), boxes(60)
    assert score("siim-covid", tmp_path, table("id", true), table("id", given)) == voc(true, given, 0.5)
    rows = [("image_id", "class_id", "confidence", "x_min", "y_min", "x_max", "y_max"), *true]
    assert score("vinbigdata", tmp_path, rows, table("image_id", given)) == voc(true, given, 0.4)


def test_mean_f1(tmp_path):
    true, given = np.random.RandomState(0).rand(2, 200, 6) < 0.3

    def table(marks):
        return [("Id", "Tags"), *enumerate(" ".join(np.array(list("abcdef"))[row]) for row in marks)]

    expected = f1_score(true, given, average="samples", zero_division=1)
    assert score("facebook", tmp_path, table(true), table(given)) == expected


def test_rescaled_log_loss(tmp_path):
    draws = np.random.RandomState(0)
    labels, given = draws.randint(3, size=50), draws.rand(50, 3)

    def table(values):
        return [("id", "EAP", "HPL", "MWS"), *((n, *row) for n, row in enumerate(values.tolist()))]

    expected = log_loss(labels, given / given.sum(axis=1, keepdims=True))
    assert score("spooky", tmp_path, table(np.eye(3)[labels]), table(given)) == expected


@pytest.mark.parametrize("share", [0.05, 0.15, 0.6, 1])
def test_distance_of_sparse_and_dense_scans(share, tmp_path):
    draws, shape = np.random.RandomState(0), (4, 12, 9)
    true, given = draws.rand(*shape) < 0.012, draws.rand(*shape) < share

    def rows(volume):
        masks = (" ".join(f"{at + 1} 1" for at in np.flatnonzero(plane)) for plane in volume)
        rows = [(f"s_slice_{n}", "stomach", mask, *shape[1:]) for n, mask in enumerate(masks)]
        return [("id", "class", "predicted", "image_width", "image_height"), *rows]

    points = [np.argwhere(volume) / shape for volume in (true, given)]
    distance = max(directed_hausdorff(*pair)[0] for pair in (points, points[::-1])) / np.sqrt(3)
    dice = np.mean(2 * (true & given).sum(axis=(1, 2)) / (true.sum(axis=(1, 2)) + given.sum(axis=(1, 2))))
    assert score("uw-madison", tmp_path, rows(true), rows(given)) == 0.4 * dice + 0.6 * (1 - distance)
