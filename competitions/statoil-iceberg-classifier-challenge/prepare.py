"""Test images keep only the fields that Kaggle's test file has."""

import json

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.units import MIB


def prepare(job: Job) -> None:
    # Only the first object of this very large file matters.
    with job.source("test.json.7z!data/processed/test.json").open(encoding="utf-8") as file:
        shown, _ = json.JSONDecoder().raw_decode(file.read(16 * MIB).partition("[")[2].lstrip())
    train, test = job.split_list(job.read_json("train.json.7z!data/processed/train.json"))
    job.write_json("public/train.json.7z!train.json", train)
    job.write_json("public/test.json.7z!test.json", [{key: image[key] for key in shown} for image in test])
    for side, images in (("train", train), ("test", test)):
        rows = [(image["id"], int(image["is_iceberg"])) for image in images]
        job.parts[side] = pd.DataFrame(rows, columns=["id", "is_iceberg"])
