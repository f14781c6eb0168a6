"""A whale with several photographs has one on each side. A whale unseen in training is a new whale."""

from collections import defaultdict

import numpy as np

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import permutation


def prepare(job: Job) -> None:
    table = job.read()
    photographs = defaultdict(list)
    for row, whale in enumerate(table["Id"]):
        photographs[whale].append(row)
    draws = np.random.default_rng(job.rule.seed)
    test_rows, undecided = [], []
    for rows in photographs.values():
        if len(rows) > 1:
            _, second, *others = (rows[at] for at in permutation(len(rows), job.rule.seed))
            test_rows.append(second)
            undecided += others
        elif draws.random() >= 1 - job.rule.test_size:
            test_rows += rows
    test_rows += job.split_list(sorted(undecided))[1]
    train, test = job.divide(table, table.index.isin(test_rows))
    job.parts["test"] = test.assign(Id=test["Id"].where(test["Id"].isin(train["Id"]), "new_whale"))
