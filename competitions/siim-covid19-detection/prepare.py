"""Images follow their study. The answers list the test studies, then the test images."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    studies = job.read()
    train, test = job.split(studies.assign(**{"@study": studies["id"].str.removesuffix("_study")}))
    images = job.read("train_image_level.csv", types={"StudyInstanceUID": "str"})
    owners = images["StudyInstanceUID"] + "_study"
    job.expect(owners.isin(studies["id"]).all(), "an image belongs to no listed study")
    job.parts["train_images"] = images[owners.isin(train["id"])]
    test, test_images = test.sort_values("id"), images[owners.isin(test["id"])].sort_values("id")
    findings = [job.recipe.classes[at] for at in test.iloc[:, 1:5].to_numpy().argmax(axis=1)]
    job.parts["answers"] = pd.DataFrame(
        {
            "id": [*test["id"], *test_images["id"]],
            "PredictionString": [*(f"{finding} 1 0 0 1 1" for finding in findings), *test_images["label"]],
            "@nothing": ["negative"] * len(test) + ["none"] * len(test_images),
        }
    )
