"""Turns columns of text into numbers. No label is used here, so cross-validation stays honest."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from files import NotUnderstood
from images import image_features
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from task import Task, as_numbers

MAX_CATEGORIES = 40
MAX_CODE_PARTS = 5
# A column is prose from this many words a cell.
PROSE_WORDS = 2.1
MAX_TEXT_CHARACTERS = 5000
MAX_TERMS = 100_000
TOPICS = 40
# A table with this many columns says more than a thumbnail would.
COLUMNS_THAT_OUTWEIGH_IMAGES = 10
HEAVY_SKEW = 2


@dataclass(frozen=True)
class Features:
    """Training rows, then test rows."""

    dense: np.ndarray
    # Words, word pairs and runs of letters, where there is prose.
    terms: sparse.csr_matrix | None
    # The terms beside the table's other columns.
    wide: sparse.csr_matrix | None


def make_features(task: Task, data: Path, seed: int) -> Features:
    table = pd.concat([task.train, task.test], ignore_index=True)
    known = len(task.train)
    columns: list[np.ndarray] = []
    term_blocks = []
    ids = [name for name in task.keys[:1] if name in table and not _is_prose(table[name])]
    for name in table.columns.drop(ids):
        if _is_prose(table[name]):
            term_blocks += _terms(table[name], known)
            columns.append(np.log1p(table[name].str.len().to_numpy(float)))
        else:
            columns += _encode(table[name], known)
    if ids and table.shape[1] - 1 < COLUMNS_THAT_OUTWEIGH_IMAGES:
        pixels = image_features(data, task.train[ids[0]].tolist(), task.test[ids[0]].tolist())
        columns += [] if pixels is None else list(pixels.T)
    columns = [column for column in columns if np.ptp(column[:known]) > 0]
    if not columns and not term_blocks:
        raise NotUnderstood("it has no columns or small images to learn from")
    dense = _standardised(np.column_stack(columns), known) if columns else np.empty((len(table), 0))
    if not term_blocks:
        return Features(dense, None, None)
    terms = sparse.hstack(term_blocks, format="csr")
    # A row of terms has about unit length, so the other columns together get the same.
    wide = sparse.hstack([terms, dense / np.sqrt(max(dense.shape[1], 1))], format="csr")
    reducer = TruncatedSVD(min(TOPICS, terms.shape[1] - 1), n_iter=2, random_state=seed).fit(terms[:known])
    return Features(np.hstack([dense, _standardised(reducer.transform(terms), known)]), terms, wide)


def _standardised(matrix: np.ndarray, known: int) -> np.ndarray:
    return (matrix - matrix[:known].mean(axis=0)) / np.maximum(matrix[:known].std(axis=0), 1e-12)


def _is_prose(texts: pd.Series) -> bool:
    return texts.nunique() > MAX_CATEGORIES and texts.str.count(r"[^\s\d\-:./]\S*").mean() >= PROSE_WORDS


def _terms(texts: pd.Series, known: int) -> Iterator[sparse.csr_matrix]:
    shortened = texts.str.slice(0, MAX_TEXT_CHARACTERS).tolist()
    words = {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
    letters = {"analyzer": "char_wb", "ngram_range": (3, 4)}
    for settings in (words, letters):
        vectorizer = TfidfVectorizer(min_df=2, max_features=MAX_TERMS, sublinear_tf=True, **settings)
        try:
            seen = vectorizer.fit_transform(shortened[:known])
        except ValueError:  # No term occurs twice.
            continue
        yield sparse.vstack([seen, vectorizer.transform(shortened[known:])])


def _encode(texts: pd.Series, known: int) -> Iterator[np.ndarray]:
    if (numbers := as_numbers(texts)) is not None:
        yield from _numeric(numbers, known)
        return
    filled = texts[texts != ""]
    if filled.str.match(r"\d{4}-\d\d-\d\d").all():
        dates = pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True).dt
        for part in (dates.year, dates.dayofyear, dates.dayofweek, dates.hour):
            yield from _numeric(part.to_numpy(float, na_value=np.nan), known)
        return
    counts = texts[:known].value_counts()
    separators = filled.str.count("[/_-]")
    if len(counts) > MAX_CATEGORIES and separators.nunique() == 1 and 0 < separators.max() < MAX_CODE_PARTS:
        # A code such as B/12/P, whose parts mean more than the whole.
        for _, part in texts.str.split("[/_-]", regex=True, expand=True).fillna("").items():
            yield from _encode(part, known)
        return
    for value, count in counts.head(MAX_CATEGORIES).items():
        if count > 1 and (len(counts) <= MAX_CATEGORIES or count > known / 200):
            yield (texts == value).to_numpy(float)


def _numeric(numbers: np.ndarray, known: int) -> Iterator[np.ndarray]:
    missing = ~np.isfinite(numbers)
    seen = numbers[:known][~missing[:known]]
    if len(seen) == 0:
        return
    numbers = np.where(missing, np.median(seen), numbers)
    if abs(pd.Series(seen).skew()) > HEAVY_SKEW:
        numbers = np.arcsinh(numbers / np.median(np.abs(seen[seen != 0])))
    yield numbers
    yield missing.astype(float)
