"""Splits the pages. The answers are the clean test pages, one row for each pixel."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    _, test = job.split_list([path.name for path in job.listing("train.zip!train", "*.png")])
    job.place("train.zip!train", "public/", without=test)
    job.place("train_cleaned.zip!train_cleaned", "public/", without=test)
    for name in test:
        job.place(f"train.zip!train/{name}", "public/test/")
    pages = [pixels(job.source(f"train_cleaned.zip!train_cleaned/{name}")) for name in sorted(test)]
    job.parts["test"] = pd.concat(pages, ignore_index=True)


def pixels(path: Path) -> pd.DataFrame:
    with Image.open(path) as page:
        levels = np.asarray(page.convert("L"))
    page_id, places = path.stem, product(*(range(1, size + 1) for size in levels.shape))
    ids = [f"{page_id}_{row}_{column}" for row, column in places]
    return pd.DataFrame({"id": ids, "value": levels.ravel() / 255.0})
