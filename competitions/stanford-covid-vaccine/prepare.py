"""Draws the test molecules from those with a clean signal. There is one answer for each base."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import permutation


def prepare(job: Job) -> None:
    table = pd.read_json(job.source("train.json"), lines=True)
    shown = pd.read_json(job.source("test.json"), lines=True).columns
    clean, size = table.index[table["SN_filter"] > 0], int(job.rule.test_size * len(table))
    job.expect(0 < size <= len(clean), f"{len(clean)} clean records do not give a test part of {size}")
    train, test = job.divide(table, table.index.isin(clean[permutation(len(clean), job.rule.seed)[:size]]))
    for side, part in (("train", train), ("test", test[shown])):
        with job.writing(f"public/{side}.json") as path:
            part.assign(index=range(len(part))).to_json(path, orient="records", lines=True)

    targets, rows = job.recipe.classes, []
    for molecule in test.to_dict("records"):
        name, scored = molecule["id"], molecule["seq_scored"]
        job.expect(
            all(len(molecule[it]) == scored for it in targets), f"{name} does not have {scored} values"
        )
        for at in range(molecule["seq_length"]):
            values = [float(molecule[target][at]) if at < scored else 0.0 for target in targets]
            rows.append((f"{name}_{at}", *values, at < scored))
    job.parts["bases"] = pd.DataFrame(rows, columns=["id_seqpos", *targets, "keep"])
