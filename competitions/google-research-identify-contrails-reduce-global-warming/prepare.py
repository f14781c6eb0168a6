"""Test records keep their bands only. Their masks become run-length answers."""

import random

import numpy as np
import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

BANDS = [f"band_{number:02}.npy" for number in range(8, 17)]
MASKS = ["human_pixel_masks.npy", "human_individual_masks.npy"]


def prepare(job: Job) -> None:
    size = len(job.read_json("validation_metadata.json"))
    train, test = job.split_list(job.read_json("train_metadata.json"), test_size=size)
    job.write_json("public/train_metadata.json", train)
    for side, entries, names in (("train", train, BANDS + MASKS), ("test", test, BANDS)):
        for entry in entries:
            for name in names:
                job.place(f"train/{entry['record_id']}/{name}", f"public/{side}/{entry['record_id']}/")
    draws, rows = random.Random(job.settings["sample_seed"]), []
    for record in (entry["record_id"] for entry in test):
        mask = np.load(job.source(f"train/{record}/{MASKS[0]}"))
        height, width = np.load(job.source(f"train/{record}/{BANDS[0]}"), mmap_mode="r").shape[:2]
        rows.append((record, run_lengths(mask), height, width, draws.choice(job.settings["sample_guesses"])))
    job.parts["test"] = pd.DataFrame(
        rows, columns=["record_id", "encoded_pixels", "height", "width", "@guess"]
    )


def run_lengths(mask: np.ndarray) -> str:
    edges = np.flatnonzero(np.diff(mask.ravel(order="F") == 1, prepend=False, append=False)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges.tolist())) or "-"
