"""Test requests keep only the fields that Kaggle's test file has."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

TARGET = "requester_received_pizza"


def prepare(job: Job) -> None:
    labelled, unlabelled = job.read_json("train.json"), job.read_json("test.json")
    train, test = job.split_list(labelled, test_size=len(unlabelled) / (len(labelled) + len(unlabelled)))
    questions = [{key: request[key] for key in unlabelled[0]} for request in test]
    for side, requests in (("train", train), ("test", questions)):
        job.write_json(f"public/{side}.json", requests, indent=4)
        job.place(job.public / f"{side}.json", f"public/{side}.zip!")
    rows = [(request["request_id"], int(request[TARGET])) for request in test]
    job.parts["test"] = pd.DataFrame(rows, columns=["request_id", TARGET])
