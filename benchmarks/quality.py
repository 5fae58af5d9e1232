"""How good the answers are, beside baselines.

    python benchmarks/quality.py DATA [target] [honesty] [adult] [selection] [servers] [madelon] [noise] [plant] [drift]

DATA holds selection/{isolet,orl,basehock,madelon}.npz (arrays X and y, from the scikit-feature collection),
adult.csv.gz (UCI, with a header), servers/asd-*.npz (an array X, as published with InterFusion) and
tennessee-eastman/{normal_train,normal_test,fault01,fault04,fault07,fault11}.csv (Braatz's group, with a
header of names). `target` needs the package mrmr_selection, and `drift` what quality_drift.py says.
Everything is seeded, every method has one thread, and the estimators run on their default settings.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeCV
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import table
from threadpoolctl import threadpool_limits

from eigenstream import FeatureImportance, TargetImportance, WeightedPCA

Array = NDArray[np.float64]
Picks = NDArray[np.intp]

PICKS = 10, 25, 50
FAULT_START = 160
# Russell, Chiang and Braatz (2000): the shares of faulty rows that T2 and Q miss.
PUBLISHED_MISSES = {1: (0.008, 0.003), 4: (0.956, 0.038), 7: (0.085, 0.000), 11: (0.794, 0.356)}


def labelled(data: Path, name: str) -> tuple[Array, Array]:
    with np.load(data / "selection" / f"{name}.npz") as arrays:
        return arrays["X"].astype(float), arrays["y"]


def classic_order(X: Array) -> Picks:
    classic = FeatureImportance(classic=True)
    for start in range(0, len(X), 128):
        classic.partial_fit(X[start : start + 128])
    return np.argsort(-classic.feature_importances_)


def target(data: Path) -> None:
    from mrmr import mrmr_classif

    most = max(PICKS)

    def by_mrmr(X: Array, y: Array) -> Picks:
        return np.array(mrmr_classif(pd.DataFrame(X), pd.Series(y), most, n_jobs=1, show_progress=False))

    def by_elimination(X: Array, y: Array) -> Picks:
        fitted = RFE(RidgeClassifier(), n_features_to_select=most, step=0.1).fit(StandardScaler().fit_transform(X), y)
        weights = np.abs(np.atleast_2d(fitted.estimator_.coef_)).sum(axis=0)
        return fitted.get_support(indices=True)[np.argsort(-weights)]

    methods: dict[str, Callable[[Array, Array], Picks]] = {
        "`TargetImportance`": lambda X, y: TargetImportance().fit(X, y).select(most),
        "mrmr_selection": by_mrmr,
        "ANOVA F": lambda X, y: np.argsort(-np.nan_to_num(SelectKBest().fit(X, y).scores_)),
        "Extra trees": lambda X, y: np.argsort(-ExtraTreesClassifier(random_state=0).fit(X, y).feature_importances_),
        "RFE with a ridge": by_elimination,
        "`FeatureImportance`, no labels": lambda X, y: FeatureImportance().fit(X).select(most),
        "Random": lambda X, y: np.random.default_rng(0).permutation(X.shape[1]),
    }
    sets = {name: labelled(data, name.lower()) for name in ("Isolet", "ORL", "BASEHOCK")}
    seconds: dict[str, list[float]] = {name: [] for name in methods}

    def accuracy(method: str, X: Array, y: Array) -> float:
        scores, taken = [], []
        for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
            rows, start = X[train], time.process_time()
            picks = methods[method](rows, y[train])
            taken.append(time.process_time() - start)
            for count in PICKS:
                model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=200))
                scores.append(model.fit(rows[:, picks[:count]], y[train]).score(X[test][:, picks[:count]], y[test]))
        seconds[method].append(float(np.median(taken)))
        return float(np.mean(scores))

    def row(method: str) -> list[object]:
        scores = [accuracy(method, *each) for each in sets.values()]
        return [method, *scores, float(np.mean(scores))]

    title = "Accuracy of logistic regression on the first 10, 25 and 50 picks, over three folds"
    table(title, ["Method", *sets, "Mean"], map(row, methods))
    table(
        "CPU seconds for 50 picks, median of the folds", ["Method", *sets], ([name, *seconds[name]] for name in methods)
    )


def honesty(data: Path) -> None:
    def row(name: str, X: Array, y: Array, kind: str = "class") -> list[object]:
        columns = y[:, None] if kind == "number" else 1.0 * (y[:, None] == np.unique(y))
        ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 5, 15)))
        predicted = cross_val_predict(ridge, X, columns, cv=KFold(10, shuffle=True, random_state=0))
        held_out = 1 - float(
            ((columns - predicted.reshape(columns.shape)) ** 2).mean(axis=0).sum() / columns.var(axis=0).sum()
        )
        shuffled = [
            TargetImportance(kind=kind).fit(X, np.random.default_rng(seed).permutation(y)) for seed in range(10)
        ]
        own = TargetImportance(kind=kind).fit(X, y).r2_
        return [name, f"{len(X):,} x {X.shape[1]:,}", own, held_out, max(each.r2_ for each in shuffled)]

    def rows() -> Iterator[list[object]]:
        yield row("Diabetes", *datasets.load_diabetes(return_X_y=True), "number")
        yield row("Wine", *datasets.load_wine(return_X_y=True))
        yield row("Breast cancer", *datasets.load_breast_cancer(return_X_y=True))
        yield row("Digits", *datasets.load_digits(return_X_y=True))
        for name in ("Madelon", "Isolet", "ORL", "BASEHOCK"):
            yield row(name, *labelled(data, name.lower()))

    header = ["Data", "Shape", "`r2_`", "Ridge, 10-fold", "`r2_` of shuffled targets, highest of 10"]
    table("r2 beside what scikit-learn's RidgeCV reaches on held-out records", header, rows())


def adult(data: Path) -> None:
    frame = pd.read_csv(data / "adult.csv.gz")
    income = frame.pop("income")
    fitted = TargetImportance().fit(frame, income)
    shares = fitted.feature_importances_
    rows = ([frame.columns[column], float(shares[column])] for column in np.argsort(-shares))
    table(f"Adult: importance for income, with r2 {fitted.r2_:.3f}", ["Feature", "Importance"], rows)


def servers(data: Path) -> None:
    def row(path: Path) -> list[object]:
        X = np.load(path)["X"].astype(float)
        X = X[:, X.std(axis=0) > 0]
        correlation = np.corrcoef(X.T)

        def kept(picks: list[int]) -> float:
            fitted = np.linalg.lstsq(correlation[np.ix_(picks, picks)], correlation[picks])[0]
            return float((fitted * correlation[picks]).sum() / len(correlation))

        greedy: list[int] = []
        for _ in range(8):
            greedy.append(max(range(len(correlation)), key=lambda column: kept([*greedy, column])))
        return [path.stem, X.shape[1], kept(FeatureImportance().fit(X).select(8).tolist()), kept(greedy)]

    paths = sorted((data / "servers").glob("asd-*.npz"))
    title = "Servers: the share of all scaled variance that 8 picks reconstruct"
    table(title, ["Server", "Metrics that vary", "`select`", "Greedy search"], map(row, paths))


def noise(_: Path) -> None:
    rng, trials = np.random.default_rng(0), 300
    shapes = (30, 5), (100, 50), (2000, 10)

    def sensors(n: int, m: int) -> Array:
        rows = rng.normal(size=(n, m))
        rows[:, :4] += 2 * rng.normal(size=(n, 1))
        return rows

    kinds: dict[str, Callable[[int, int], Array]] = {
        "Normal noise": lambda n, m: rng.normal(size=(n, m)),
        "Lognormal noise": lambda n, m: rng.lognormal(size=(n, m)),
        "Flags that are on 5% of the time": lambda n, m: 1.0 * (rng.random((n, m)) < 0.05),
        "Independent sensors, autocorrelation 0.9": lambda n, m: lfilter([1], [1, -0.9], rng.normal(size=(n, m)), 0),
        "Independent random walks": lambda n, m: rng.normal(size=(n, m)).cumsum(axis=0),
        "Four features correlated at 0.8": sensors,
    }

    def claimed(kind: str, shape: tuple[int, int]) -> float:
        return sum(FeatureImportance().fit(kinds[kind](*shape)).status_ == "ok" for _ in range(trials)) / trials

    header = ["Stream", *(f"{n:,} x {m}" for n, m in shapes)]
    rows = ([kind, *(claimed(kind, shape) for shape in shapes)] for kind in kinds)
    table(f"The share of {trials} streams whose status is ok", header, rows)


def selection(data: Path) -> None:
    def row(name: str, X: Array, y: Array, sizes: tuple[int, ...] = (25, 50, 100, 200)) -> list[object]:
        def nmi(order: Callable[[int], Picks], sizes: tuple[int, ...] = sizes) -> float:
            scores = [
                normalized_mutual_info_score(
                    y, KMeans(len(set(y)), n_init=1, random_state=seed).fit_predict(X[:, order(seed)[:size]])
                )
                for size in sizes
                for seed in range(10)
            ]
            return float(np.mean(scores))

        fitted, m = FeatureImportance().fit(X), X.shape[1]
        fixed = [fitted.select(max(sizes)), np.argsort(-X.var(axis=0)), classic_order(X)]
        return [
            name,
            ", ".join(map(str, sizes)),
            *(nmi(lambda _, order=order: order) for order in fixed),
            nmi(lambda seed: np.random.default_rng(seed).permutation(m)),
            nmi(lambda _: np.arange(m), (m,)),
        ]

    def standardised(load: Callable[..., tuple[Array, Array]]) -> tuple[Array, Array]:
        X, y = load(return_X_y=True)
        return (X - X.mean(axis=0)) / X.std(axis=0), y

    def rows() -> Iterator[list[object]]:
        yield row("Isolet", *labelled(data, "isolet"))
        yield row("ORL", *labelled(data, "orl"))
        yield row("Digits", *datasets.load_digits(return_X_y=True), (8, 16, 24, 32))
        # Their columns are in different units, and k-means would see only the largest.
        yield row("Wine, standardised", *standardised(datasets.load_wine), (3, 5, 7))
        yield row("Breast cancer, standardised", *standardised(datasets.load_breast_cancer), (4, 8, 12))
        X, y = datasets.make_classification(
            1500, 300, n_informative=15, n_redundant=60, n_classes=8, n_clusters_per_class=1, random_state=0
        )
        yield row("Synthetic", X + np.random.default_rng(0).normal(size=X.shape), y, (10, 25, 50, 100))

    header = ["Data", "Picks", "`select`", "Top variance", "Classic top scores", "Random", "All features"]
    table("Selection: k-means NMI, mean over the numbers of picks and ten seeds", header, rows())


def madelon(data: Path) -> None:
    X, _ = labelled(data, "madelon")
    relevant = np.flatnonzero((np.abs(np.corrcoef(X.T)) > 0.5).sum(axis=0) > 1)

    def row(name: str, X: Array) -> list[object]:
        default = np.argsort(-FeatureImportance().fit(X).feature_importances_)
        orders = default, classic_order(X), np.argsort(-X.var(axis=0))
        return [name, *(int(np.isin(order[: len(relevant)], relevant).sum()) for order in orders)]

    units = 10 ** np.random.default_rng(0).uniform(-3, 3, X.shape[1])
    table(
        f"Madelon: how many of its {len(relevant)} relevant columns rank first",
        ["Madelon", "Default", "Classic", "Top variance"],
        [row("As published", X), row("Each column in a random unit", X * units)],
    )


def plant(data: Path) -> None:
    def values(name: str) -> Array:
        return np.loadtxt(data / "tennessee-eastman" / f"{name}.csv", delimiter=",", skiprows=1)

    train, test = values("normal_train"), values("normal_test")
    faults = {fault: values(f"fault{fault:02}") for fault in PUBLISHED_MISSES}

    pca = WeightedPCA(11, scaling="standard").fit(train)

    def misses(fault: int) -> list[object]:
        t2, q = (
            float(np.mean(statistic(faults[fault][FAULT_START:]) <= np.sort(statistic(test))[-10]))
            for statistic in (pca.t2, pca.q)
        )
        return [fault, t2, PUBLISHED_MISSES[fault][0], q, PUBLISHED_MISSES[fault][1]]

    header = ["Fault", "T2", "Published T2", "Q", "Published Q"]
    table("Tennessee Eastman: missed detections, 11 components", header, map(misses, faults))


def drift(data: Path) -> None:
    from quality_drift import report

    report(data)


def main() -> None:
    parts = {part.__name__: part for part in (target, honesty, adult, selection, servers, madelon, noise, plant, drift)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="which parts to run; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part named {unknown.pop()}")
    warnings.simplefilter("ignore")  # Baselines warn of constant columns, and of picks with few distinct values.
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            parts[name](arguments.data)


if __name__ == "__main__":
    main()
