"""The images have to be in the download, although the official edition publishes none of them."""

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    table = job.read()
    for name in table["name"]:
        job.source(f"train.7z!train/{name}.jpg")
    job.split(table)
