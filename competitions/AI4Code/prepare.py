"""Fills a quota of test notebooks with whole families of forks."""

from collections import Counter

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import permutation


def prepare(job: Job) -> None:
    notebooks = job.read()
    notebooks = notebooks.iloc[permutation(len(notebooks), job.rule.seed)]
    room, chosen = job.rule.test_size, []
    for family, size in Counter(notebooks[job.rule.by]).items():
        if size <= room:
            room -= size
            chosen.append(family)
    job.expect(room == 0 or not job.verify, f"whole families leave {room} places of the quota unfilled")
    _, test = job.divide(notebooks, notebooks[job.rule.by].isin(chosen))
    orders = job.read("train_orders.csv")
    answers = orders[orders["id"].isin(test["id"])]
    job.expect(len(answers) == len(test), "train_orders.csv does not have one row for each test notebook")
    as_stored = [" ".join(job.read_json(f"train/{name}.json")["cell_type"]) for name in answers["id"]]
    job.parts["answers"] = answers.assign(**{"@as_stored": as_stored})
