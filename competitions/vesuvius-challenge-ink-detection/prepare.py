"""The third fragment becomes the test fragment `a`."""

from PIL import Image

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    labels = job.read()
    job.expect(len(labels) == 1, "the labels of fragment 3 are not one row")
    with Image.open(job.source("train/3/ir.png")) as picture:
        job.parts["test"] = labels.assign(Id="a", width=picture.width, height=picture.height)
    job.place("train/3", "public/test/a", without=["inklabels.png", "inklabels_rle.csv", "ir.png"])
