"""There is one answer for each breast. The sample predicts the training part's rate of cancer."""

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.tables import filled


def prepare(job: Job) -> None:
    train, test = job.split(job.read())
    test = test.assign(prediction_id=list(filled("{patient_id}_{laterality}", test)))
    breasts = test[["prediction_id", "cancer"]].drop_duplicates("prediction_id")
    job.parts.update(test=test, breasts=breasts, sample=breasts.assign(cancer=train["cancer"].mean()))
