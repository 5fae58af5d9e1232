"""A random sketch of the features and the target together, for checking a fit that a shrinking sketch suggests.

Frequent Directions keeps the strongest directions, and those that predict a target may all be weak. Features whose
covariance it has lost look independent, so that what they predict is counted several times. This sketch favours
no direction: it gives the variance of any one residual to within about 9%.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from eigenstream.arrays import Floats, Matrix, dense

ROWS = 256
RELATIVE_ERROR = (2 / ROWS) ** 0.5
"""The standard error of a variance."""


class RandomSketch(NamedTuple):
    """Each record's deviations from the means, added with a random sign to one of `ROWS` rows: a count sketch.

    The products of two columns estimate their covariance without bias.
    """

    features: Floats
    """(ROWS, m)"""
    target: Floats
    """(ROWS, k)"""

    @classmethod
    def of(cls, features: Matrix, target: Matrix, weights: Floats) -> Self:
        """Of rows (n, m) without gaps and their target (n, k), with weights (n,) that sum to 1."""
        n = len(weights)
        roots, places = _signs(n, seed=0) * np.sqrt(weights), np.arange(n) % ROWS
        mixing = scipy.sparse.csc_array((roots, places, np.arange(n + 1)), shape=(ROWS, n))
        sums = np.bincount(places, roots, ROWS)
        return cls(*(np.asarray(dense(mixing @ each) - np.outer(sums, weights @ each)) for each in (features, target)))

    def blended(self, other: "RandomSketch", share: float, between: tuple[Floats, Floats], seed: int) -> "RandomSketch":
        """Of both, where the other has this share of the weight. `between` is the row for the gap between means."""
        signs, row = _signs(ROWS + 1, seed), seed % ROWS
        blends = []
        for ours, theirs, gap in zip(self, other, between, strict=True):
            # Rolled, so that short blocks do not all land in the first rows.
            blend = np.roll(theirs, row, axis=0)
            blend *= np.sqrt(share) * signs[:ROWS, None]
            blend += np.sqrt(1 - share) * ours
            blend[row - 1] += signs[-1] * gap
            blends.append(blend)
        return RandomSketch(*blends)

    def residual(self, predicted: Floats, covariance: float) -> float:
        """A prediction's (ROWS, k) variance apart from the target, whose own is 1, given their covariance."""
        return float(np.square(predicted - covariance * self.target).sum())


def _signs(count: int, seed: int) -> Floats:
    return np.random.default_rng(seed).integers(2, size=count, dtype=np.int8) * 2.0 - 1.0
