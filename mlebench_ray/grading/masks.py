"""Run-length masks, kept as intervals so that time and memory follow the runs and not the pixels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mlebench_ray.grading.table import Column, Table
from mlebench_ray.grading.tokens import Tokens


@dataclass(frozen=True)
class Masks:
    """Disjoint runs in rising order. A run covers the pixels `start <= p < end` of its row, from 0."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    pixels: np.ndarray  # of each row's image

    @classmethod
    def decode(cls, column: Column, pixels: np.ndarray, cells: pa.ChunkedArray | None = None) -> "Masks":
        """Reads `start length` pairs as the reference does: it drops whatever lies beyond the image."""
        tokens = Tokens.split(column, column.texts() if cells is None else cells)
        numbers, counts = tokens.integers(), tokens.counts(len(column))
        if (numbers < 1).any():
            column.reject("has a start or a length below 1; pixels are numbered from 1")
        if ((counts % 2 == 1) & (counts > 3)).any():
            column.reject("has an odd count of numbers in a cell; give pairs of start and length")
        # A lone number is no run, and the third of three is a start that shares the length before it.
        places = tokens.places()
        at = np.flatnonzero((places % 2 == 0) & (counts[tokens.rows] > 1))
        rows, starts = tokens.rows[at], numbers[at] - 1
        lengths = numbers[np.where(places[at] + 1 < counts[rows], at + 1, at - 1)]
        if ((starts[1:] < starts[:-1]) & (rows[1:] == rows[:-1])).any():
            column.reject("has runs out of order; list them by rising start")
        is_inside = starts < pixels[rows]
        rows, starts, ends = rows[is_inside], starts[is_inside], (starts + lengths)[is_inside]
        if ((starts[1:] < ends[:-1]) & (rows[1:] == rows[:-1])).any():
            column.reject("has runs that overlap; cover each pixel once")
        return cls(rows, starts, np.minimum(ends, pixels[rows]), pixels)

    def areas(self) -> np.ndarray:
        return np.bincount(self.rows, self.ends - self.starts, minlength=len(self.pixels))

    def shared_with(self, other: "Masks") -> np.ndarray:
        """How many pixels each of these masks has in common with the same row of `other`."""
        origins = np.cumsum(other.pixels) - other.pixels
        starts = np.append(0, origins[other.rows] + other.starts)
        lengths = np.append(0, other.ends - other.starts)
        earlier = np.cumsum(lengths) - lengths

        def covered_before(points: np.ndarray) -> np.ndarray:
            run = np.searchsorted(starts, points, side="right") - 1
            return earlier[run] + np.minimum(points - starts[run], lengths[run])

        origin = origins[self.rows]
        shared = covered_before(origin + self.ends) - covered_before(origin + self.starts)
        return np.bincount(self.rows, shared, minlength=len(self.pixels))


def image_pixels(answers: Table, height: str, width: str) -> np.ndarray:
    return (answers[height].finite() * answers[width].finite()).astype(np.int64)
