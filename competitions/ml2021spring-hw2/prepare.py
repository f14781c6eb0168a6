"""Splits the rows of NumPy arrays, a block at a time."""

import numpy as np
import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

FOLDER = "timit_11/timit_11"
ROWS_AT_ONCE = 20_000


def prepare(job: Job) -> None:
    def load(name: str) -> np.ndarray:
        return np.load(job.source(f"{FOLDER}/{name}"), mmap_mode="r")

    def save(name: str, array: np.ndarray, rows: list[int]) -> None:
        shape = (len(rows), *array.shape[1:])
        header = {"descr": np.lib.format.dtype_to_descr(array.dtype), "fortran_order": False, "shape": shape}
        with job.opened(f"public/{FOLDER}/{name}", binary=True) as file:
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, len(rows), ROWS_AT_ONCE):
                file.write(array[rows[start : start + ROWS_AT_ONCE]].tobytes())

    frames, labels, unlabelled = load("train_11.npy"), load("train_label_11.npy"), len(load("test_11.npy"))
    job.expect(len(frames) == len(labels), "the frames and their labels differ in number")
    train, test = job.split_list(range(len(frames)), test_size=unlabelled / (len(frames) + unlabelled))
    save("train_11.npy", frames, train)
    save("train_label_11.npy", labels, train)
    save("test_11.npy", frames, test)
    job.parts["test"] = pd.DataFrame({"Id": range(len(test)), "ClassId": labels[test]})
