"""Names the images of both parts, whose depths the declaration writes."""

import pandas as pd

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    both = pd.concat(job.read(f"public/{name}.csv") for name in ("train", "sample_submission"))
    job.expect(both["id"].isin(job.read("raw/depths.csv")["id"]).all(), "depths.csv lacks an image")
    job.parts["both"] = both
