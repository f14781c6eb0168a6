"""The sample asks for Kaggle's range of weeks, wherever the test visits end."""

import pandas as pd

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    answers = job.read("private/test.csv")
    weeks = sorted({*job.competition.script("grade").WEEKS, *answers["Weeks"]})
    ids = [f"{patient}_{week}" for patient in answers["Patient"].unique() for week in weeks]
    job.parts["weeks"] = pd.DataFrame({"Patient_Week": ids})
