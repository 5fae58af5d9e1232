"""The Frequent Directions sketch by itself: no centring, scaling or screens."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array, issparse

from eigenstream.arrays import Floats, Matrix, Rows, as_sparse, dense, per_record, unmasked
from eigenstream.encoding import decode, encode
from eigenstream.sketch.gram import Gram
from eigenstream.sketch.shrinking import Factor
from eigenstream.sketch.sketch import Sketch
from eigenstream.sketch.sparse import SparseRows
from eigenstream.summary.blocks import Blocks
from eigenstream.summary.config import SummaryConfig, require_count

_MOST_ENERGY = 1e305  # The sum of all squares must stay a float.
_KIND = "sketch"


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
        self._energy = 0.0
        self._folded = (
            Sketch.classic(self.n_features, self.sketch_size)
            if classic
            else Sketch.empty(self.n_features, self.sketch_size if self.sketch_size < n_features else None)
        )
        self._blocks = Blocks(SummaryConfig(sketch_size=sketch_size))
        self._blocks.widen(self.n_features)
        self._cached: Factor | None = None

    @property
    def sketch(self) -> Floats:
        """B, of shape (m, l), in a new array."""
        rows = self._current().rows
        return np.pad(rows, ((0, self.sketch_size - len(rows)), (0, 0))).T.copy()

    @property
    def error_bound(self) -> float:
        """A proven bound on the spectral norm of Y Y' - B B', up to rounding. It is 0 if lossless."""
        return float((self._folded.lossless_error if self._folded.size is None else self._current().error).max())

    def update(self, Yt: Any, sample_weight: ArrayLike | None = None) -> None:
        """Take in records. A call that is refused changes nothing.

        Args:
            Yt: (m, n), one column for each record, or (m,) for one record. It may be sparse.
            sample_weight: (n,). A record of weight w counts as its column times sqrt(w).
        """
        given = self._rows(Yt)
        rows = _weighted(given, per_record("sample_weight", sample_weight, given.shape[0]))
        values = _values(rows)
        energy = self._energy + float(np.vdot(values, values))
        if not energy < _MOST_ENERGY:
            finite = np.isfinite(_values(given)).all()
            raise ValueError("Y Y' would overflow" if finite else "Yt holds NaN or infinity, or a masked value")
        self._cached = None
        if self.classic:
            _add(self._folded, dense(rows))
        else:
            self._blocks.add(rows, None, None, None, self._fold)
        self._energy = energy
        self.n_samples_seen += rows.shape[0]

    def merge(self, other: "FrequentDirections") -> None:
        """Take in all that `other` has seen. The size becomes the larger of the two."""
        if (other.n_features, other.classic) != (self.n_features, self.classic):
            raise ValueError("only sketches with the same n_features and the same classic setting can merge")
        if self._energy + other._energy >= _MOST_ENERGY:
            raise ValueError("Y Y' would overflow")
        self._folded.merge(other._with_pending())
        self._cached = None
        self._energy += other._energy
        self.n_samples_seen += other.n_samples_seen
        self.sketch_size = max(self.sketch_size, other.sketch_size)

    def to_bytes(self) -> bytes:
        """The whole state, versioned and checksummed. A restored sketch goes on as this one would have."""
        counts = [self.n_features, self.sketch_size, self.n_samples_seen]
        own = {"counts": counts, "energy": self._energy, **self._blocks.fields()}
        return encode(_KIND, own | self._folded.fields("classic" if self.classic else "sketch"))

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        """The sketch that `to_bytes` saved. Raises ValueError if the bytes are damaged or from a later release."""
        fields = decode(data, _KIND)
        m, size, seen = fields.shaped("counts", 3).tolist()
        restored = cls(m, size, classic="classic.size" in fields)
        restored.n_samples_seen = seen
        restored._energy = float(fields.shaped("energy"))
        restored._folded = Sketch.from_fields(fields, "classic" if restored.classic else "sketch", m)
        restored._blocks = Blocks.from_fields(fields, restored._blocks.config)
        return restored

    def _rows(self, Yt: Any) -> Matrix:
        sparse = type(Yt) is not np.ndarray and issparse(Yt)
        columns = Yt if sparse else np.asarray(unmasked(Yt))
        if columns.dtype.kind == "c":
            raise ValueError("Yt must be real")
        if columns.ndim not in (1, 2) or columns.shape[0] != self.n_features:
            expected = f"({self.n_features}, n), one column for each record"
            raise ValueError(f"Yt must have shape {expected}, not {columns.shape}")
        rows = columns.T if columns.ndim == 2 else columns.reshape(1, -1)
        return as_sparse(rows) if sparse else np.ascontiguousarray(rows, np.float64)

    def _fold(self, rows: Matrix, *_: object) -> None:
        _add(self._folded, rows)

    def _with_pending(self) -> Sketch:
        """A copy of the sketch, with the unfinished block in it."""
        sketch = self._folded.copy()
        self._blocks.unfinished(lambda rows, *_: _add(sketch, rows))
        return sketch

    def _current(self) -> Factor:
        if self._cached is None:
            sketch = self._with_pending()
            # Factoring the correlations keeps a small feature accurate beside a large one.
            whole = sketch.held if isinstance(sketch.held, Gram) and sketch.size is None else None
            self._cached = sketch.factor(np.sqrt(whole.lower.diagonal()) if whole else np.ones(self.n_features))
        return self._cached


def _add(sketch: Sketch, rows: Matrix) -> None:
    n, m = rows.shape
    if isinstance(rows, np.ndarray) or isinstance(sketch.held, Gram):
        sketch.add(np.ascontiguousarray(dense(rows), np.float64))
    else:
        sketch.held = sketch.held.added_sparse(SparseRows(rows, np.zeros(n), np.zeros(m)), np.zeros((0, m)), np.ones(m))


def _values(rows: Matrix) -> Rows:
    values: Rows = rows if isinstance(rows, np.ndarray) else rows.data
    return values


def _weighted(rows: Matrix, weights: Floats | None) -> Matrix:
    if weights is None:
        return rows
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    with np.errstate(over="ignore", invalid="ignore"):  # `update` refuses the result.
        roots = np.sqrt(weights)
        return rows * roots[:, None] if isinstance(rows, np.ndarray) else diags_array(roots) @ rows
