"""The one Frequent Directions implementation, behind both the public class and every summary.

Saved, a sketch is these fields, where `name` is "sketch" or "classic":

    name.size    int64    ()               l; only if the sketch is not lossless

then either

    gram         float64  (m(m+1)/2,)      the scatter's lower triangle, row by row
    name.error   float64  (m,)             only if a shrinking sketch was merged into it

or

    name.rows    float64  (l or fewer, m)
    name.error   float64  (m,)
    name.credit  float64  ()               see `eigenstream.sketch.shrink`
"""

import math
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.arrays import Floats, spread_columns
from eigenstream.encoding import Fields
from eigenstream.sketch.classic import ClassicFactor
from eigenstream.sketch.gram import Gram
from eigenstream.sketch.shrinking import Factor

NARROW = 256
"""Up to this width the whole Gram matrix is smaller than a block, so a sketch shrinks only when read."""


class Sketch:
    """The scatter of some rows, to within `error`, in whichever form suits its size and width.

    A `scale` is as in `Factor`. It is not looked at while the scatter is held as a `Gram`.

    Attributes:
        held: The whole matrix, if the sketch is lossless or narrow; otherwise its few rows.
        size: The number of directions that it keeps, or None for all.
    """

    def __init__(self, held: Gram | Factor, size: int | None, merged_error: Floats | None = None) -> None:
        self.held = held
        self.size = size
        self._merged_error = merged_error  # What had been lost by shrinking sketches that were merged into a Gram.

    @classmethod
    def empty(cls, n_features: int, size: int | None) -> Self:
        """A sketch of no rows."""
        if size is None or n_features <= NARROW:
            return cls(Gram.empty(n_features), size)
        return cls(Factor.empty(size, n_features), size)

    @classmethod
    def classic(cls, n_features: int, size: int) -> Self:
        """A sketch of no rows that shrinks as the original algorithm does."""
        return cls(ClassicFactor.empty(size, n_features), size)

    @property
    def lossless_error(self) -> Floats:
        """(m,): the error of a `Gram` that is read whole. It is 0 unless a shrinking sketch was merged in."""
        if isinstance(self.held, Factor):
            raise AttributeError("a shrinking sketch's error is that of its factor")
        return np.zeros(len(self.held.lower)) if self._merged_error is None else self._merged_error

    def copy(self) -> Self:
        """An independent sketch, at no cost until either changes."""
        return type(self)(self.held.copy() if isinstance(self.held, Gram) else self.held, self.size, self._merged_error)

    def add(self, rows: Floats, keep: float = 1.0, scale: Floats | None = None) -> None:
        """Multiply every weight so far by `keep`, and take in `rows`, (n, m) and C-ordered."""
        if isinstance(self.held, Factor):
            self.held = self.held.aged(keep).added(rows, scale)
            return
        self.held.add(rows, keep)
        if self._merged_error is not None:
            self._merged_error = keep * self._merged_error

    def merge(
        self,
        other: "Sketch",
        keep: float = 1.0,
        gain: float = 1.0,
        row: Floats | None = None,
        scale: Floats | None = None,
    ) -> None:
        """Become keep * self + gain * other + the outer product of `row`, (m,), at the larger of the two sizes."""
        mine, theirs = self.held, other.held
        size = None if self.size is None or other.size is None else max(self.size, other.size)
        if isinstance(mine, Factor) and isinstance(theirs, Factor):
            self.held = mine.aged(keep).merged(theirs.aged(gain), None if row is None else row[None], scale)
        else:
            (gram, error), (other_gram, other_error) = self._as_gram(), other._as_gram()
            gram.merge(keep, other_gram, gain, np.zeros(len(error)) if row is None else row)
            error = keep * error + gain * other_error
            self.held, self._merged_error = gram, error if error.any() else None
        self.size = size

    def factor(self, scale: Floats) -> Factor:
        """The sketch as at most `size` rows."""
        if isinstance(self.held, Factor):
            return self.held
        factor = Factor.of_scatter(self.held.lower, self.size or len(scale), scale)
        return replace(factor, error=factor.error + self.lossless_error)

    def reindexed(self, positions: NDArray[np.intp], n_features: int, size: int | None, scale: Floats) -> Self:
        """The sketch with column j moved to positions[j], and zeros in the others. If lossless, it takes `size`."""
        resized = type(self)(self.held, self.size or size, self._merged_error)
        if resized.size is not None and n_features > NARROW:
            return type(self)(resized.factor(scale).reindexed(positions, n_features), resized.size)
        error = None if self._merged_error is None else spread_columns(self._merged_error, positions, n_features, 0.0)
        return type(self)(self.held.reindexed(positions, n_features), resized.size, error)

    def restricted(self, columns: NDArray[np.intp]) -> Self:
        """The sketch of only these columns, which are in rising order. The bound holds for them as it did."""
        held = self.held
        if isinstance(held, Factor):
            return type(self)(replace(held, rows=held.rows.take(columns, axis=1), error=held.error[columns]), self.size)
        error = None if self._merged_error is None else self._merged_error[columns]
        return type(self)(Gram(held.lower[columns].take(columns, axis=1)), self.size, error)

    def fields(self, name: str) -> dict[str, ArrayLike | None]:
        """What `from_fields` needs."""
        if isinstance(self.held, Gram):
            return {f"{name}.size": self.size, "gram": self.held.packed(), f"{name}.error": self._merged_error}
        return {f"{name}.{part}": getattr(self.held, part) for part in ("size", "rows", "error", "credit")}

    @classmethod
    def from_fields(cls, fields: Fields, name: str, n_features: int) -> Self:
        """The sketch that gave these fields."""
        size = int(fields.shaped(f"{name}.size")) if f"{name}.size" in fields else None
        if f"{name}.rows" not in fields:
            gram = Gram.unpacked(fields.shaped("gram", math.comb(n_features + 1, 2)), n_features)
            return cls(gram, size, fields.shaped(f"{name}.error", n_features) if f"{name}.error" in fields else None)
        rows, error = fields.shaped(f"{name}.rows", None, n_features), fields.shaped(f"{name}.error", n_features)
        kind = ClassicFactor if name == "classic" else Factor
        return cls(kind(size or len(rows), rows, error, float(fields.shaped(f"{name}.credit"))), size)

    def _as_gram(self) -> tuple[Gram, Floats]:
        if isinstance(self.held, Gram):
            return self.held, self.lossless_error
        gram = Gram.empty(len(self.held.error))
        gram.add(np.ascontiguousarray(self.held.rows))
        return gram, self.held.error
