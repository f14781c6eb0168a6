"""The test images lose the outlines of their glomeruli. Those of the larger structures are no labels."""

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    for name in job.read_cells("private/test.csv")["id"]:
        job.remove(f"public/test/{name}.json")
