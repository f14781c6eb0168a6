"""Names the two parts, whose images the declaration packs."""

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    job.parts.update(
        train=job.read("public/train_labels.csv.zip!train_labels.csv"),
        test=job.read("private/sample_submission.csv"),
    )
