"""The answers get every separate lesion. Of boxes that overlap the first stands, as it does officially."""

import pandas as pd

from mlebench_ray.datasets.recipes.correction import Correction

KEYS = ["image_id", "class_id"]
CORNERS = ["x_min", "y_min", "x_max", "y_max"]


def correct(job: Correction) -> None:
    script = job.competition.script("prepare")
    official, marks = job.read("private/answers.csv"), job.read("raw/train.csv")
    marks = script.with_corners(marks[marks["image_id"].isin(official["image_id"])])
    firsts = marks.groupby(KEYS, as_index=False).first()
    job.expect(
        firsts[KEYS + CORNERS].to_numpy().tolist() == official[KEYS + CORNERS].to_numpy().tolist(),
        "train.csv does not give the official answers",
    )
    rows = [row for _, group in marks.groupby(KEYS) for row in _separate(group)]
    boxes = marks.loc[rows, official.columns]
    job.parts.update(boxes=boxes, gold=script.submission_of(boxes))


def _separate(marks: pd.DataFrame) -> list[int]:
    kept: dict[int, list[float]] = {}
    for row, *box in marks[CORNERS].itertuples():
        if not any(_overlap(box, other) for other in kept.values()):
            kept[row] = box
    return list(kept)


def _overlap(one: list[float], other: list[float]) -> bool:
    return all(max(one[axis], other[axis]) < min(one[axis + 2], other[axis + 2]) for axis in (0, 1))
