"""Streams the BSON products twice: to list them, then to copy each one's elements to its side."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

# By element type: the size of a fixed value, or what a value adds to the length that it starts with.
FIXED_SIZES = {0x01: 8, 0x07: 12, 0x08: 1, 0x09: 8, 0x0A: 0, 0x10: 4, 0x11: 8, 0x12: 8}
LENGTH_EXTRAS = {0x02: 4, 0x03: 0, 0x04: 0, 0x05: 5}


def prepare(job: Job) -> None:
    source = job.source("train.bson")
    rows = [(integer(product["_id"]), integer(product["category_id"])) for product in products(source)]
    _, test = job.split(pd.DataFrame(rows, columns=["_id", "category_id"]))
    test_ids, examples = set(test["_id"].tolist()), job.settings["example_products"]
    with (
        job.opened("public/train.bson", binary=True) as train_file,
        job.opened("public/test.bson", binary=True) as test_file,
        job.opened("public/train_example.bson", binary=True) as example_file,
    ):
        for product in products(source):
            if integer(product["_id"]) in test_ids:
                del product["category_id"]
                test_file.write(encoded(product))
                continue
            train_file.write(encoded(product))
            if examples:
                example_file.write(encoded(product))
                examples -= 1


def products(path: Path) -> Iterator[dict[str, bytes]]:
    """Each document's top-level elements by name, undecoded."""
    with path.open("rb") as file:
        while head := file.read(4):
            size = int.from_bytes(head, "little") - 4
            if size < 1 or len(body := file.read(size)) < size:
                raise ValueError(f"{path.name} ends in the middle of a product")
            elements, start = {}, 0
            while kind := body[start]:
                value = body.index(0, start) + 1
                if kind in FIXED_SIZES:
                    end = value + FIXED_SIZES[kind]
                else:
                    end = value + int.from_bytes(body[value : value + 4], "little") + LENGTH_EXTRAS[kind]
                elements[body[start + 1 : value - 1].decode()] = body[start:end]
                start = end
            yield elements


def integer(element: bytes) -> int:
    return int.from_bytes(element.partition(b"\0")[2], "little", signed=True)


def encoded(product: dict[str, bytes]) -> bytes:
    body = b"".join(({"_id": product["_id"]} | product).values()) + b"\0"
    return (len(body) + 4).to_bytes(4, "little") + body
