"""The recordings of the fourth training archive are the test set."""

import random

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

GESTURES = range(1, 21)


def prepare(job: Job) -> None:
    ids = sorted(path.stem[-4:] for path in job.listing("training4.tar.gz!", "*.zip"))
    table = job.read()
    _, test = job.divide(table, table["Id"].isin(ids))
    job.expect(len(test) == len(ids), "training.csv does not have one row for each test recording")
    draws = random.Random(job.settings["sample_seed"])
    guesses = [" ".join(map(str, draws.sample(GESTURES, len(GESTURES)))) for _ in ids]
    job.parts["sample"] = pd.DataFrame({"Id": ids, "Sequence": guesses})
