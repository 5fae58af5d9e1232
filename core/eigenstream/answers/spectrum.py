"""The leading eigenpairs of a summary's scaled covariance, which every answer starts from."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.linalg import leading_eigenpairs
from eigenstream.summary.summary import Summary

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

MAX_DIRECTIONS = 64
"""How many directions are examined unless more are asked for."""

_TIE = 1e-9


def first_largest(values: Floats) -> Indices:
    """Like argmax along the last axis, but of values that differ only by rounding the first one wins."""
    top = values.max(axis=-1, keepdims=True)
    return np.asarray(np.argmax(values >= top - _TIE * np.abs(top), axis=-1))


def orthogonal_rows(factor: Floats, count: int) -> tuple[Floats, Floats]:
    """The leading squared singular values (k,) and right vectors (k, m) of a factor (l, m).

    Directions that are zero to rounding are left out, so k may be less than `count`.
    """
    if factor.size == 0:
        return np.zeros(0), np.zeros((0, factor.shape[1]))
    values, left = leading_eigenpairs(factor @ factor.T, min(count, *factor.shape))
    real = values > values[0] * np.finfo(float).eps * max(factor.shape)
    return values[real], (left[:, real] / np.sqrt(values[real])).T @ factor


class Spectrum:
    """A summary's kept columns as a covariance per unit of weight, decomposed when first needed.

    `keep` is (m,) bool. Every vector here is over the kept columns. `standardise` overrides the config.
    """

    def __init__(self, summary: Summary, keep: Mask, standardise: bool = False) -> None:
        self.summary = summary
        self.columns = np.flatnonzero(keep)
        self.varying = ~summary.constant[self.columns]
        self.sketch_size = summary.sketch_size
        self._centred = standardise or summary.config.scaling != "none"
        self._weight = summary.total_weight or 1.0
        self._examined = 0
        self._pairs = np.zeros(0), np.zeros((0, len(self.columns)))

        mean = summary.mean[self.columns]
        spread = np.where(self.varying, summary.m2[self.columns] / self._weight, 0.0)
        standard = standardise or summary.config.standardises
        self.scale = np.sqrt(np.where(spread > 0, spread, 1.0)) if standard else np.ones_like(mean)
        self.center = mean if self._centred else np.zeros_like(mean)
        self._offset = mean - self.center
        self.variance: Floats = spread / self.scale**2 + self._offset**2

    @property
    def error_bound(self) -> float:
        """A proven bound on the spectral norm of what the sketch lost from this covariance."""
        return float(np.max(self.summary.error[self.columns] / self.scale**2, initial=0.0) / self._weight)

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """Up to `count` eigenvalues (k,), largest first, and their unit eigenvectors (k, kept)."""
        if count > self._examined:
            self._examined = max(count, MAX_DIRECTIONS)
            self._pairs = self._decompose(self._examined)
        values, vectors = self._pairs
        return values[:count], vectors[:count]

    def covariance(self) -> Floats:
        """The whole matrix, (kept, kept). A shrinking sketch falls short of it by at most `error_bound`."""
        everything = np.ones(len(self.columns), dtype=bool)
        if self.summary.lossless:
            return self._scaled_gram(everything)
        factor = self._scaled_factor(everything)
        return factor.T @ factor

    @cached_property
    def reach(self) -> Floats:
        """(kept,) how far each feature's most extreme value lies from its mean, after scaling."""
        summary, columns = self.summary, self.columns[self.varying]
        mean = summary.mean[columns]
        reach = np.zeros(len(self.columns))
        reach[self.varying] = np.maximum(summary.maximum[columns] - mean, mean - summary.minimum[columns])
        return reach / self.scale

    @cached_property
    def noise_edge(self) -> float:
        """The largest eigenvalue that independent, light-tailed features reach by chance."""
        if not self.varying.any():
            return 0.0
        records = self.summary.effective_records
        edge = (1 + np.sqrt(self.varying.sum() / records) + 3 / np.sqrt(records)) ** 2
        return float(self.variance[self.varying].mean() * edge)

    def above_noise(self, count: int) -> tuple[Floats, Floats, Floats]:
        """Up to `count` directions that clear the noise floor: eigenvalues, vectors, and margins over it."""
        values, vectors = self.leading(max(count, MAX_DIRECTIONS))
        # One extreme record adds its own square along its feature: heavy tails and rare flags.
        one_record = np.minimum(self.reach**2 / max(self.summary.effective_records, 1.0), self.variance)
        margins = values - self.noise_edge - vectors**2 @ one_record
        chosen = np.flatnonzero(margins > 0)[:count]
        return values[chosen], vectors[chosen], margins[chosen]

    def _decompose(self, count: int) -> tuple[Floats, Floats]:
        # Columns without variance stay out, so that their loadings are exactly zero.
        active = self.variance > 0
        if not active.any():
            return self._pairs
        # Eigensolvers square their input, which data in huge or tiny units would not survive.
        unit = self.variance.max()
        if self.summary.lossless:
            gram = self._scaled_gram(active, unit)
            values, columns = leading_eigenpairs(gram, min(count, len(gram)))
            rows = columns.T
        else:
            values, rows = orthogonal_rows(self._scaled_factor(active, unit), count)
        vectors = np.zeros((len(values), len(active)))
        vectors[:, active] = rows
        return values * unit, vectors

    def _scaled_gram(self, active: Mask, unit: float = 1.0) -> Floats:
        columns = self.columns[active]
        whole = len(columns) == self.summary.n_features
        scaled = self.summary.gram if whole else self.summary.gram[np.ix_(columns, columns)]
        inverse = 1 / (self.scale[active] * np.sqrt(self._weight) * np.sqrt(unit))
        scaled *= inverse
        scaled *= inverse[:, None]
        if not self._centred:
            offset = self._offset[active] / np.sqrt(unit)
            scaled += np.outer(offset, offset)
        return scaled

    def _scaled_factor(self, active: Mask, unit: float = 1.0) -> Floats:
        columns = self.columns[active]
        whole = len(columns) == self.summary.n_features
        factor = self.summary.factor if whole else self.summary.factor.take(columns, axis=1)
        scaled: Floats = factor / (self.scale[active] * np.sqrt(self._weight) * np.sqrt(unit))
        if not self._centred:
            return np.vstack([scaled, self._offset[active] / np.sqrt(unit)])
        return scaled
