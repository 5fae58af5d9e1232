"""What the peers do with a block of rows, and the block size and BLAS threads that suit each."""

import time
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import IncrementalPCA
from threadpoolctl import threadpool_limits

Rows = NDArray[np.floating]
_BLOCKS = (128, 512, 2048, 8192)
_LOSSLESS_WIDTH, _SKETCH_SIZE = 1024, 64


class Incremental:
    def __init__(self, features: int) -> None:
        self._pca = IncrementalPCA(n_components=10, copy=False)

    def add(self, rows: Rows) -> None:
        self._pca.partial_fit(rows)

    def first_axis(self) -> Rows:
        return self._pca.components_[0]


class GramSketch:
    """The least that a loop of one's own can do: X'X up to 1,024 features, and Frequent Directions beyond.

    It has no weights, scaling, screens, checkpoints or publishing.
    """

    def __init__(self, features: int) -> None:
        self._lossless = features <= _LOSSLESS_WIDTH
        self._kept = np.zeros((features if self._lossless else _SKETCH_SIZE, features))
        self._sum, self._count = np.zeros(features), 0

    def add(self, rows: Rows) -> None:
        rows = rows.astype(np.float64, copy=False)
        self._sum += np.ones(len(rows)) @ rows
        self._count += len(rows)
        if self._lossless:
            self._kept += rows.T @ rows
            return
        stack = np.vstack([self._kept, rows - self._sum / self._count])
        values, vectors = np.linalg.eigh(stack @ stack.T)
        shrink = np.sqrt(1 - max(0, values[-_SKETCH_SIZE - 1]) / values[-_SKETCH_SIZE:])
        self._kept = (vectors[:, -_SKETCH_SIZE:] * shrink).T @ stack

    def first_axis(self) -> Rows:
        if not self._lossless:
            return self._kept[-1]
        return np.linalg.eigh(self._kept - np.outer(self._sum, self._sum) / self._count)[1][:, -1]


Model = Incremental | GramSketch


@cache
def best_setup(model: type[Model], features: int) -> tuple[int, int]:
    """The quickest (rows per block, BLAS threads) on this machine, by trial."""
    rates = {}
    for block, threads in product(_BLOCKS, (1, 2)):
        if block * features * min(block, features) > 2e9:
            continue
        rows, fitted = np.random.default_rng(0).normal(size=(block, features)), model(features)
        with threadpool_limits(threads):
            fitted.add(rows.copy())
            started, done = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - started) < 0.1:
                fitted.add(rows.copy())
                done += block
        # A second thread takes its core from librdkafka and the broker, so it has to earn it.
        rates[block, threads] = done / elapsed / (1.25 if threads > 1 else 1)
    return max(rates, key=rates.__getitem__)
