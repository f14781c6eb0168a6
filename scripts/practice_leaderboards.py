"""Makes each practice competition's leaderboard from a seeded panel of models, and updates its thresholds.

    python scripts/practice_leaderboards.py

Every model trains on the public files alone, and the grader scores its submission like any other.
"""

import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn import (
    discriminant_analysis,
    ensemble,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    svm,
    tree,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from mlebench_ray.catalog.competition import DECLARATION, Competition
from mlebench_ray.catalog.leaderboards import LEADERBOARD
from mlebench_ray.catalog.medals import Thresholds
from mlebench_ray.catalog.selection import competitions_in
from mlebench_ray.datasets.recipes.run import run_recipe
from mlebench_ray.grading.grader import Grader
from mlebench_ray.store import Store

SEED = 0
SCALERS = {"standardised": StandardScaler, "min-max": MinMaxScaler}

Panel = Iterator[tuple[str, Any]]


def shared_families(kind: str) -> Panel:
    """The models that scikit-learn offers as both a `Classifier` and a `Regressor`."""

    def model(module: Any, name: str, **settings: Any) -> Any:
        return getattr(module, name + kind)(**settings)

    for depth in (2, 4, 8):
        yield f"tree, depth {depth}", model(tree, "DecisionTree", max_depth=depth, random_state=SEED)
    for leaf in (1, 3, 10):
        settings = {"min_samples_leaf": leaf, "random_state": SEED}
        yield f"random forest, leaf {leaf}", model(ensemble, "RandomForest", **settings)
        yield f"extra trees, leaf {leaf}", model(ensemble, "ExtraTrees", **settings)
    for rate in (0.03, 0.1, 0.3):
        settings = {"learning_rate": rate, "random_state": SEED}
        yield f"AdaBoost, rate {rate}", model(ensemble, "AdaBoost", **settings)
        for depth in (2, 5):
            boosting = model(ensemble, "HistGradientBoosting", max_depth=depth, **settings)
            yield f"boosting, rate {rate}, depth {depth}", boosting
    for scaling, scaler in SCALERS.items():
        for count in (3, 7, 15, 31):
            nearest = model(neighbors, "KNeighbors", n_neighbors=count, weights="distance")
            yield f"{count} neighbours, {scaling}", make_pipeline(scaler(), nearest)
        for layers in ((16,), (64,), (64, 64)):
            network = model(neural_network, "MLP", hidden_layer_sizes=layers, alpha=0.1, random_state=SEED)
            yield f"network {'x'.join(map(str, layers))}, {scaling}", make_pipeline(scaler(), network)


def classifiers() -> Panel:
    yield from shared_families("Classifier")
    yield "naive Bayes", naive_bayes.GaussianNB()
    for shrinkage in (0.01, 0.1, 0.5):
        model = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)
        yield f"linear discriminant, shrinkage {shrinkage}", make_pipeline(StandardScaler(), model)
    for scaling, scaler in SCALERS.items():
        for cost in (0.1, 1, 10, 100):
            logistic = linear_model.LogisticRegression(C=cost, max_iter=1000)
            yield f"logistic regression, C {cost}, {scaling}", make_pipeline(scaler(), logistic)
            kernel = CalibratedClassifierCV(svm.SVC(C=cost), ensemble=False)
            yield f"support vectors, C {cost}, {scaling}", make_pipeline(scaler(), kernel)
    for count in (2, 4, 8):
        steps = (
            StandardScaler(),
            PCA(count, random_state=SEED),
            linear_model.LogisticRegression(max_iter=1000),
        )
        yield f"logistic regression on {count} components", make_pipeline(*steps)


def regressors() -> Panel:
    yield from shared_families("Regressor")
    yield "least squares", linear_model.LinearRegression()
    for penalty in (0.003, 0.03, 0.1):
        yield f"lasso, alpha {penalty}", make_pipeline(StandardScaler(), linear_model.Lasso(alpha=penalty))
    for scaling, scaler in SCALERS.items():
        for cost in (0.1, 1, 10, 100):
            yield f"ridge, alpha {cost}, {scaling}", make_pipeline(scaler(), linear_model.Ridge(alpha=cost))
            yield f"support vectors, C {cost}, {scaling}", make_pipeline(scaler(), svm.SVR(C=cost))
    for count in (2, 4, 8):
        steps = StandardScaler(), PCA(count, random_state=SEED), linear_model.LinearRegression()
        yield f"least squares on {count} components", make_pipeline(*steps)


def inputs(public: Path, part: str, ids: pd.Series) -> np.ndarray:
    if (public / part).is_dir():
        return np.array([np.ravel(Image.open(public / part / f"{name}.png")) for name in ids], dtype=float)
    columns = pd.read_csv(public / "test.csv", index_col="id").columns
    return pd.read_csv(public / f"{part}.csv", index_col="id").loc[ids, columns].to_numpy(float)


def submissions(competition: Competition, public: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    train, sample = pd.read_csv(public / "train.csv"), pd.read_csv(public / "sample_submission.csv")
    known, unknown = inputs(public, "train", train["id"]), inputs(public, "test", sample["id"])
    target = train.iloc[:, -1]
    is_regression = pd.api.types.is_float_dtype(target)
    for name, model in regressors() if is_regression else classifiers():
        if is_regression:
            model = TransformedTargetRegressor(model, transformer=StandardScaler())
        model.fit(known, target)
        if is_regression or competition.metric == "accuracy":
            columns = {target.name: model.predict(unknown)}
        elif target.name in sample:
            columns = {target.name: model.predict_proba(unknown)[:, 1]}
        else:
            columns = dict(zip(model.classes_, model.predict_proba(unknown).T, strict=True))
        yield name, sample.assign(**columns)


def leaderboard(competition: Competition, data: Path) -> pd.DataFrame:
    prepared = data / competition.id / "prepared"
    prepared.mkdir(parents=True)
    run_recipe(competition, data, prepared, verify=True)
    grader = Grader(competition, Store(data))
    scores = {}
    for name, submission in submissions(competition, prepared / "public"):
        submission.to_csv(data / "submission.csv", index=False)
        report = grader.grade(data / "submission.csv")
        if report.score is None:
            raise SystemExit(f"{competition.id}: the submission of {name} is invalid. {report.reason}")
        scores[name] = report.score
    table = pd.DataFrame(scores.items(), columns=["model", "score"])
    return table.sort_values("score", ascending=competition.is_lower_better, kind="stable")


def declare_thresholds(competition: Competition, scores: list[float]) -> None:
    thresholds = ", ".join(f"{name}: {round(value, 6)}" for name, value in Thresholds.of(scores))
    path = competition.folder / DECLARATION
    declared = f"  teams: {len(scores)}\n  thresholds: {{{thresholds}}}"
    path.write_text(re.sub(r"  teams: .*\n  thresholds: .*", declared, path.read_text()))


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as data:
        for competition in competitions_in("practice"):
            table = leaderboard(competition, Path(data))
            table.to_csv(competition.folder / LEADERBOARD, index=False, lineterminator="\n")
            declare_thresholds(competition, table["score"].tolist())
            print(f"{competition.id}: {len(table)} models, best {table['score'].iloc[0]}")


if __name__ == "__main__":
    main()
