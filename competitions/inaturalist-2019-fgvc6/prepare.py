"""Splits each species on its own. Test images lose the folders that name their species."""

import pandas as pd

from mlebench_ray.datasets.recipes import coco
from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    metadata = job.read_json("train2019.json")
    train, test = coco.split_by_category(job, metadata)
    archive = "" if (job.raw / "train_val2019").is_dir() else "train_val2019.tar.gz!"
    for _, image in train:
        member = image["file_name"].partition("/")[2]
        job.place(archive + image["file_name"], f"public/train_val2019.tar.gz!{member}")
    for _, image in test:
        job.place(archive + image["file_name"], "public/test2019.tar.gz!")
        image["file_name"] = "test2019/" + image["file_name"].rpartition("/")[2]
    coco.write_training(job, "public/train2019.json", metadata, train)
    coco.write_test(job, "public/test2019.json", metadata, test)
    rows = [(image["id"], annotation["category_id"]) for annotation, image in test]
    job.parts["test"] = pd.DataFrame(rows, columns=["id", "predicted"])
