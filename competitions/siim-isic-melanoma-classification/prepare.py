"""The images of two TFRecord shards are the test set."""

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.tfrecords import image_names, place_shards


def prepare(job: Job) -> None:
    test = [job.source(f"tfrecords/{name}") for name in sorted(job.settings["test_shards"])]
    train = [path for path in job.listing("tfrecords", "train*.tfrec") if path not in test]
    table = job.read()
    job.divide(table, table["image_name"].isin(image_names(test)))
    place_shards(job, train, "public/tfrecords/train")
    place_shards(job, test, "public/tfrecords/test")
