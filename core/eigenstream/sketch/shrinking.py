"""The shrinking sketch: a few rows B whose scatter B'B stands for that of many."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats, spread_columns
from eigenstream.sketch.shrink import Step, mix_exactly, mix_quickly, shrink_scatter
from eigenstream.sketch.sparse import SparseRows, SparseStack

_STEP_ROWS = 128  # With fewer new rows, a step's fixed costs outweigh its products.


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
    """

    size: int
    rows: Floats
    error: Floats
    credit: float = 0.0

    @classmethod
    def empty(cls, size: int, n_features: int) -> Self:
        """A sketch of no rows."""
        return cls(size, np.zeros((0, n_features)), np.zeros(n_features))

    @classmethod
    def of_scatter(cls, scatter: Floats, size: int, scale: Floats) -> Self:
        """Shrink a scatter matrix, (m, m), of which only the lower triangle is read."""
        inverse = inverse_of(scale)
        rows, loss, credit = shrink_scatter(scatter * inverse * inverse[:, None], size, 0.0)
        return cls(size, rows * scale, loss * scale * scale, credit)

    def padded(self) -> Floats:
        """(l, m): the rows, followed by zeros if there are fewer."""
        short = self.size - len(self.rows)
        return np.pad(self.rows, ((0, short), (0, 0))) if short else np.ascontiguousarray(self.rows)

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
        if len(self.rows) + n <= size:
            return replace(self, rows=np.concatenate([self.rows, rows]))
        inverse = None if scale is None else inverse_of(scale)
        pieces = max(1, n // max(2 * size, _STEP_ROWS))
        kept, total, credit = self.rows, 0.0, self.credit
        for index in range(pieces):
            piece = rows[index * n // pieces : (index + 1) * n // pieces]
            stack = np.empty((len(kept) + len(piece), rows.shape[1]))
            _copy_scaled(kept, inverse if index == 0 else None, stack[: len(kept)])
            _copy_scaled(piece, inverse, stack[len(kept) :])
            if len(stack) >= rows.shape[1]:
                kept, loss, credit = shrink_scatter(stack.T @ stack, size, credit)
            else:
                mix, loss, credit = (mix_quickly if len(kept) == size else mix_exactly)(stack @ stack.T, size, credit)
                kept = mix @ stack
            total += loss
        return self._after(Step(kept, total, credit), scale)

    def added_sparse(self, rows: SparseRows, extra: Floats, scale: Floats) -> Self:
        """The sketch with sparse rows and the few dense rows `extra` taken in, in one step."""
        stack = SparseStack((self.rows, extra), rows, inverse_of(scale))
        products = stack.products()
        if len(self.rows) == self.size:
            # The spectrum of sparse rows has a long, flat tail, so to wait for a gap would make every step exact.
            mix, loss, credit = mix_quickly(products, self.size, self.credit, gap=math.inf)
        else:
            mix, loss, credit = mix_exactly(products, self.size, self.credit)
        return self._after(Step(stack.mixed(mix), loss, credit), scale)

    def _after(self, step: Step, scale: Floats | None) -> Self:
        """The sketch that a step gave, brought back to the features' own units."""
        if scale is None:
            return replace(self, rows=step.rows, error=self.error + step.loss, credit=step.credit)
        rows = np.multiply(step.rows, scale, out=step.rows)
        return replace(self, rows=rows, error=self.error + step.loss * scale * scale, credit=step.credit)


def _copy_scaled(rows: Floats, factors: Floats | None, out: Floats) -> None:
    if factors is None:
        out[:] = rows
    else:
        np.multiply(rows, factors, out=out)


def inverse_of(scale: Floats) -> Floats:
    """1 / scale, and 0 where the scale is."""
    inverse: Floats = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)
    return inverse
