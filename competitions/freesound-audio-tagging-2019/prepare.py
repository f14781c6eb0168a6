"""Keeps Kaggle's download as it is. The answers are the test labels that were published later."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    clips = job.read()
    clips = clips[clips["usage"] == "Private"]
    sample = job.read("sample_submission.csv")
    job.expect(
        sorted(sample["fname"]) == sorted(clips["fname"]), "the sample and the labels list other clips"
    )
    labels = [str(cell).split(",") for cell in clips["labels"]]
    tags = {tag: [int(tag in own) for own in labels] for tag in sample.columns[1:]}
    job.parts["test"] = pd.DataFrame({"fname": clips["fname"].tolist(), **tags})
    for path in job.listing("."):
        if "FSDKaggle2019.meta" not in path.name:
            job.place(path, "public/")
