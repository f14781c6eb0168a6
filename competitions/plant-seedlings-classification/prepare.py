"""An image's folder is its label."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    rows = [(path.name, path.parent.name) for path in job.listing("train", "*/*.png")]
    job.split(pd.DataFrame(rows, columns=["file", "species"]))
