"""The leading eigenpairs of a summary's scaled covariance, which every answer starts from."""

from functools import cached_property
from typing import NamedTuple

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
# Five is the usual least count for a cell of a chi-squared test. The share spares the values of a short file.
_RARE_RECORDS, _RARE_SHARE = 4.5, 0.05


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


def _in_order_of_appearance(labels: Indices) -> Indices:
    """Number the distinct labels (n,) from 0, by where each first occurs."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


class Categories(NamedTuple):
    """For each column, its category's number (-1 for a plain number), and the share of records with its value."""

    numbers: Indices
    shares: Floats


class Spectrum:
    """A summary's kept columns as a covariance per unit of weight, decomposed when first needed.

    Every vector here is over the kept columns. It may be read from several threads at once.

    Args:
        keep: (m,) bool.
        standardise: Centre and scale, whatever the config says.
        categories: Which of the kept columns are indicators. Standardising divides those by the root of their
            share, not by their spread. A category's own covariance then has no eigenvalue above 1, so by itself
            it never looks like structure.

    Attributes:
        indicator: Which columns belong to a category.
        feature: Each column's feature, numbered in order of appearance. A category's columns are one feature.
    """

    def __init__(
        self, summary: Summary, keep: Mask, standardise: bool = False, categories: Categories | None = None
    ) -> None:
        self.summary = summary
        self.columns = np.flatnonzero(keep)
        self.varying = ~summary.constant[self.columns]
        self.sketch_size = summary.sketch_size
        self._categories = categories or Categories(np.full(len(self.columns), -1), np.zeros(len(self.columns)))
        self._standardise = standardise
        self._centred = standardise or summary.config.scaling != "none"
        self._weight = summary.total_weight or 1.0
        self._examined = 0, np.zeros(0), np.zeros((0, len(self.columns)))

        category, share = self._categories
        self.indicator: Mask = category >= 0
        self.feature = _in_order_of_appearance(np.where(self.indicator, category, -1 - self.columns))
        self.n_features = int(self.feature.max(initial=-1)) + 1

        mean = summary.mean[self.columns]
        spread = np.where(self.varying, summary.m2[self.columns] / self._weight, 0.0)
        self.standardised = standardise or summary.config.standardises
        square = np.where(spread > 0, np.where(self.indicator, share, spread), 1.0)
        self.scale = np.sqrt(square) if self.standardised else np.ones_like(mean)
        self.center = mean if self._centred else np.zeros_like(mean)
        self._offset = mean - self.center
        self.variance: Floats = spread / self.scale**2 + self._offset**2

    def only(self, wanted: Mask) -> "Spectrum":
        """The same over those of the kept columns that are `wanted`."""
        categories = Categories(self._categories.numbers[wanted], self._categories.shares[wanted])
        return Spectrum(self.summary, self._mask(wanted), self._standardise, categories)

    def with_categories(self, categories: Categories) -> "Spectrum":
        """The same, with some columns taken as indicators."""
        plain = (categories.numbers < 0).all()
        return self if plain else Spectrum(self.summary, self._mask(True), self._standardise, categories)

    def standard(self) -> "Spectrum":
        """The same, centred and standardised."""
        return self if self.standardised else Spectrum(self.summary, self._mask(True), True, self._categories)

    def by_feature(self, values: Floats | Mask) -> Floats:
        """(features,) the sums of `values` (kept,) over each feature's columns."""
        return np.bincount(self.feature, values, self.n_features).astype(float)

    @cached_property
    def rare(self) -> Mask:
        """The indicators of values that are too rare to say anything about."""
        share = self._categories.shares
        return self.indicator & (share < _RARE_SHARE) & (share * self.summary.effective_records < _RARE_RECORDS)

    def dimensions(self, active: Mask) -> Floats:
        """(features,) in how many ways each can vary in its `active` columns: one less if they always add up to 1."""
        total = self.by_feature(self._categories.shares * (active & self.indicator))
        return self.by_feature(active) - (total > 1 - _TIE)

    @property
    def error_bound(self) -> float:
        """A proven bound on the spectral norm of what the sketch lost from this covariance."""
        return float(np.max(self.summary.error[self.columns] / self.scale**2, initial=0.0) / self._weight)

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """Up to `count` eigenvalues (k,), largest first, and their unit eigenvectors (k, kept)."""
        examined, values, vectors = self._examined
        if count > examined:
            examined = max(count, MAX_DIRECTIONS)
            values, vectors = self._decompose(examined)
            # One assignment, so that another thread sees all of it or none.
            self._examined = examined, values, vectors
        return values[:count], vectors[:count]

    def covariance(self) -> Floats:
        """The whole matrix, (kept, kept). A shrinking sketch falls short of it by at most `error_bound`."""
        if self.summary.lossless:
            return self._scaled_gram(np.ones(len(self.columns), dtype=bool))
        factor = self.factor()
        return factor.T @ factor

    def factor(self) -> Floats:
        """(l, kept) a shrinking sketch's rows, scaled like the covariance."""
        return self._scaled_factor(np.ones(len(self.columns), dtype=bool))

    @cached_property
    def reach(self) -> Floats:
        """(kept,) how far each feature's most extreme value lies from its mean, after scaling."""
        return self.summary.reach[self.columns] * self.varying / self.scale

    def _mask(self, wanted: Mask | bool) -> Mask:
        keep = np.zeros(self.summary.n_features, dtype=bool)
        keep[self.columns] = wanted
        return keep

    def _decompose(self, count: int) -> tuple[Floats, Floats]:
        # Columns without variance stay out, so that their loadings are exactly zero.
        active = self.variance > 0
        if not active.any():
            return np.zeros(0), np.zeros((0, len(active)))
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
