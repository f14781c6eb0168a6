"""The models to try, the quickest first, and then seeded variations on them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from features import Features
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

# A kernel machine's time grows with the square of the rows, and boosting grows a tree for each class.
MAX_KERNEL_ROWS = 15_000
MAX_BOOSTED_CLASSES = 8
SMALL_TABLE_ROWS = 1000


@dataclass(frozen=True)
class Candidate:
    name: str
    inputs: Any
    model: Any


@dataclass(frozen=True)
class _Family:
    name: str
    inputs: Any
    # From a flexibility, where 1 is the usual setting and more fits the training rows more closely.
    build: Callable[[float], Any]


def candidates(features: Features, rows: int, class_count: int, seed: int) -> Iterator[Candidate]:
    """Never ends."""
    families = (
        _classifiers(features, rows, class_count, seed) if class_count else _regressors(features, rows, seed)
    )
    for family in families:
        yield Candidate(family.name, family.inputs, family.build(1.0))
    random = np.random.default_rng(seed)
    for family in itertools.cycle(families):
        flexibility = float(np.exp(random.uniform(-2, 2)))
        yield Candidate(f"{family.name} x{flexibility:.2f}", family.inputs, family.build(flexibility))


def _classifiers(features: Features, rows: int, class_count: int, seed: int) -> list[_Family]:
    dense = features.dense
    families = []
    if features.terms is not None:
        families += [
            _Family("naive Bayes on terms", features.terms, lambda flex: MultinomialNB(alpha=0.03 / flex)),
            _Family("ridge on terms", features.wide, lambda flex: RidgeClassifier(alpha=3 / flex)),
        ]
    families.append(
        _Family("logistic regression", dense, lambda flex: LogisticRegression(C=flex, max_iter=200))
    )
    if class_count <= MAX_BOOSTED_CLASSES:
        families.append(
            _Family(
                "boosting", dense, lambda flex: HistGradientBoostingClassifier(**_boosting(flex, rows, seed))
            )
        )
    if rows <= MAX_KERNEL_ROWS:
        families.append(_Family("support vectors", dense, lambda flex: SVC(C=3 * flex)))
    return [
        *families,
        _Family("extra trees", dense, lambda flex: ExtraTreesClassifier(**_forest(flex, rows, seed))),
        _Family(
            "linear discriminant",
            dense,
            lambda flex: LinearDiscriminantAnalysis(solver="lsqr", shrinkage=min(0.1 / flex, 1)),
        ),
    ]


def _regressors(features: Features, rows: int, seed: int) -> list[_Family]:
    dense = features.dense
    families = []
    if features.wide is not None:
        families.append(_Family("ridge on terms", features.wide, lambda flex: Ridge(alpha=3 / flex)))
    families += [
        _Family("ridge", dense, lambda flex: Ridge(alpha=10 / flex)),
        _Family("boosting", dense, lambda flex: HistGradientBoostingRegressor(**_boosting(flex, rows, seed))),
    ]
    if rows <= MAX_KERNEL_ROWS:
        families.append(
            _Family(
                "support vectors",
                dense,
                lambda flex: TransformedTargetRegressor(SVR(C=flex), transformer=StandardScaler()),
            )
        )
    return [
        *families,
        _Family(
            "extra trees",
            dense,
            lambda flex: ExtraTreesRegressor(max_features=0.5, **_forest(flex, rows, seed)),
        ),
        _Family(
            "neighbours",
            dense,
            lambda flex: KNeighborsRegressor(min(round(15 / flex), rows // 2), weights="distance"),
        ),
    ]


def _boosting(flexibility: float, rows: int, seed: int) -> dict[str, Any]:
    is_small = rows < SMALL_TABLE_ROWS
    return {
        "max_iter": 40 if is_small else 200,
        "learning_rate": 0.1 if is_small else 0.05,
        "max_leaf_nodes": 2 + round((4 if is_small else 16) * flexibility),
        "max_bins": 32 if is_small else 255,
        "early_stopping": False,
        "random_state": seed,
    }


def _forest(flexibility: float, rows: int, seed: int) -> dict[str, Any]:
    # Every fold's forest predicts the test rows, so five times as many trees vote as one forest has.
    leaf = max(1, round(max(1, np.sqrt(rows) / 30) / flexibility))
    return {"n_estimators": 40, "min_samples_leaf": leaf, "random_state": seed}
