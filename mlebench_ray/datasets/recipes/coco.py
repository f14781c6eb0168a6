"""Image collections described by parallel lists of annotations and images, split category by category."""

import random
from collections import defaultdict
from typing import Any

import pandas as pd

from mlebench_ray.datasets.recipes.correction import Correction
from mlebench_ray.datasets.recipes.job import Job

Record = dict[str, Any]
# Annotations, each with its image.
Pairs = list[tuple[Record, Record]]

STYLE: dict[str, Any] = {"indent": 4, "sort_keys": True}
# Above every official test id, and still in a folder of three digits.
FIRST_CORRECTED_ID = 500_000


def split_by_category(job: Job, metadata: Record, id_key: str = "id") -> tuple[Pairs, Pairs]:
    """A category below the setting `smallest_drawn` gives its last pair to the test, if it has another."""
    categories: dict[int, Pairs] = defaultdict(list)
    for annotation, image in zip(metadata["annotations"], metadata["images"], strict=True):
        job.expect(annotation["image_id"] == image[id_key], "the annotations and the images are not in step")
        categories[annotation["category_id"]].append((annotation, image))
    train: Pairs = []
    test: Pairs = []
    for pairs in categories.values():
        if len(pairs) >= job.settings["smallest_drawn"]:
            kept, held_out = job.split_list(pairs)
        else:
            cut = max(1, len(pairs) - 1)
            kept, held_out = pairs[:cut], pairs[cut:]
        train += kept
        test += held_out
    random.Random(job.settings["shuffle_seed"]).shuffle(test)
    return train, test


def write_training(job: Job, name: str, metadata: Record, train: Pairs) -> None:
    lists = {"annotations": [annotation for annotation, _ in train], "images": [image for _, image in train]}
    job.write_json(name, metadata | lists, **STYLE)


def write_test(job: Job, name: str, metadata: Record, test: Pairs) -> None:
    content = {
        "images": [image for _, image in test],
        "info": metadata["info"],
        "licenses": metadata["licenses"],
    }
    job.write_json(name, content, **STYLE)


def numbered_answers(test: Pairs) -> pd.DataFrame:
    return pd.DataFrame({"Id": range(len(test)), "Predicted": [label["category_id"] for label, _ in test]})


def prepare_herbarium(job: Job, root: str, encoding: str) -> None:
    """The layout of 2020 and 2021: training images keep their names, test images are numbered."""
    metadata = job.read_json(f"{root}train/metadata.json", encoding)
    train, test = split_by_category(job, metadata)
    for _, image in train:
        job.place(f"{root}train/{image['file_name']}", f"public/{root}train/{image['file_name']}")
    for number, (_, image) in enumerate(test):
        name = f"images/{number // 1000:03}/{number}.jpg"
        # A link's inode number and times would tell the species' folder.
        job.place(f"{root}train/{image['file_name']}", f"public/{root}test/{name}", link=False)
        image.update(id=str(number), file_name=name)
    write_training(job, f"public/{root}train/metadata.json", metadata, train)
    write_test(job, f"public/{root}test/metadata.json", metadata, test)
    job.parts["test"] = numbered_answers(test)


def corrected_id(number: int) -> int:
    return FIRST_CORRECTED_ID + number


def correct_herbarium(job: Correction, folder: str) -> None:
    """Numbers the test images of 2020 and 2021 by their content."""

    def file_name(number: str) -> str:
        return f"images/{int(number) // 1000:03}/{number}.jpg"

    ids = job.renumber("Id", corrected_id, lambda number: f"{folder}/{file_name(number)}")
    metadata = job.read_json(f"{folder}/metadata.json")
    images = {image["id"]: image for image in metadata["images"]}
    listed = [images[old] | {"id": new, "file_name": file_name(new)} for old, new in ids.items()]
    job.write_json(f"{folder}/metadata.json", metadata | {"images": listed}, **STYLE)
