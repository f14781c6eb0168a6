"""A row's geometry is the `.xyz` file in the folder whose name reads as its id."""

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    table, paths = job.read(), job.listing("train.zip!train", "*/*.xyz")
    found = {int(path.parent.name): f"{path.parent.name}/{path.name}" for path in paths}
    geometry = [found.get(number, f"{number}/geometry.xyz") for number in table["id"]]
    job.split(table.assign(**{"@geometry": geometry}))
