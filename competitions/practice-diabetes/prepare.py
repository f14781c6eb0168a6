from sklearn.datasets import load_diabetes

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    table = load_diabetes(as_frame=True, scaled=False).frame
    job.split(table.rename(columns={"target": "progression"}).reset_index(names="id"))
