"""Forward selection: each pick is the feature that adds most to the prediction of those before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenstream.answers.covariance import ROUNDING, Partial
from eigenstream.answers.spectrum import Indices, Mask, first_largest
from eigenstream.arrays import Floats
from eigenstream.target.problem import FALSE_CLAIMS, Problem
from eigenstream.target.random_sketch import RELATIVE_ERROR, ROWS

# In units of a feature's variance, with as many features as records or more; less in proportion with fewer.
_RIDGE = 0.5
_DOUBT = 2.5  # In standard errors.


class Pick(NamedTuple):
    """A feature, whether it adds more than chance would, and the r2 that the picks so far have in new records."""

    feature: int
    significant: bool
    r2: float


def default_ridge(problem: Problem) -> float:
    """What is added to each variance, so that choices are not made by the noise in small partial variances."""
    return _RIDGE * min(max(float(problem.sizes.sum()), 1.0) / max(problem.records, 1.0), 1.0)


class Fit:
    """What is left of a problem once some features have been fitted, by least squares with a ridge."""

    def __init__(self, problem: Problem, ridge: float) -> None:
        spectrum = problem.covariance.spectrum
        self.partial = Partial(problem.covariance, ridge)
        self._spectrum, self._ridge, self._cross = spectrum, ridge, problem.cross.copy()
        self._explained, self._check = 0.0, problem.check
        if problem.check:
            # In the random sketch: the fitted columns made uncorrelated, and the prediction.
            self._fitted, self._predicted = np.zeros((ROWS, 0)), np.zeros_like(problem.check.target)
        self._categories = {
            int(feature): (columns, problem.covariance.rows(columns)[:, columns])
            for feature in np.unique(spectrum.feature[spectrum.indicator])
            if len(columns := self._columns(feature))
        }

    def gains(self) -> Floats:
        """(features,) the share of the target's variance that each would add."""
        variance = self.partial.variance + self._ridge
        squares = np.einsum("mk,mk->m", self._cross, self._cross)
        gains = self._spectrum.by_feature(squares * (variance > ROUNDING) / np.maximum(variance, ROUNDING))
        for feature, (columns, block) in self._categories.items():
            steps = self.partial.steps[:, columns]
            values, vectors = np.linalg.eigh(block - steps.T @ steps)
            real = values + self._ridge > ROUNDING
            gains[feature] = ((vectors[:, real].T @ self._cross[columns]) ** 2).sum(axis=1) @ (
                1 / (values[real] + self._ridge)
            )
        return gains

    def add(self, feature: int) -> None:
        self._categories.pop(feature, None)
        for column in self._columns(feature):
            if (step := self.partial.remove(int(column))) is None:
                continue
            slope = self._cross[column] / step[column]
            self._cross -= np.outer(step, slope)
            self._explained += slope @ slope
            if self._check:
                own = (self._check.features[:, column] - self._fitted @ self.partial.steps[:-1, column]) / step[column]
                self._fitted = np.column_stack([self._fitted, own])
                self._predicted += np.outer(own, slope)

    def unexplained(self) -> float:
        """The share of the target's variance that is left. The random sketch decides if it plainly shows more."""
        explained = self._explained
        if self._check and explained:
            residual = self._check.residual(self._predicted, explained)
            if residual > explained * (1 - explained) * (1 + _DOUBT * RELATIVE_ERROR):
                return residual / (residual + explained**2)
        return max(1 - explained, 0.0)

    def _columns(self, feature: int) -> Indices:
        return np.flatnonzero((self._spectrum.feature == feature) & self._spectrum.varying)


class Forward:
    """Yields every feature that varies, best first. One that the picks reconstruct waits, unless it still predicts.

    Picks are chosen with a ridge, and judged without one. The best of many unrelated features always fits a
    little, so a pick raises `r2` only if it does more than that.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._sizes, self._coincidence = problem, problem.sizes, problem.coincidence()
        self._ridged, self._exact = Fit(problem, default_ridge(problem)), Fit(problem, 0.0)
        self._free = self._sizes > 0
        spectrum = problem.covariance.spectrum
        self._lost = spectrum.by_feature(problem.covariance.lost) / np.maximum(self._sizes, 1.0)
        # Shares of the target's variance: what all picks leave, what the significant ones leave, and what the
        # picks explain but a shrinking sketch cannot take out of the other features.
        self._left, self._unexplained, self._untracked = 1.0, 1.0, 0.0
        self._coefficients, self._found, self._r2 = 0, 0, 0.0

    def __iter__(self) -> Iterator[Pick]:
        return self

    def __next__(self) -> Pick:
        if not self._free.any():
            raise StopIteration
        records, used = self._problem.records, self._exact.partial.rank
        gains, wanted = self._exact.gains(), self._free.copy()
        (known,) = np.nonzero(wanted & self._exact.partial.reconstructed())
        wanted[known] = self._significant(known, gains)
        # A category fits a little with each of its values, whatever they mean. Each is charged as in Schwarz's BIC.
        merits = self._ridged.gains() - (self._sizes - 1) * self._left * np.log(records) / records
        feature = int(first_largest(np.where(wanted if wanted.any() else self._free, merits, -np.inf)))
        significant = bool(self._significant(np.array([feature]), gains)[0])

        self._free[feature] = False
        self._ridged.add(feature)
        self._exact.add(feature)
        gain = max(self._left - self._exact.unexplained(), 0.0)
        if significant:
            self._unexplained *= 1 - gain / self._left
            self._coefficients += self._exact.partial.rank - used
            self._found += 1
            self._r2 = max(self._r2, float(expected_r2(self._unexplained, self._coefficients, records)))
        self._left -= gain
        self._untracked += gain * self._lost[feature]
        return Pick(feature, significant, self._r2)

    def _significant(self, features: Indices, gains: Floats) -> Mask:
        """Whether each of these features, with its entry in `gains`, adds more than the best unrelated one would."""
        if self._left < ROUNDING:
            return np.zeros(len(features), dtype=bool)
        shares = gains[features] / (self._left + self._untracked) - self._coincidence[features]
        chance = self._problem.chance(shares, self._sizes[features], self._exact.partial.rank)
        # As in Benjamini and Hochberg's rule, each find makes the next one easier to believe.
        return np.less(chance * np.count_nonzero(self._sizes), FALSE_CLAIMS * (1 + self._found))


def expected_r2(unexplained: Floats | float, coefficients: Floats | float, records: float) -> Floats:
    """The r2 in new records of a fit that leaves this share of its own, by generalised cross-validation."""
    r2: Floats = 1 - unexplained / np.maximum(1 - np.asarray(coefficients) / (records - 1), ROUNDING) ** 2
    return r2
