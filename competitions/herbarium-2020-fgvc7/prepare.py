from mlebench_ray.datasets.recipes.coco import prepare_herbarium
from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    # The real metadata is not valid UTF-8.
    prepare_herbarium(job, root="nybg2020/", encoding="latin-1")
