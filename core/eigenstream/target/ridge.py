"""Ridge regression on all the features at once, which finds a target that many of them predict a little."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from eigenstream.answers.covariance import ROUNDING
from eigenstream.answers.spectrum import Indices
from eigenstream.arrays import Floats
from eigenstream.linalg import leading_eigenpairs
from eigenstream.target.forward import default_ridge, expected_r2
from eigenstream.target.problem import FALSE_CLAIMS, Problem
from eigenstream.target.random_sketch import RandomSketch

_RIDGES = 10 ** np.arange(-6, 3.1, 0.25)  # In units of a feature's variance.
_MOST_FREEDOM = 0.8  # Cross-validation is too noisy for a fit with nearly as many degrees of freedom as records.


class Eigenbasis(NamedTuple):
    """Eigenvalues (r,) and vectors (columns, r) of a covariance, and the target's covariance (r, k) with each."""

    values: Floats
    vectors: Floats
    cross: Floats

    @classmethod
    def of(cls, problem: Problem, columns: Indices) -> "Eigenbasis":
        """Over some of the problem's columns."""
        values, vectors = leading_eigenpairs(problem.covariance.rows(columns)[:, columns], len(columns))
        real = values > ROUNDING
        return cls(values[real], vectors[:, real], vectors[:, real].T @ problem.cross[columns])

    def solve(self, ridge: float) -> Floats:
        """(columns, k) the coefficients."""
        return self.vectors @ (self.cross / (self.values[:, None] + ridge))


def best_ridge(problem: Problem, basis: Eigenbasis) -> tuple[float, float]:
    """The ridge that predicts new records best, and its r2: 0 unless the fit is more than chance."""
    freedom, values = problem.records - 1, basis.values
    shrinkage = values / (values + _RIDGES[:, None])
    explained = np.einsum("rk,rk->r", basis.cross, basis.cross) / values
    fitted, size, squares = shrinkage @ explained, shrinkage.sum(axis=1), (shrinkage**2).sum(axis=1)
    unexplained = np.maximum(1 - 2 * fitted + shrinkage**2 @ explained, 0.0)
    r2 = np.where(size < _MOST_FREEDOM * freedom, expected_r2(unexplained, size, problem.records), -np.inf)

    # For a random target `fitted` has this mean and variance. A chi-squared curve with the same gives its tail.
    mean = size / freedom
    variance = np.maximum(2 * (squares - size * mean) / (freedom * (freedom + 2) * problem.dimensions), ROUNDING**2)
    beyond = np.maximum(fitted - shrinkage.max(axis=1, initial=0.0) * problem.coincidence().max(initial=0.0), 0.0)
    real = (chdtrc(2 * mean**2 / variance, 2 * mean * beyond / variance) < FALSE_CLAIMS) & (r2 > 0)
    if not real.any():
        return default_ridge(problem), 0.0
    best = int(np.argmax(r2))
    return float(_RIDGES[best]), float(r2[best])


class SketchedRidge:
    """A ridge regression that takes the covariance to be the same in every direction that the sketch has lost."""

    def __init__(self, problem: Problem) -> None:
        spectrum = problem.covariance.spectrum
        self._problem = problem
        self._values, self._vectors = spectrum.leading(spectrum.sketch_size)
        self._lost = max(float(spectrum.variance.sum() - self._values.sum()), 0.0)
        self._each = self._lost / max(float(problem.sizes.sum()) - len(self._values), 1.0)
        self._along = self._vectors @ problem.cross
        self._across = problem.cross - self._vectors.T @ self._along

    def solve(self, ridge: float) -> Floats:
        """(kept, k) the coefficients."""
        kept, lost = self._inverses(ridge)
        return self._vectors.T @ (kept[:, None] * self._along) + lost * self._across

    def best(self, check: RandomSketch) -> tuple[float, float]:
        """As `best_ridge`. Each record's own target is taken out of its prediction, and the rest is rescaled."""
        problem, best = self._problem, (default_ridge(self._problem), 0.0)
        freedom, chance = problem.records - 1, problem.coincidence().max(initial=0.0)
        directions, across = check.features @ self._vectors.T, check.features @ self._across
        along_squares, across_squares = np.square(self._along).sum(axis=1), np.square(self._across).sum()
        for ridge in _RIDGES[::2].tolist():
            kept, lost = self._inverses(ridge)
            covariance = float(kept @ along_squares + lost * across_squares)
            residual = check.residual(directions @ (kept[:, None] * self._along) + lost * across, covariance)
            held_out = max(covariance - float(kept @ self._values + lost * self._lost) / freedom, 0.0)
            r2 = held_out**2 / (held_out**2 + residual + ROUNDING**2)
            # For a random target, r2 * freedom * dimensions / 2 is chi-squared with one degree of freedom.
            if r2 > best[1] and chdtrc(1, max(r2 - chance, 0) * freedom * problem.dimensions / 2) < FALSE_CLAIMS / 2:
                best = ridge, r2
        return best

    def _inverses(self, ridge: float) -> tuple[Floats, float]:
        return 1 / (np.maximum(self._values, self._each) + ridge), 1 / (self._each + ridge)
