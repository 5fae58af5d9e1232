"""How good the answers are, beside baselines.

    python benchmarks/quality.py DATA [selection] [madelon] [plant] [synthetic]

DATA holds selection/{isolet,orl,madelon}.npz (arrays X and y, from the scikit-feature collection) and
tennessee-eastman/{normal_train,normal_test,fault01,fault04,fault07,fault11}.csv (Braatz's group, with a
header of names). Everything is seeded, and the estimators run on their default settings.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import normalized_mutual_info_score

from eigenstream import DriftMonitor, DriftReport, FeatureImportance, WeightedPCA

Array = NDArray[np.float64]
Generator = np.random.Generator

WINDOW = 64
FAULT_START = 160
# Russell, Chiang and Braatz (2000): the shares of faulty rows that T2 and Q miss.
PUBLISHED_MISSES = {1: (0.008, 0.003), 4: (0.956, 0.038), 7: (0.085, 0.000), 11: (0.794, 0.356)}


def table(title: str, header: list[str], rows: Iterable[list[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)


def labelled(data: Path, name: str) -> tuple[Array, Array]:
    with np.load(data / "selection" / f"{name}.npz") as arrays:
        return arrays["X"].astype(float), arrays["y"]


def classic_order(X: Array) -> NDArray[np.intp]:
    classic = FeatureImportance(classic=True)
    for start in range(0, len(X), 128):
        classic.partial_fit(X[start : start + 128])
    return np.argsort(-classic.feature_importances_)


def selection(data: Path) -> None:
    def row(name: str, X: Array, y: Array, sizes: tuple[int, ...] = (25, 50, 100, 200)) -> list[object]:
        def nmi(order: Callable[[int], NDArray[np.intp]], sizes: tuple[int, ...] = sizes) -> float:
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

    warnings.simplefilter("ignore", ConvergenceWarning)  # Some baselines pick too few distinct values.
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


def windows(X: Array, monitor: DriftMonitor, weights: Array | None = None) -> list[DriftReport | None]:
    cuts = (slice(start, start + WINDOW) for start in range(0, len(X), WINDOW))
    return [monitor.update(X[cut], None if weights is None else weights[cut]) for cut in cuts]


def plant(data: Path) -> None:
    def load(name: str) -> NDArray[np.void]:
        return np.genfromtxt(data / "tennessee-eastman" / f"{name}.csv", delimiter=",", names=True)

    def values(name: str) -> Array:
        return np.array(load(name).tolist())

    names = load("normal_train").dtype.names or ()
    train, test = values("normal_train"), values("normal_test")
    faults = {fault: values(f"fault{fault:02}") for fault in PUBLISHED_MISSES}

    def drift(fault: int) -> list[object]:
        start = len(train) + len(test) + FAULT_START
        reports = windows(np.vstack([train, test, faults[fault]]), DriftMonitor())
        alarms = [(WINDOW * (at + 1) - start, each) for at, each in enumerate(reports) if each and each.alarm]
        early = sum(delay <= 0 for delay, _ in alarms)
        if early == len(alarms):
            return [fault, early, "never", ""]
        delay, report = alarms[early]
        return [fault, early, delay, ", ".join(names[column] for column in report.features[:3])]

    header = ["Fault", "Alarms before it", "Rows until the alarm", "First features named"]
    table("Tennessee Eastman: drift, in windows of 64", header, map(drift, faults))

    pca = WeightedPCA(11, scaling="standard").fit(train)

    def misses(fault: int) -> list[object]:
        t2, q = (
            float(np.mean(statistic(faults[fault][FAULT_START:]) <= np.sort(statistic(test))[-10]))
            for statistic in (pca.t2, pca.q)
        )
        return [fault, t2, PUBLISHED_MISSES[fault][0], q, PUBLISHED_MISSES[fault][1]]

    header = ["Fault", "T2", "Published T2", "Q", "Published Q"]
    table("Tennessee Eastman: missed detections, 11 components", header, map(misses, faults))


def sensors(rng: Generator, n: int, m: int) -> Array:
    """Unit variance; two groups of up to ten with correlation 0.9, and noise."""
    X, size = rng.normal(size=(n, m)), min(m // 2, 10)
    X[:, : 2 * size] = 0.1**0.5 * X[:, : 2 * size] + 0.9**0.5 * np.repeat(rng.normal(size=(n, 2)), size, 1)
    return X


def synthetic(_: Path) -> None:
    faults: dict[str, Callable[[Generator, Array], Array | float]] = {
        "3-sigma shift": lambda rng, column: column + 3,
        "Stuck sensor": lambda rng, column: column[0],
        "Broken correlation": lambda rng, column: rng.permutation(column),
    }

    def caught(fault: str, m: int, seed: int) -> bool:
        rng = np.random.default_rng(seed)
        monitor, X = DriftMonitor().fit(sensors(rng, 1024, m)), sensors(rng, 2 * WINDOW, m)
        X[:, 1] = faults[fault](rng, X[:, 1])
        report = windows(X, monitor)[-1]
        return bool(report and report.alarm and report.features[0] == 1)

    widths = 8, 100, 1000
    table(
        "Synthetic faults after 1,024 rows: of 20 trials, those caught and named first within two windows",
        ["Fault", *(f"{m:,} features" for m in widths)],
        ([fault, *(sum(map(partial(caught, fault, m), range(20))) for m in widths)] for fault in faults),
    )

    def false_alarms(name: str, shape: Callable[[Generator, Array], Array], **options: int) -> list[object]:
        reports = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            X = shape(rng, sensors(rng, 512 + 100 * WINDOW, 50))
            weights = rng.lognormal(sigma=1.5, size=len(X)) if "weights" in name else None
            reports += filter(None, windows(X, DriftMonitor(**options), weights))
        return [name, len(reports), sum(each.score > 1 for each in reports), sum(each.alarm for each in reports)]

    def steady() -> Iterator[list[object]]:
        yield false_alarms("Normal", lambda rng, X: X)
        yield false_alarms("Lognormal", lambda rng, X: np.exp(X))
        yield false_alarms("Rare flags", lambda rng, X: 1.0 * (np.linspace(1.5, 3.7, 50) < X))
        yield false_alarms("5% missing", lambda rng, X: np.where(rng.random(X.shape) < 0.05, np.nan, X))
        yield false_alarms("Autocorrelation 0.9", lambda rng, X: lfilter([1], [1, -0.9], X, axis=0))
        yield false_alarms("Autocorrelation 0.99", lambda rng, X: lfilter([1], [1, -0.99], X, axis=0))
        yield false_alarms("Lognormal weights", lambda rng, X: X)
        yield false_alarms("Half-life of 200 rows", lambda rng, X: X, half_life=200)
        yield false_alarms("Sketch of 8", lambda rng, X: X, sketch_size=8)

    table("Steady streams of 50 features", ["Stream", "Windows", "Over the limit", "Alarms"], steady())


def main() -> None:
    parts = {part.__name__: part for part in (selection, madelon, plant, synthetic)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="which parts to run; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part named {unknown.pop()}")
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
