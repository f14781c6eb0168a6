from mlebench_ray.datasets.recipes.correction import Correction
from mlebench_ray.datasets.recipes.tfrecords import unlabel_shards


def correct(job: Correction) -> None:
    unlabel_shards(job, "public/test_tfrecords", "*.tfrec")
