"""The mean angle between the true and the predicted direction."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from mlebench_ray.grading.table import Column, Pairs

ROWS_AT_A_TIME = 2**16
# Sums and differences of larger angles would lose digits.
LARGE_ANGLE = 1e3


def angular_error(pairs: Pairs) -> float:
    columns = [table[name] for table in (pairs.answers, pairs.submission) for name in ("azimuth", "zenith")]
    for column in columns:
        if column.kind not in ("integer", "float"):
            column.reject("holds text or booleans; give angles in radians")

    def total(start: int) -> float:
        azimuth, zenith, given_azimuth, given_zenith = (_angles(column, start) for column in columns)
        # The dot product of the two directions, in three cosines in place of eight.
        apart, together = np.cos(zenith - given_zenith), np.cos(zenith + given_zenith)
        dot = (apart + together + (apart - together) * np.cos(azimuth - given_azimuth)) / 2
        return np.arccos(np.clip(dot, -1, 1)).sum()

    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return sum(threads.map(total, range(0, len(pairs.answers), ROWS_AT_A_TIME))) / len(pairs.answers)


def _angles(column: Column, start: int) -> np.ndarray:
    angles = Column(column.name, column.cells.slice(start, ROWS_AT_A_TIME), column.is_submitted).finite()
    return np.arctan2(np.sin(angles), np.cos(angles)) if abs(angles).max() > LARGE_ANGLE else angles
