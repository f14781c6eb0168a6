"""Seeded splits. They rest on NumPy's legacy generator alone, whose stream is frozen."""

import math

import numpy as np
import pandas as pd

from mlebench_ray.datasets.recipes.declaration import WORKING, Renumber, Split
from mlebench_ray.datasets.recipes.tables import require_columns

Positions = tuple[np.ndarray, np.ndarray]


def permutation(count: int, seed: int) -> np.ndarray:
    """The order in which pandas' `sample` and scikit-learn's `train_test_split` draw."""
    return np.random.RandomState(seed).permutation(count)


def split_positions(count: int, split: Split) -> Positions:
    """Training and test positions among `count` items, as `train_test_split` gives them."""
    if split.train_size:
        tests = count - math.floor(split.train_size * count)
    else:
        tests = split.test_size if isinstance(split.test_size, int) else math.ceil(split.test_size * count)
    if not 0 < tests < count:
        raise ValueError(f"{count} items are too few for a test part of {tests} and a training part")
    shuffled = permutation(count, split.seed)
    train, test = shuffled[tests:], shuffled[:tests]
    return (np.sort(train), np.sort(test)) if split.order == "raw" else (train, test)


def split_rows(table: pd.DataFrame, split: Split) -> Positions:
    """Positions of the training and the test rows. Rows that agree in `split.by` stay together."""
    if split.by is None:
        return split_positions(len(table), split)
    require_columns(table, [split.by])
    codes, groups = pd.factorize(table[split.by], sort=split.groups == "sorted", use_na_sentinel=False)
    train, test = split_positions(len(groups), split)
    ranks = np.argsort(np.concatenate([test, train]))[codes]
    rows = np.argsort(ranks, kind="stable") if split.order == "shuffled" else np.arange(len(table))
    is_test = ranks[rows] < len(test)
    return rows[~is_test], rows[is_test]


def renumbered(parts: dict[str, pd.DataFrame], rule: Renumber) -> dict[str, pd.DataFrame]:
    start, result = rule.start, {}
    for name, prefix in (("train", rule.train_prefix), ("test", rule.test_prefix)):
        part = parts[name]
        require_columns(part, [rule.column])
        old = part[rule.column]
        numbers = start + (pd.factorize(old)[0] if rule.grouped else np.arange(len(part)))
        new = [f"{prefix}{number}" for number in numbers] if prefix else numbers
        result[name] = part.assign(**{rule.column: new, WORKING + rule.column: old})
        if rule.continued:
            start = int(numbers.max()) + 1
    return result
