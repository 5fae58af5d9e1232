"""The lossless sketch: the scatter matrix itself."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import kernel
from eigenstream.arrays import Floats, frozen
from eigenstream.sketch.outer import add_outer_products


class Gram:
    """A symmetric (m, m) matrix, changed in place.

    Only the lower triangle of `lower` is kept up; the rest stays zero. Copies share it, marked read-only,
    until one of them changes.
    """

    def __init__(self, lower: Floats) -> None:
        self.lower = lower

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A deep copy keeps the sharing, but not the mark.
        vars(self).update(state)
        self.lower.setflags(write=False)

    @classmethod
    def empty(cls, n_features: int) -> Self:
        """The scatter of no rows."""
        return cls(np.zeros((n_features, n_features)))

    @classmethod
    def unpacked(cls, triangle: Floats, n_features: int) -> Self:
        """The inverse of `packed`."""
        gram = cls.empty(n_features)
        gram.lower[np.tri(n_features, dtype=np.bool_)] = triangle
        return gram

    def packed(self) -> Floats:
        """(m * (m + 1) / 2,): the lower triangle, row by row."""
        return self.lower[np.tri(len(self.lower), dtype=np.bool_)]

    def full(self) -> Floats:
        """(m, m): both triangles, in a new array."""
        matrix: Floats = self.lower + self.lower.T
        np.fill_diagonal(matrix, self.lower.diagonal())
        return matrix

    def copy(self) -> Self:
        """An independent matrix, at no cost until either changes."""
        self.lower.setflags(write=False)
        return type(self)(self.lower)

    def add(self, rows: Floats, keep: float = 1.0) -> None:
        """Multiply by `keep`, and add the outer product of each of `rows`, (n, m) and C-ordered."""
        add_outer_products(self._own(), keep, rows)

    def merge(self, keep: float, other: "Gram", keep_other: float, row: Floats) -> None:
        """Become keep * self + keep_other * other + the outer product of `row`, (m,)."""
        _merge(self._own(), keep, frozen(other.lower), keep_other, row)

    def add_symmetric(self, positions: NDArray[np.intp], rows: Floats) -> None:
        """Add X + X', where X is (m, m) with `rows`, (g, m), at these positions and zeros elsewhere."""
        _add_symmetric(self._own(), frozen(positions), frozen(rows))

    def reindexed(self, positions: NDArray[np.intp], n_features: int) -> Self:
        """The matrix with row and column j moved to positions[j], and zeros elsewhere."""
        moved = self.empty(n_features)
        _move(frozen(self.lower), frozen(positions), moved.lower)
        return moved

    def _own(self) -> Floats:
        if not self.lower.flags.writeable:
            self.lower = np.array(self.lower, order="C")
        return self.lower


@kernel()
def _merge(lower: Floats, keep: float, other: Floats, keep_other: float, row: Floats) -> None:
    for i in range(len(row)):
        factor = row[i]
        for j in range(i + 1):
            lower[i, j] = keep * lower[i, j] + keep_other * other[i, j] + factor * row[j]


@kernel()
def _move(lower: Floats, positions: NDArray[np.intp], out: Floats) -> None:
    for i in range(len(positions)):
        for j in range(i + 1):
            a, b = positions[i], positions[j]
            out[a if a > b else b, b if a > b else a] = lower[i, j]


@kernel()
def _add_symmetric(lower: Floats, positions: NDArray[np.intp], rows: Floats) -> None:
    for r, i in enumerate(positions):
        for j in range(i + 1):
            lower[i, j] += rows[r, j]
    for j in range(len(lower)):
        for r, i in enumerate(positions):
            if i <= j:
                lower[j, i] += rows[r, j]
