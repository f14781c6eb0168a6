"""The test requests lose the name of the giver."""

from mlebench_ray.datasets.recipes.correction import Correction

GIVER = "giver_username_if_known"


def correct(job: Correction) -> None:
    requests = job.read_json("public/test.json")
    questions = [{key: value for key, value in request.items() if key != GIVER} for request in requests]
    job.write_json("public/test.json", questions, indent=4)
    job.place(job.public / "test.json", "public/test.zip!")
