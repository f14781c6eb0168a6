"""Splits the drives by date. The test drives' ground truth becomes the answers."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

COLUMNS = ["tripId", "UnixTimeMillis", "LatitudeDegrees", "LongitudeDegrees"]


def prepare(job: Job) -> None:
    drives = [path.name for path in job.listing("train") if path.is_dir()]
    _, test = job.split(pd.DataFrame({"drive": drives, "date": [date_of(drive) for drive in drives]}))
    trips = []
    for drive in test["drive"]:
        phones = [path.parent.name for path in job.listing(f"train/{drive}", "*/ground_truth.csv")]
        job.expect(phones, f"train/{drive} holds no ground_truth.csv")
        for phone in phones:
            truth = job.read(f"train/{drive}/{phone}/ground_truth.csv", floats="legacy")
            trips.append(truth.assign(tripId=f"{drive}-{phone}")[COLUMNS])
    job.parts["positions"] = pd.concat(trips, ignore_index=True)


def date_of(drive: str) -> str:
    parts = drive.split("-")[:3]
    if len(parts) < 3 or not all(part.isdigit() for part in parts):
        raise ValueError(f"the name of train/{drive} does not start with a date")
    return f"{parts[0]}-{parts[1]:0>2}-{parts[2]:0>2}"
