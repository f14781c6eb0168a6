"""The labels are in the file names. Training images are numbered anew for each animal."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    names = [path.name for path in job.listing("train.zip!train", "*.jpg")]
    rows = [(name, "cat" if "cat" in name else "dog", int("dog" in name)) for name in names]
    train, _ = job.split(pd.DataFrame(rows, columns=["id", "animal", "label"]))
    job.parts["train"] = train.assign(number=train.groupby("animal").cumcount())
