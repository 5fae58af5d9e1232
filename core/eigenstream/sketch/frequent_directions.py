"""The Frequent Directions sketch by itself: no centring, scaling or screens."""

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Floats, Rows, per_record
from eigenstream.sketch.gram import Gram, empty_sketch
from eigenstream.sketch.shrinking import Factor
from eigenstream.summary.config import SummaryConfig, require_count
from eigenstream.summary.pending import Pending

_MOST_ENERGY = 1e305


class FrequentDirections:
    """A small matrix B that stands for a stream of columns Y, with 0 <= Y Y' - B B' <= error_bound * I.

    For every k <= l, the bound is at most the squared norm of Y beyond its best rank-k approximation,
    over l + 1 - k. That holds after merging too, with l the smallest size that took part. The result does
    not depend on how the columns are split into calls.

    Args:
        n_features: The length of a column, m.
        sketch_size: The number of directions kept, l. From m up, nothing is lost. By default it is m up to
            1,024 features, and beyond that the larger of 64 and sqrt(m).
        classic: Shrink as the original algorithm does: all directions, by the l-th, once for each `update`.
            The error is larger, and the divisor above is l - k.

    Example:
        >>> Y = np.random.default_rng(0).normal(size=(50, 1000))
        >>> fd = FrequentDirections(n_features=50, sketch_size=8)
        >>> fd.update(Y)
        >>> fd.sketch.shape
        (50, 8)
        >>> bool(np.linalg.norm(Y @ Y.T - fd.sketch @ fd.sketch.T, 2) <= fd.error_bound * (1 + 1e-12))
        True

    Liberty, "Simple and Deterministic Matrix Sketching", KDD 2013.
    """

    def __init__(self, n_features: int, sketch_size: int | None = None, *, classic: bool = False) -> None:
        require_count("n_features", n_features)
        self.n_features = int(n_features)
        self.sketch_size = int(sketch_size or SummaryConfig().shrunk_size(n_features) or n_features)
        self.classic = classic
        self.n_samples_seen = 0
        self._block_size = SummaryConfig(sketch_size=sketch_size).block_rows(self.n_features)
        self._energy = 0.0
        self._merged_error = 0.0
        size = None if self._lossless else self.sketch_size
        self._folded = Factor.empty(self.sketch_size, n_features, True) if classic else empty_sketch(n_features, size)
        self._pending = Pending(absent=0.0)
        self._pending.widen(self.n_features)
        self._cached: Factor | None = None

    @property
    def sketch(self) -> Floats:
        """B, of shape (m, l), in a new array."""
        return self._current().padded().T.copy()

    @property
    def error_bound(self) -> float:
        """A proven bound on the spectral norm of Y Y' - B B', up to rounding. It is 0 if lossless."""
        own = 0.0 if self._lossless else float(self._current().error[0])
        return own + self._merged_error

    def update(self, Yt: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        """Take in records. A call that is refused changes nothing.

        Args:
            Yt: (m, n), one column for each record, or (m,) for one record.
            sample_weight: (n,). A record of weight w counts as its column times sqrt(w).
        """
        rows = self._weighted_rows(Yt, sample_weight)
        energy = self._energy + float(np.vdot(rows, rows))
        if not energy < _MOST_ENERGY:
            finite = np.isfinite(np.asarray(Yt, np.float64)).all()
            raise ValueError("Y Y' would overflow" if finite else "Yt holds NaN or infinity")
        self._cached = None
        if self.classic:
            self._fold(rows)
        else:
            self._pending.feed(rows, None, None, self._block_size, self._fold)
        self._energy = energy
        self.n_samples_seen += len(rows)

    def merge(self, other: "FrequentDirections") -> None:
        """Take in all that `other` has seen. The size becomes the larger of the two."""
        if (other.n_features, other.classic) != (self.n_features, self.classic):
            raise ValueError("only sketches with the same n_features and the same classic setting can merge")
        if self._energy + other._energy >= _MOST_ENERGY:
            raise ValueError("Y Y' would overflow")
        mine, theirs = self._folded, other._settled()
        error = self._merged_error + other._merged_error
        if isinstance(mine, Factor) and isinstance(theirs, Factor):
            self._folded = mine.merged(theirs)
        elif isinstance(mine, Gram) and isinstance(theirs, Gram):
            mine.merge(1.0, theirs, 1.0, np.zeros(self.n_features))
        elif isinstance(mine, Gram) and isinstance(theirs, Factor):
            mine.add(theirs.rows)
            error += float(theirs.error[0])
        elif isinstance(mine, Factor) and isinstance(theirs, Gram):
            theirs.add(mine.rows)
            error += float(mine.error[0])
            self._folded = theirs
        self._merged_error, self._cached = error, None
        self._energy += other._energy
        self.n_samples_seen += other.n_samples_seen
        self.sketch_size = max(self.sketch_size, other.sketch_size)

    @property
    def _lossless(self) -> bool:
        return self.sketch_size >= self.n_features and not self.classic

    def _weighted_rows(self, Yt: ArrayLike, sample_weight: ArrayLike | None) -> Floats:
        columns = np.asarray(Yt)
        if columns.dtype.kind == "c":
            raise ValueError("Yt must be real")
        if columns.ndim not in (1, 2) or len(columns) != self.n_features:
            expected = f"({self.n_features}, n), one column for each record"
            raise ValueError(f"Yt must have shape {expected}, not {columns.shape}")
        rows = np.ascontiguousarray(np.atleast_2d(columns.T), np.float64)
        weights = per_record("sample_weight", sample_weight, len(rows))
        if weights is None:
            return rows
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("sample_weight must be finite and not negative")
        with np.errstate(over="ignore", invalid="ignore"):  # `update` refuses the result.
            return rows * np.sqrt(weights)[:, None]

    def _fold(self, rows: Rows, *_: object) -> None:
        self._folded = _with_rows(self._folded, rows)

    def _settled(self) -> Gram | Factor:
        """A copy of the sketch, with the unfinished block in it."""
        sketch = self._folded.copy() if isinstance(self._folded, Gram) else self._folded
        return _with_rows(sketch, self._pending.contents()[0]) if self._pending.count else sketch

    def _current(self) -> Factor:
        if self._cached is None:
            sketch = self._settled()
            if isinstance(sketch, Gram):
                # Factoring the correlations keeps a small feature accurate beside a large one.
                scale = np.sqrt(sketch.lower.diagonal()) if self._lossless else np.ones(self.n_features)
                sketch = Factor.of_scatter(sketch.lower, self.sketch_size, scale)
            self._cached = sketch
        return self._cached


def _with_rows(sketch: Gram | Factor, rows: Rows) -> Gram | Factor:
    doubles = np.ascontiguousarray(rows, np.float64)
    if isinstance(sketch, Factor):
        return sketch.added(doubles)
    sketch.add(doubles)
    return sketch
