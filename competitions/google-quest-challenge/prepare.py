"""A rank correlation needs every target to vary, so the rarest one is given a test row if it has none."""

import numpy as np

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import split_rows


def prepare(job: Job) -> None:
    table, targets = job.read(), list(job.recipe.classes)
    train_rows, test_rows = split_rows(table, job.rule)
    rarest = table["question_type_spelling"].to_numpy()
    if len(np.unique(rarest[test_rows])) == 1:
        first = np.argmax(rarest[train_rows] != 0)
        train_rows[first], test_rows[0] = test_rows[0], train_rows[first]
    test = table.iloc[test_rows]
    job.expect((test[targets].nunique() > 1).all(), "a target is constant in the test part")
    job.parts.update(
        train=table.iloc[train_rows],
        questions=test.drop(columns=targets),
        answers=test[["qa_id", *targets]],
        sample=test[["qa_id"]].assign(**dict.fromkeys(targets, np.linspace(0, 1, len(test)))),
    )
