import numpy as np

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    _, test = job.split(job.read())
    draws = np.random.RandomState(job.settings["sample_seed"])
    job.parts["sample"] = test.assign(score=draws.randint(1, 7, len(test)))
