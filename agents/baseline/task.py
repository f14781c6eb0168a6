"""Works out from the public files what is to be predicted, and writes predictions in the sample's form."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from files import (
    MAX_TABLE_BYTES,
    TEST_NAMES,
    TRAIN_NAMES,
    NotUnderstood,
    find_tables,
    read_unpacked,
    unpacked_size,
)
from metrics import PROBABILITY_METRICS, REGRESSION_METRICS, metric_named_in

MIN_ROWS = 20
MAX_ROWS = 200_000
MAX_CLASSES = 200
# With no metric to go by, whole numbers are classes when they take no more values than this.
MAX_NUMERIC_CLASSES = 20

Form = Literal["numbers", "labels", "probabilities", "class columns"]


@dataclass(frozen=True)
class Task:
    """Every table holds text. `test` has one row for each of `sample`, in the same order."""

    sample: pd.DataFrame
    train: pd.DataFrame
    test: pd.DataFrame
    keys: list[str]
    outputs: list[str]
    metric: str | None
    form: Form
    # One row for each target: numbers, or positions in `classes`.
    targets: np.ndarray
    classes: list[str]

    def describe(self) -> str:
        outputs = ", ".join(self.outputs[:3]) + (", ..." if len(self.outputs) > 3 else "")
        return f"{self.form} for {outputs} from {len(self.train)} rows; metric: {self.metric or 'not named'}"

    def submission(self, predictions: np.ndarray) -> bytes:
        """`predictions` is indexed by target, row and class."""
        if self.form == "class columns":
            columns = predictions[0].T
        elif self.form == "probabilities":
            columns = predictions[:, :, 1]
        elif self.form == "labels":
            columns = np.array(self.classes)[predictions.argmax(axis=2)]
        else:
            lowest, highest = (bound(self.targets, axis=1, keepdims=True) for bound in (np.min, np.max))
            columns = predictions[:, :, 0].clip(lowest, highest)
            if self.metric == "rmsle":
                columns = np.expm1(columns)
            elif self.metric == "kappa":
                columns = columns.round().astype(int)
        predicted = dict(zip(self.outputs, columns, strict=True))
        table = pd.DataFrame({name: predicted.get(name, self.sample[name]) for name in self.sample})
        return table.to_csv(index=False, lineterminator="\n").encode()


def understand(data: Path, sample_content: bytes, seed: int) -> Task:
    description = data / "description.md"
    metric = metric_named_in(description.read_text("utf-8", "replace")) if description.exists() else None
    sample = _parse(sample_content, Path("sample_submission.csv"))
    train = _read(data, TRAIN_NAMES)
    if train is None:
        raise NotUnderstood("there is no training table")
    test = _read(data, TEST_NAMES)
    if test is None:
        # The inputs are files named after the ids.
        test = sample[[sample.columns[0]]]
    test = test.loc[:, (test != "").any()]
    keys = [name for name in sample if name in test]
    outputs = [name for name in sample if name not in test]
    if not keys or not outputs:
        raise NotUnderstood("the sample and the test table do not tell ids from predictions")
    labels = _labels(train, outputs, hidden=[name for name in train if name not in test])
    rows = labels.index[(labels != "").all(axis=1)]
    if len(rows) < MIN_ROWS:
        raise NotUnderstood(f"there are fewer than {MIN_ROWS} labelled rows")
    if len(rows) > MAX_ROWS:
        rows = pd.Index(np.random.default_rng(seed).choice(rows, MAX_ROWS, replace=False))
    form, targets, classes = _encode(labels.loc[rows], sample[outputs], metric)
    inputs = [name for name in test if name in train]
    return Task(
        sample=sample,
        train=train.loc[rows, inputs].reset_index(drop=True),
        test=_in_sample_order(test, sample[keys])[inputs],
        keys=keys,
        outputs=outputs,
        metric=metric,
        form=form,
        targets=targets,
        classes=classes,
    )


def as_numbers(texts: pd.Series) -> np.ndarray | None:
    """The column as floats, with NaN for an empty cell; None if it holds anything else."""
    try:
        return texts.replace(["", "NA", "N/A", "null", "None"], "nan").to_numpy(dtype=object).astype(float)
    except ValueError:
        return None


def _read(data: Path, names: tuple[str, ...]) -> pd.DataFrame | None:
    path = next(find_tables(data, names), None)
    if path is None:
        return None
    if unpacked_size(path) > MAX_TABLE_BYTES:
        raise NotUnderstood(f"{path.name} is over {MAX_TABLE_BYTES >> 20} MiB")
    return _parse(read_unpacked(path), path)


def _parse(content: bytes, path: Path) -> pd.DataFrame:
    try:
        if ".json" in path.suffixes:
            text = content.decode().strip()
            records = json.loads(text) if text.startswith("[") else map(json.loads, text.split("\n"))
            table = pd.DataFrame(list(records), dtype=object)
            return table.where(table.notna(), "").map(str).rename(columns=str)
        separator = "\t" if ".tsv" in path.suffixes else ","
        return pd.read_csv(io.BytesIO(content), sep=separator, dtype=str, na_filter=False, index_col=False)
    except ValueError as error:
        raise NotUnderstood(f"{path.name} is not a table") from error


def _in_sample_order(test: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    names = list(keys)
    if len(test) == len(keys) and (test[names].to_numpy() == keys.to_numpy()).all():
        return test
    ordered = keys.merge(test.drop_duplicates(), on=names, how="left")
    if len(ordered) != len(keys) or ordered.isna().any(axis=None):
        raise NotUnderstood("the sample's rows do not match the test table's one to one")
    return ordered


def _labels(train: pd.DataFrame, outputs: list[str], hidden: list[str]) -> pd.DataFrame:
    """The training columns behind the outputs, out of those that the test table lacks."""
    if all(name in hidden for name in outputs):
        return train[outputs]
    for name in hidden:
        values = set(train[name]) - {""}
        if len(values) > 1 and values <= set(outputs):
            return train[[name]]
    if len(outputs) == len(hidden) == 1:
        return train[hidden]
    raise NotUnderstood("no training column matches the sample's")


def _encode(
    labels: pd.DataFrame, shown: pd.DataFrame, metric: str | None
) -> tuple[Form, np.ndarray, list[str]]:
    """The form of the predictions, the targets and the classes. `shown` is the sample's predictions."""
    outputs = list(shown)
    if len(outputs) > labels.shape[1]:
        return "class columns", pd.Index(outputs).get_indexer(labels.iloc[:, 0])[None], outputs
    columns = [as_numbers(labels[name]) for name in labels]
    numbers = None if any(column is None for column in columns) else np.array(columns)
    if numbers is not None and _is_regression(numbers, metric):
        if not np.isfinite(numbers).all():
            raise NotUnderstood("a target is not a finite number")
        return "numbers", np.log1p(numbers.clip(0)) if metric == "rmsle" else numbers, []
    if numbers is not None and _is_one_hot(numbers) and metric != "accuracy":
        return "class columns", numbers.argmax(axis=0)[None], outputs
    classes = sorted(set(labels.to_numpy().ravel()), key=str if numbers is None else float)
    if not 2 <= len(classes) <= min(MAX_CLASSES, len(labels) / 2):
        raise NotUnderstood(f"the target takes {len(classes)} values, so it is neither a class nor a number")
    targets = np.array([pd.Index(classes).get_indexer(labels[name]) for name in labels])
    shows_fractions = not shown.isin(classes).all(axis=None)
    if len(classes) == 2 and (metric in PROBABILITY_METRICS or (metric != "accuracy" and shows_fractions)):
        return "probabilities", targets, classes
    return "labels", targets, classes


def _is_regression(numbers: np.ndarray, metric: str | None) -> bool:
    if metric in REGRESSION_METRICS or (numbers % 1 != 0).any():
        return True
    return len(np.unique(numbers)) > (MAX_CLASSES if metric else MAX_NUMERIC_CLASSES)


def _is_one_hot(numbers: np.ndarray) -> bool:
    return bool(len(numbers) > 1 and np.isin(numbers, (0, 1)).all() and (numbers.sum(axis=0) == 1).all())
