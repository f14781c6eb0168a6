"""The answers keep one box for each image and class. "No finding" is a box of one pixel."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.tables import filled

NO_FINDING = 14
CORNERS = ["x_min", "y_min", "x_max", "y_max"]


def prepare(job: Job) -> None:
    table = job.read()
    for side, rows in zip(("train", "test"), job.split(table, order="shuffled"), strict=True):
        job.parts[f"{side}_images"] = rows[["image_id"]].drop_duplicates()
    _, test = job.split(table)
    boxes = with_corners(test.groupby(["image_id", "class_id"], as_index=False).first())
    job.parts.update(boxes=boxes, gold=submission_of(boxes))


def with_corners(boxes: pd.DataFrame) -> pd.DataFrame:
    boxes = boxes.fillna({"class_name": "0", "rad_id": "0"} | dict.fromkeys(CORNERS, 0))
    boxes.loc[boxes["class_id"] == NO_FINDING, ["x_max", "y_max"]] = 1
    return boxes


def submission_of(boxes: pd.DataFrame) -> pd.DataFrame:
    pieces = filled("{class_id} 1.0 {x_min} {y_min} {x_max} {y_max}", boxes)
    gold = boxes.assign(PredictionString=list(pieces)).groupby("image_id", as_index=False)
    return gold["PredictionString"].agg(" ".join)
