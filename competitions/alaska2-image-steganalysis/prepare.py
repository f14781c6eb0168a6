"""Each test image is its cover or one altered version, drawn at random."""

import random

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    methods = job.settings["methods"]
    train, test = job.split_list([path.name for path in job.listing("Cover", "*.jpg")])
    for number, name in enumerate(train, 1):
        for folder in ("Cover", *methods):
            job.place(f"{folder}/{name}", f"public/{folder}/{number:05}.jpg")
    draws = random.Random(job.settings["draw_seed"])
    draws.shuffle(test)
    rows = []
    for number, name in enumerate(test, 1):
        label = draws.choice([0, 1])
        folder = draws.choice(methods) if label else "Cover"
        rows.append({"Id": f"{number:04}.jpg", "Label": label, "@source": f"{folder}/{name}"})
    job.parts["test"] = pd.DataFrame(rows)
