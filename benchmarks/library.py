"""Time the library beside what one would otherwise use, and measure the sketch's error.

    python benchmarks/library.py [sketch] [gram] [calls] [sparse] [drift] [error --data FOLDER]

Every figure is the median of a few runs, taken in turn with its peers. Each run starts from nothing and
ends by reading its result. `error` needs isolet.npz and madelon.npz (scikit-feature), each with an array X.
`drift` needs river: uv run --with river python benchmarks/library.py drift
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from threadpoolctl import threadpool_limits

from eigenstream import DriftMonitor, FeatureImportance, FrequentDirections, WeightedPCA
from eigenstream.arrays import Floats
from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary

# Features, sketch size, rows per call, and rows in a run of ours.
SKETCH_CASES = [
    (16, 8, 128, 2**18),
    (16, 8, 4096, 2**19),
    (128, 32, 128, 2**17),
    (128, 32, 4096, 2**17),
    (1024, 32, 128, 2**15),
    (1024, 32, 1024, 2**15),
    (8192, 90, 180, 7200),
]
PARTS = ["sketch", "gram", "calls", "sparse", "drift", "error"]
PEER_SHARE = 8  # The peers are slow and steady, so they get this much less to do.


def records(n: int, m: int, dtype: type = np.float64) -> Floats:
    """(n, m) rows: twenty directions of falling strength, plus noise."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((n, m))
    rows += (rng.standard_normal((n, 20)) / np.arange(1, 21)) @ rng.standard_normal((20, m))
    return rows.astype(dtype, copy=False)


def blocks(rows: Floats, size: int) -> Iterator[Floats]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def seconds(runs: int, *jobs: Callable[[], object]) -> list[float]:
    """The median time of each job."""
    taken: list[list[float]] = [[] for _ in jobs]
    for _ in range(runs):
        for job, times in zip(jobs, taken, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in taken]


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names: str) -> None:
    print()
    show(*names)
    show(*["---"] * len(names))


def svd_sketch(rows: Floats, size: int, block: int) -> Floats:
    """Frequent Directions as it is usually written."""
    sketch = rows[:0]
    for part in blocks(rows, block):
        _, values, axes = np.linalg.svd(np.concatenate([sketch, part]), full_matrices=False)
        sketch = np.sqrt(np.maximum(values[:size] ** 2 - values[size - 1] ** 2, 0))[:, None] * axes[:size]
    return sketch


def incremental_pca(rows: Floats, size: int, block: int) -> Floats:
    model = IncrementalPCA(size)
    for part in blocks(rows, block):
        model.partial_fit(part)
    sketch: Floats = model.singular_values_[:, None] * model.components_
    return sketch


def our_sketch(rows: Floats, size: int, block: int) -> tuple[Floats, float]:
    sketch = FrequentDirections(rows.shape[1], size)
    for part in blocks(rows, block):
        sketch.update(part.T)
    return sketch.sketch.T, sketch.error_bound


def our_importance(rows: Floats, size: int, block: int) -> Floats:
    model = FeatureImportance(sketch_size=size)
    for part in blocks(rows, block):
        model.partial_fit(part)
    return model.feature_importances_


