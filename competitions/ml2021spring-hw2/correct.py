"""Puts the frames back in the order of time, and holds out the last of them."""

import numpy as np
import pandas as pd

from mlebench_ray.datasets.recipes.correction import Correction
from mlebench_ray.datasets.recipes.splits import permutation

FOLDER = "public/timit_11/timit_11"
ROWS_AT_ONCE = 20_000


def correct(job: Correction) -> None:
    test, train, train_labels = (
        np.load(job.source(f"{FOLDER}/{name}.npy"), mmap_mode="r")
        for name in ("test_11", "train_11", "train_label_11")
    )
    test_labels = job.read_cells("private/answers.csv")["ClassId"].to_numpy().astype(train_labels.dtype)
    # Where each frame is among the official test frames followed by the official training frames.
    places = np.argsort(permutation(len(test) + len(train), job.competition.preparation["split"]["seed"]))
    labels = np.concatenate([test_labels, train_labels])[places]

    def save(name: str, rows: np.ndarray) -> None:
        shape = (len(rows), *train.shape[1:])
        with job.writing(f"{FOLDER}/{name}.npy") as path:
            frames = np.lib.format.open_memmap(path, "w+", train.dtype, shape)
            for start in range(0, len(rows), ROWS_AT_ONCE):
                own, block = rows[start : start + ROWS_AT_ONCE], frames[start : start + ROWS_AT_ONCE]
                was_test = own < len(test)
                block[was_test], block[~was_test] = test[own[was_test]], train[own[~was_test] - len(test)]
            frames.flush()

    save("train_11", places[: len(train)])
    save("test_11", places[len(train) :])
    with job.opened(f"{FOLDER}/train_label_11.npy", binary=True) as file:
        np.save(file, labels[: len(train)])
    job.parts["test"] = pd.DataFrame({"Id": range(len(test)), "ClassId": labels[len(train) :]})
