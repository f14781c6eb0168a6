from sklearn.datasets import load_breast_cancer

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    data = load_breast_cancer(as_frame=True)
    table = data.data.rename(columns=lambda name: name.replace(" ", "_"))
    table["malignant"] = (data.target_names[data.target] == "malignant").astype(int)
    job.split(table.reset_index(names="id"))
