from mlebench_ray.datasets.recipes import coco
from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    coco.correct_herbarium(job, "public/nybg2020/test")
