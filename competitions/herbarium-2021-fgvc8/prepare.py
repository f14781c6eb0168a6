from mlebench_ray.datasets.recipes.coco import prepare_herbarium
from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    prepare_herbarium(job, root="", encoding="utf-8")
