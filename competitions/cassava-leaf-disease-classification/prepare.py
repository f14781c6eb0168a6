"""Splits the TFRecord shards. Each row follows the shard that holds its image."""

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.tfrecords import image_names, place_shards


def prepare(job: Job) -> None:
    train, test = job.split_list(
        [path for path in job.listing("train_tfrecords", "*.tfrec") if path.is_file()]
    )
    table = job.read()
    job.divide(table, table["image_id"].isin(image_names(test)))
    place_shards(job, train, "public/train_tfrecords/ld_train")
    place_shards(job, test, "public/test_tfrecords/ld_test")
