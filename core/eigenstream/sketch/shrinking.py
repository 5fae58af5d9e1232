"""The shrinking sketch: a few rows B whose scatter B'B stands for that of many."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats, spread_columns
from eigenstream.sketch.shrink import shrink_scatter, shrink_stack

_STEP_ROWS = 128


@dataclass(frozen=True)
class Factor:
    """A Frequent Directions sketch, with 0 <= scatter - rows' rows <= diag(error). It never changes.

    A `scale`, (m,), is what each feature is divided by while the sketch shrinks, so that it sets how much
    a feature's errors matter. It is 0 for a feature whose values are all 0. None leaves all as they are.

    Attributes:
        size: The most rows that it keeps, l.
        rows: (l or fewer, m), in the features' own units.
        error: (m,).
        credit: As in `shrink.Step`.
        classic: Shrink every direction, once for each call of `added`.
    """

    size: int
    rows: Floats
    error: Floats
    credit: float = 0.0
    classic: bool = False

    @classmethod
    def empty(cls, size: int, n_features: int, classic: bool = False) -> Self:
        """A sketch of no rows."""
        return cls(size, np.zeros((0, n_features)), np.zeros(n_features), classic=classic)

    @classmethod
    def of_scatter(cls, scatter: Floats, size: int, scale: Floats) -> Self:
        """Shrink a scatter matrix, (m, m), of which only the lower triangle is read."""
        inverse = _inverse(scale)
        rows, loss, credit = shrink_scatter(scatter * inverse * inverse[:, None], size, 0.0, classic=False)
        return cls(size, rows * scale, loss * scale * scale, credit)

    def padded(self) -> Floats:
        """(l, m): the rows, followed by zeros if there are fewer."""
        short = self.size - len(self.rows)
        return np.pad(self.rows, ((0, short), (0, 0))) if short else self.rows

    def aged(self, keep: float) -> Self:
        """The sketch of the same records with every weight multiplied by `keep`."""
        if keep == 1:
            return self
        return replace(self, rows=self.rows * math.sqrt(keep), error=self.error * keep, credit=self.credit * keep)

    def reindexed(self, positions: NDArray[np.intp], n_features: int) -> Self:
        """The sketch with column j moved to positions[j], and zeros in the other columns."""
        rows, error = (spread_columns(part, positions, n_features, 0.0) for part in (self.rows, self.error))
        return replace(self, rows=rows, error=error)

    def merged(self, other: "Factor", extra: Floats | None = None, scale: Floats | None = None) -> Self:
        """The sketch of both and of the rows `extra`, at the larger of the two sizes."""
        size = max(self.size, other.size)
        both = replace(self, size=size, error=self.error + other.error, credit=self.credit + other.credit)
        return both.added(other.rows if extra is None else np.concatenate([other.rows, extra]), scale)

    def added(self, rows: Floats, scale: Floats | None = None) -> Self:
        """The sketch with `rows`, (n, m), taken in."""
        n, size = len(rows), self.size
        if not n:
            return self
        if len(self.rows) + n < size + (not self.classic):
            return replace(self, rows=np.concatenate([self.rows, rows]))
        inverse = None if scale is None else _inverse(scale)
        pieces = 1 if self.classic else max(1, n // max(2 * size, _STEP_ROWS))
        kept, total, credit = self.rows, 0.0, self.credit
        for index in range(pieces):
            piece = rows[index * n // pieces : (index + 1) * n // pieces]
            stack = np.empty((len(kept) + len(piece), rows.shape[1]))
            _copy_scaled(kept, inverse if index == 0 else None, stack[: len(kept)])
            _copy_scaled(piece, inverse, stack[len(kept) :])
            if len(stack) >= rows.shape[1]:
                kept, loss, credit = shrink_scatter(stack.T @ stack, size, credit, self.classic)
            else:
                kept, loss, credit = shrink_stack(stack, size, credit, self.classic, len(kept) == size)
            total += loss
        if scale is None:
            return replace(self, rows=kept, error=self.error + total, credit=credit)
        kept *= scale
        return replace(self, rows=kept, error=self.error + total * scale * scale, credit=credit)


def _copy_scaled(rows: Floats, factors: Floats | None, out: Floats) -> None:
    if factors is None:
        out[:] = rows
    else:
        np.multiply(rows, factors, out=out)


def _inverse(scale: Floats) -> Floats:
    inverse: Floats = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)
    return inverse
