"""Leaves the test questions out of the training set. The answers stay as they are."""

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    train, test = (job.read_cells(f"public/{name}.csv") for name in ("train", "test"))
    is_tested = train["question_title"].isin(test["question_title"])
    if is_tested.any():
        job.write_text("public/train.csv", train[~is_tested].to_csv(index=False, lineterminator="\n"))
