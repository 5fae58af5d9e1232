"""The shrinking sketch: a few rows B whose scatter B'B stands for that of many."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats, spread_columns
from eigenstream.recipe import NARROW
from eigenstream.shrink import shrink_scatter, shrink_stack


@dataclass(frozen=True)
class Factor:
    """A Frequent Directions sketch, with 0 <= scatter - rows' rows <= diag(error). It never changes.

    A `scale`, (m,), is what each feature is divided by while the sketch shrinks, so that it sets how much
    a feature's errors matter. It is 0 for a feature whose values are all 0. None leaves all as they are.

    Attributes:
        size: The most rows that it keeps, l.
        rows: (l or fewer, m), in the features' own units.
        error: (m,).
        classic: Shrink every direction, once for each call of `added`.
    """

    size: int
    rows: Floats
    error: Floats
    classic: bool = False

    @classmethod
    def empty(cls, size: int, n_features: int, classic: bool = False) -> Self:
        """A sketch of no rows."""
        return cls(size, np.zeros((0, n_features)), np.zeros(n_features), classic)

    @classmethod
    def of_scatter(cls, scatter: Floats, size: int, scale: Floats) -> Self:
        """Shrink a scatter matrix, (m, m), of which only the lower triangle is read."""
        inverse = _inverse(scale)
        rows, loss = shrink_scatter(scatter * inverse * inverse[:, None], size)
        return cls(size, rows * scale, loss * scale * scale)

    def padded(self) -> Floats:
        """(l, m): the rows, followed by zeros if there are fewer."""
        short = self.size - len(self.rows)
        return np.pad(self.rows, ((0, short), (0, 0))) if short else self.rows

    def aged(self, keep: float) -> Self:
        """The sketch of the same records with every weight multiplied by `keep`."""
        return self if keep == 1 else replace(self, rows=self.rows * math.sqrt(keep), error=self.error * keep)

    def reindexed(self, positions: NDArray[np.intp], n_features: int) -> Self:
        """The sketch with column j moved to positions[j], and zeros in the other columns."""
        rows, error = (spread_columns(part, positions, n_features, 0.0) for part in (self.rows, self.error))
        return replace(self, rows=rows, error=error)

    def merged(self, other: "Factor", extra: Floats | None = None, scale: Floats | None = None) -> Self:
        """The sketch of both and of the rows `extra`, at the larger of the two sizes."""
        both = replace(self, size=max(self.size, other.size), error=self.error + other.error)
        return both.added(other.rows if extra is None else np.concatenate([other.rows, extra]), scale)

    def added(self, rows: Floats, scale: Floats | None = None) -> Self:
        """The sketch with `rows`, (n, m), taken in."""
        (n, m), size = rows.shape, self.size
        if len(self.rows) + n < size + (not self.classic):
            return replace(self, rows=np.concatenate([self.rows, rows]))
        scale = np.ones(m) if scale is None else scale
        inverse = _inverse(scale)
        step = n if self.classic else max(2 * size, 128)
        if m <= min(len(self.rows) + n, max(NARROW, size + step)):
            scatter = rows.T @ rows + self.rows.T @ self.rows
            kept, loss = shrink_scatter(scatter * inverse * inverse[:, None], size, self.classic)
        else:
            kept, loss = self.rows * inverse, 0.0
            for piece in np.array_split(rows, max(1, round(n / max(step, 1)))):
                stack = np.empty((len(kept) + len(piece), m))
                stack[: len(kept)] = kept
                np.multiply(piece, inverse, out=stack[len(kept) :])
                kept, lost = shrink_stack(stack, size, self.classic, settled=len(kept) == size)
                loss += lost
        kept *= scale
        return replace(self, rows=kept, error=self.error + loss * scale * scale)


def _inverse(scale: Floats) -> Floats:
    inverse: Floats = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)
    return inverse