def sketch_case(runs: int, m: int, size: int, block: int, n: int) -> None:
    rows = records(n, m)
    few = rows[: n // PEER_SHARE]
    our_importance(rows[:256], size, block)  # Loads the compiled loops.
    svd, ipca, sketch, importance = seconds(
        runs,
        lambda: svd_sketch(few, size, block),
        lambda: incremental_pca(few, size, block),
        lambda: our_sketch(rows, size, block),
        lambda: our_importance(rows, size, block),
    )
    peers = [len(few) / svd, len(few) / ipca]
    ours = [f"{n / taken / 1e3:,.1f} ({n / taken / max(peers):.1f}x)" for taken in (sketch, importance)]
    show(f"{m:,}", size, f"{block:,}", *(f"{rate / 1e3:,.1f}" for rate in peers), *ours)


def gram_case(runs: int, m: int) -> None:
    rows = records(max(2**23 // m, 8192), m, np.float32)

    gappy = np.where(np.random.default_rng(1).random(rows.shape, np.float32) < 0.1, np.nan, rows)

    def ours(given: Floats) -> Summary:
        accumulator = Accumulator(SummaryConfig())
        for part in blocks(given, 4096):
            accumulator.add(part)
        return accumulator.summary()

    def bare(dtype: type) -> None:
        gram = np.zeros((m, m))
        for part in blocks(rows, 4096):
            converted: Floats = part.astype(dtype, copy=False)
            gram += converted.T @ converted

    ours(gappy[:512])
    taken = seconds(runs, lambda: ours(rows), lambda: ours(gappy), lambda: bare(np.float64), lambda: bare(np.float32))
    show(f"{m:,}", *(f"{len(rows) / each / 1e3:,.1f}" for each in taken))


def calls_case(runs: int, m: int) -> None:
    rows = records(4096, m)
    single = [rows[i : i + 1] for i in range(len(rows))]
    sketch, importance, pca = FrequentDirections(m), FeatureImportance().fit(rows), WeightedPCA(10).fit(rows)
    other = FeatureImportance().fit(rows)
    pca.transform(rows), importance.select(10), copy.deepcopy(other).merge(other)

    def each(call: Callable[[Floats], Any]) -> float:
        return seconds(runs, lambda: [call(row) for row in single])[0] / len(single)

    taken = [each(lambda row: sketch.update(row.T)), each(copy.deepcopy(other).partial_fit), each(pca.transform)]
    taken += seconds(runs, lambda: importance.select(min(m, 50))) + seconds(runs, lambda: importance.merge(other))
    show(f"{m:,}", *(f"{each * 1e6:,.1f}" for each in taken))


def fit_case(runs: int, n: int, m: int) -> None:
    rows = records(n, m)
    ours, theirs = seconds(runs, lambda: WeightedPCA(10).fit(rows).components_, lambda: PCA(10).fit(rows))
    show(f"{n:,} x {m}", f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}")


def sparse_case(runs: int, n: int, m: int) -> None:
    """Counts with 0.5% filled. A block size of its own makes an accumulator take them as dense rows."""
    rows = sparse.random_array((n, m), density=0.005, rng=np.random.default_rng(0), format="csr")
    rows.data = np.ceil(3 * rows.data)
    few, config = rows[: n // PEER_SHARE].toarray(), SummaryConfig()

    def as_dense() -> Floats:
        accumulator = Accumulator(SummaryConfig(block_size=config.block_rows(m)))
        accumulator.add(few)
        return accumulator.summary().factor

    ours, dense, svd = seconds(
        runs,
        lambda: FeatureImportance().fit(rows).feature_importances_,
        as_dense,
        lambda: TruncatedSVD(config.shrunk_size(m), random_state=0).fit(rows),
    )
    peers = [f"{rate / 1e3:,.1f} ({n / ours / rate:.1f}x)" for rate in (len(few) / dense, n / svd)]
    show(f"{n:,} x {m:,}", f"{n / ours / 1e3:,.1f}", *peers)


def drift_case(runs: int, n: int, m: int) -> None:
    """HalfSpaceTrees is given its rows as dicts already scaled to [0, 1], and scores each before learning it."""
    from river.anomaly import HalfSpaceTrees

    rows = records(n, m)
    few = [dict(enumerate(row)) for row in ((rows - rows.min(axis=0)) / np.ptp(rows, axis=0))[: n // 32].tolist()]

    def ours(block: int) -> object:
        monitor = DriftMonitor()
        for part in blocks(rows, block):
            monitor.update(part)
        return monitor.episodes_

    def theirs() -> None:
        trees = HalfSpaceTrees(seed=0)
        for row in few:
            trees.score_one(row)
            trees.learn_one(row)

    ours(4096)
    peer, *taken = seconds(runs, theirs, lambda: ours(128), lambda: ours(4096))
    rate = len(few) / peer
    show(f"{m:,}", f"{rate / 1e3:,.1f}", *(f"{n / each / 1e3:,.1f} ({n / each / rate:.1f}x)" for each in taken))


def error_case(path: Path, size: int = 32, block: int = 128) -> None:
    raw = np.load(path)["X"].astype(float)
    rows = (raw - raw.mean(axis=0)) / raw.std(axis=0)
    covariance = rows.T @ rows / len(rows)
    ours, bound = our_sketch(rows, size, block)
    sketches = [ours, svd_sketch(rows, size, block), incremental_pca(rows, size, block)]
    errors = [np.linalg.norm(covariance - sketch.T @ sketch / len(rows), 2) for sketch in sketches]
    best = np.linalg.eigvalsh(covariance)[-size - 1]
    show(path.stem, *(f"{figure:.3f}" for figure in (errors[0], bound / len(rows), *errors[1:], best)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS[:4])
    parser.add_argument("--data", type=Path, help="the folder that `error` reads")
    parser.add_argument("--features", type=int, nargs="+", help="run only the cases of these widths")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1, help="for BLAS, on all sides; the service uses 1")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if "error" in options.parts and not options.data:
        parser.error("error needs --data")

    def run(case: Callable[..., None], cases: Sequence[tuple[int, ...]], width: int = 0) -> None:
        for arguments in cases:
            if not options.features or arguments[width] in options.features:
                case(options.runs, *arguments)

    with threadpool_limits(options.threads):
        if "sketch" in options.parts:
            heading("Features", "Size", "Rows a call", "SVD (k rows/s)", "IncrementalPCA", "update", "partial_fit")
            run(sketch_case, SKETCH_CASES)
        if "gram" in options.parts:
            heading("Features", "Accumulator (k rows/s)", "With 10% gaps", "Bare loop, float64", "Bare loop, float32")
            run(gram_case, [(16,), (128,), (768,), (4096,)])
        if "calls" in options.parts:
            heading("Features", "update, one row (us)", "partial_fit", "transform", "select(50)", "merge")
            run(calls_case, [(16,), (128,), (1024,), (4096,)])
            heading("Rows", "WeightedPCA.fit (ms)", "scikit-learn's PCA.fit")
            run(fit_case, [(200_000, 16), (200_000, 128), (50_000, 512)], width=1)
        if "sparse" in options.parts:
            heading("Rows", "FeatureImportance.fit (k rows/s)", "As dense rows", "TruncatedSVD")
            run(sparse_case, [(20_000, 20_000)], width=1)
        if "drift" in options.parts:
            heading(
                "Features", "HalfSpaceTrees (k rows/s)", "DriftMonitor.update, 128 rows a call", "4,096 rows a call"
            )
            run(drift_case, [(2**17, 20), (2**16, 128)], width=1)
        if "error" in options.parts:
            heading("Data", "Error", "Its bound", "SVD, classic shrink", "IncrementalPCA", "Best at rank 32")
            for name in ("isolet", "madelon"):
                error_case(options.data / f"{name}.npz")


if __name__ == "__main__":
    main()
