"""Joins each test image's size from the table of information."""

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    masks = job.read()
    _, test = job.split(masks)
    information = job.read("HuBMAP-20-dataset_information.csv")
    ids = information["image_file"].str.replace(".tiff", "", regex=False)
    job.expect(
        all((ids == name).sum() == 1 for name in test["id"]), "a test image lacks its one row of sizes"
    )
    job.parts["information"] = information[ids.isin(masks["id"])]
    job.parts["test"] = test.merge(information.assign(id=ids), on="id", how="left")
