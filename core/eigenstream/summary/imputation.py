"""What keeps the error bound true when a sketch of a few rows meets gaps.

Such a sketch cannot keep pairwise sums. Let D be the weighted deviations with each gap at its feature's mean. When
the mean moves by d, only a feature's present values move in D, but the sketch moves all its rows by d times the
share that is present. So it sketches some Z = D - E. Each column of E has a length that is cheap to follow, and

    |D'D - Z'Z| <= 2 |Z| |E| + |E|^2
"""

import math
from typing import NamedTuple, Self

import numpy as np

from eigenstream.arrays import Floats
from eigenstream.linalg import leading_eigenpairs
from eigenstream.sketch.shrinking import Factor, inverse_of
from eigenstream.summary import columns as c
from eigenstream.summary.sides import Side


class Imputation(NamedTuple):
    """For each feature, (m,), the weighted squares of its column of E, and its weighted sum over the present values."""

    squares: Floats
    sums: Floats

    @classmethod
    def none(cls, n_features: int) -> Self:
        """That of a sketch of D itself."""
        return cls(np.zeros(n_features), np.zeros(n_features))

    def error(self, factor: Factor, scale: Floats) -> Floats:
        """(m,): what to add to the error of `factor`, the sketch of Z. It is least in the units `scale`, (m,)."""
        inverse = inverse_of(scale)
        length = math.sqrt(float(np.maximum(self.squares, 0.0) * inverse @ inverse))
        if not length:
            return np.zeros(len(scale))
        rows = factor.rows * inverse
        largest = leading_eigenpairs(rows @ rows.T, 1)[0].sum() + np.max(factor.error * inverse * inverse)
        return (2 * math.sqrt(largest) + length) * length * scale * scale


def combine_imputation(a: Side, of_a: Imputation, b: Side, of_b: Imputation) -> tuple[Imputation, Floats]:
    """That of both sides together, and the row (m,) whose outer product the move of the means adds to Z'Z."""
    squares, sums, between = np.zeros((3, a.table.shape[1]))
    for side, own, other in ((a, of_a, b), (b, of_b, a)):
        observed, shift = side.keep * side.table[c.OBSERVED], side.mean_shift(other)
        if side.weight:
            uneven = observed * np.maximum(1 - observed / side.weight, 0.0)
            squares += side.keep * own.squares + shift * (2 * side.keep * own.sums + shift * uneven)
            sums += side.keep * own.sums + shift * uneven
            between = np.hypot(between, observed / math.sqrt(side.weight) * shift)
    return Imputation(squares, sums), np.copysign(between, b.table[c.MEAN] - a.table[c.MEAN])
