"""Joins the two parts, and splits them anew by sentence."""

import pandas as pd

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    parts = [job.read_cells(name) for name in ("public/train.tsv.zip!train.tsv", "private/answers.csv")]
    job.split(pd.concat(parts).sort_values("PhraseId", key=lambda ids: ids.astype(int)))
