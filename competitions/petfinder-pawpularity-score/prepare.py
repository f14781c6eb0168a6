import numpy as np

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    _, test = job.split(job.read())
    draws = np.random.default_rng(job.settings["sample_seed"])
    job.parts["sample"] = test.assign(Pawpularity=draws.uniform(1, 100, len(test)).round(2))
