"""Pick features that do not repeat each other, and say how much of the whole they keep."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from eigenstream.answers.counts import term_weights
from eigenstream.answers.covariance import ROUNDING, Covariance, Partial
from eigenstream.answers.noise import Directions
from eigenstream.answers.spectrum import Indices, Mask, Spectrum, first_largest
from eigenstream.arrays import Floats

# An exact copy has no noise of its own, and would leave nothing but rounding to choose by.
_LEAST_NOISE = 1e-6
# Noisy readings are next to never copies of each other, so this many mark columns as exact.
_MANY_COPIES = 1 / 8
_SAME = 1e-4  # A copy in another unit differs by no more than this share of its variance, if it was rounded.


class Selection(NamedTuple):
    """Features (k,), best first, and the share of all scaled variance (k,) that each and those before it keep."""

    features: Indices
    explained: Floats


def select_features(spectrum: Spectrum, covariance: Covariance, directions: Directions, count: int) -> Selection:
    """Greedily pick up to `count` features that vary. Those that the picks reconstruct come after all others."""
    standard = covariance.spectrum
    # Relative to the largest, so that huge and tiny units do not overflow.
    units = standard.scale / spectrum.scale * spectrum.varying
    weights = (units / (units.max(initial=0.0) or 1.0)) ** 2
    if spectrum.standardised:
        # A category counts as one feature, however many values it has.
        weights /= np.maximum(standard.by_feature(standard.variance), ROUNDING)[standard.feature]
    partial = Partial(covariance)
    criterion = _criterion(spectrum, covariance, directions, partial, weights)
    free = spectrum.by_feature(spectrum.varying) > 0
    picks, explained = [], []
    for _ in range(min(count, int(free.sum()))):
        fresh = free & ~partial.reconstructed()
        gains = criterion.gains() if fresh.any() else partial.variance * (partial.variance > ROUNDING)
        # A category's columns overlap, so each counts by its share of a unit of variance.
        gains = np.where(fresh if fresh.any() else free, spectrum.by_feature(gains * standard.variance), -np.inf)
        pick = _first_copy(int(first_largest(gains)), covariance, free)
        for column in np.flatnonzero((spectrum.feature == pick) & spectrum.varying):
            criterion.know(int(column))
        free[pick] = False
        picks.append(pick)
        explained.append(1 - weights @ partial.variance / (weights @ covariance.variance))
    return Selection(np.array(picks, dtype=np.intp), np.clip(explained, 0.0, 1.0))


def _first_copy(pick: int, covariance: Covariance, free: Mask) -> int:
    """Of a number and its copies, the one that comes first: that is more often the original."""
    spectrum = covariance.spectrum
    columns = np.flatnonzero(spectrum.feature == pick)
    if spectrum.indicator[columns[0]]:
        return pick
    same = (covariance.rows(columns)[0] ** 2 > 1 - _SAME) & ~spectrum.indicator & free[spectrum.feature]
    return int(spectrum.feature[same].min(initial=pick))


class _Criterion(ABC):
    """What a pick is for."""

    def __init__(self, partial: Partial) -> None:
        self._partial = partial

    @abstractmethod
    def gains(self) -> Floats:
        """(kept,) what each column would add to those known."""

    def know(self, column: int) -> None:
        self._partial.remove(column)


def _criterion(
    spectrum: Spectrum, covariance: Covariance, directions: Directions, partial: Partial, weights: Floats
) -> _Criterion:
    if (terms := term_weights(spectrum)) is not None:
        return _Terms(partial, terms)
    if not len(directions.values) or covariance.copied().sum() >= _MANY_COPIES * spectrum.varying.sum():
        return _Reconstruction(partial, covariance, weights)
    return _Factors(partial, directions, spectrum.variance)


class _Factors(_Criterion):
    """For noisy readings: to learn most about the directions above noise, which are taken as hidden factors."""

    def __init__(self, partial: Partial, directions: Directions, variance: Floats) -> None:
        super().__init__(partial)
        self._loadings = np.sqrt(directions.values)[:, None] * directions.vectors
        self._unknown = np.einsum("km,km->m", self._loadings, self._loadings)
        self._noise = np.maximum(variance - self._unknown, _LEAST_NOISE * variance) + np.finfo(float).tiny
        # Column j is P a[j], where P is the factors' covariance given the picks so far.
        self._remaining = self._loadings.copy()

    def gains(self) -> Floats:
        gains: Floats = np.einsum("km,km->m", self._remaining, self._remaining) / (self._unknown + self._noise)
        return gains

    def know(self, column: int) -> None:
        super().know(column)
        step = self._remaining[:, column] / np.sqrt(self._unknown[column] + self._noise[column])
        overlap = step @ self._loadings
        self._remaining -= np.outer(step, overlap)
        self._unknown = np.maximum(self._unknown - overlap**2, 0.0)


class _Reconstruction(_Criterion):
    """For exact columns, whose own variance is no noise: to reconstruct most of all the columns."""

    def __init__(self, partial: Partial, covariance: Covariance, weights: Floats) -> None:
        super().__init__(partial)
        self._weights = weights
        self._squares = covariance.squares(weights)

    def gains(self) -> Floats:
        variance = self._partial.variance
        return np.where(variance > ROUNDING, self._squares / np.maximum(variance, ROUNDING), 0.0)

    def know(self, column: int) -> None:
        if (step := self._partial.remove(column)) is not None:
            weighted = self._weights * step
            self._squares -= step * (2 * self._partial.times(weighted) + step * (step @ weighted))


class _Terms(_Criterion):
    """For word counts: the words of most weight."""

    def __init__(self, partial: Partial, weights: Floats) -> None:
        super().__init__(partial)
        self._weights = weights

    def gains(self) -> Floats:
        return self._weights
