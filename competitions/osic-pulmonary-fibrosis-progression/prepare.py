"""A test patient's first visit is public. Every week in the range of the test visits is asked for."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    _, visits = job.split(job.read())
    keys = ["Patient", "Weeks"]
    job.expect(not visits.duplicated(keys).any(), "a test patient has two visits in one week")
    job.parts["first_visits"] = visits.sort_values(keys).groupby("Patient", as_index=False).first()
    weeks = range(visits["Weeks"].min(), visits["Weeks"].max() + 1)
    grid = [(patient, week) for patient in visits["Patient"].unique() for week in weeks]
    job.parts["weeks"] = pd.DataFrame(grid, columns=keys).merge(visits, on=keys, how="left")
