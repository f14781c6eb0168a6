"""Splits the camera locations, then moves locations across until the test share of images is nearly met."""

import math
from collections import Counter

import numpy as np
import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

TRAIN_FILE = "iwildcam2020_train_annotations.json"
TEST_FILE = "iwildcam2020_test_information.json"


def prepare(job: Job) -> None:
    labelled, unlabelled = job.read_json(TRAIN_FILE), job.read_json(TEST_FILE)
    images, annotations = as_table_rows(labelled["images"]), as_table_rows(labelled["annotations"])
    locations = held_out_locations(job, Counter(image["location"] for image in images))
    test_images = [image for image in images if image["location"] in locations]
    test_ids = {image["id"] for image in test_images}
    ids = pd.DataFrame({"id": [image["id"] for image in images]})
    job.divide(ids, [image["location"] in locations for image in images])
    training = {
        "annotations": [annotation for annotation in annotations if annotation["image_id"] not in test_ids],
        "images": [image for image in images if image["location"] not in locations],
    }
    for name, records, raw in (
        (TRAIN_FILE, training, labelled),
        (TEST_FILE, {"images": test_images}, unlabelled),
    ):
        shared = {"categories": as_table_rows(raw["categories"]), "info": raw["info"]}
        job.write_json(f"public/{name}", records | shared)
    rows = [(it["image_id"], it["category_id"]) for it in annotations if it["image_id"] in test_ids]
    answers = pd.DataFrame(rows, columns=["Id", "Category"])
    draws = np.random.RandomState(job.settings["sample_seed"])
    guesses = draws.randint(0, job.settings["sample_categories"], len(answers))
    job.parts.update(answers=answers, sample=answers.assign(Category=guesses))


def held_out_locations(job: Job, sizes: Counter) -> set:
    train, test = job.split_list(list(sizes))

    def share() -> float:
        # The official split counts the test images twice in the whole.
        held_out = sum(sizes[location] for location in test)
        return held_out / (sizes.total() + held_out)

    while share() < job.rule.test_size:
        test.append(train.pop())
    while share() > job.rule.test_size:
        train.append(test.pop())
    return set(test)


def as_table_rows(records: list[dict]) -> list[dict]:
    """Records as pandas 2 gives them back: with every key, and numbers with gaps as floats."""
    columns = {}
    for key in dict.fromkeys(key for record in records for key in record):
        cells = [record.get(key, math.nan) for record in records]
        kinds = set(map(type, cells))
        if len(kinds) > 1 and kinds <= {int, float, type(None)}:
            cells = [math.nan if cell is None else float(cell) for cell in cells]
        columns[key] = cells
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
