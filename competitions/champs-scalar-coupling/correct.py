"""Names the molecules, whose structures the declaration writes."""

import pandas as pd

from mlebench_ray.datasets.recipes.correction import Correction

KEY = "molecule_name"


def correct(job: Correction) -> None:
    train, test = (job.read(f"public/{name}.csv")[[KEY]].drop_duplicates() for name in ("train", "test"))
    job.parts.update(test=test, both=pd.concat([train, test]))
    job.expect(
        job.parts["both"][KEY].isin(job.read("raw/structures.csv")[KEY]).all(),
        "structures.csv lacks a molecule",
    )
