from sklearn.datasets import load_wine

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    data = load_wine(as_frame=True)
    table = data.data.rename(columns=lambda name: name.replace("/", "_"))
    table["cultivar"] = [job.recipe.classes[number] for number in data.target]
    job.split(table.reset_index(names="id"))
