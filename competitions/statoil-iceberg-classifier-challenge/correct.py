"""Moves the test images that have no incidence angle into the training set."""

from mlebench_ray.datasets.recipes.correction import Correction

TRAIN, TEST = "public/train.json.7z!train.json", "public/test.json.7z!test.json"


def correct(job: Correction) -> None:
    train, test, answers = job.read_json(TRAIN), job.read_json(TEST), job.read_cells("private/test.csv")
    labels = dict(zip(answers["id"], answers["is_iceberg"], strict=True))
    kept = [image for image in test if image["inc_angle"] != "na"]
    moved = [image | {"is_iceberg": int(labels[image["id"]])} for image in test if image["inc_angle"] == "na"]
    job.write_json(TRAIN, train + moved)
    job.write_json(TEST, kept)
    job.parts["test"] = answers[answers["id"].isin([image["id"] for image in kept])]
