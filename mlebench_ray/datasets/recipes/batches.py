"""Splits a table that may not fit in memory: rows are dealt to files on disk, then read back in order."""

import pickle
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlebench_ray.datasets.recipes.declaration import Read
from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import split_positions
from mlebench_ray.datasets.recipes.tables import read_batches


def split_in_batches(job: Job, read: Read, size: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """The test part and then the training part, `size` rows at a time, each batch with its part's name."""
    path = job.source(read.path)
    count, first_rows = 0, []
    for batch in read_batches(path, read, size):
        count += len(batch)
        first_rows.append(batch.head(1).copy())
    train, test = split_positions(count, job.rule)
    # A column of integers is one of floats if any batch has a gap or a fraction in it.
    types = pd.concat(first_rows).dtypes
    # Where each row ends up. The training part starts at a fresh batch.
    test_batches = -(-len(test) // size)
    places = np.empty(count, dtype=np.int64)
    places[test] = np.arange(len(test))
    places[train] = np.arange(test_batches * size, test_batches * size + len(train))
    del train, test

    pieces = defaultdict(list)
    for batch in read_batches(path, read, size):
        own = places[batch.index]
        for number, rows in batch.astype(types).groupby(own // size):
            pieces[number].append(job.scratch / f"batch-{number}-{batch.index[0]}")
            pieces[number][-1].write_bytes(pickle.dumps(rows))
    for number, files in sorted(pieces.items()):
        batch = pd.concat([pickle.loads(file.read_bytes()) for file in files])
        for file in files:
            file.unlink()
        yield "test" if number < test_batches else "train", batch.iloc[np.argsort(places[batch.index])]
