"""What a summary knows of the records as a whole and of each feature by itself."""

import sys

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats, frozen
from eigenstream.summary import columns as c
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screens import find_counters
from eigenstream.summary.weights import Totals

_LEAST_VARIANCE = 1e-300  # Its reciprocal must be finite.
_FADED = 1e-12  # Forty half-lives.


def spreads(table: Floats, totals: Totals) -> Floats:
    """(m,): the standard deviations over all records, with missing values standing at the mean."""
    variance = table[c.M2] / (totals.weight or 1.0)
    return np.where(variance > _LEAST_VARIANCE, np.sqrt(variance), 0.0)


class Statistics:
    """The read-only face of `Summary`. Every array has shape (m,).

    Weighted sums (`total_weight`, `observed`, `m2`, `within`, `steps`, the sketch and its error) share one
    unit of weight, so their ratios are always right. The unit is 1 unless weights or values are so extreme
    that the sums would overflow; `absolute_weight` and `discount` allow for it.
    """

    def __init__(self, config: SummaryConfig, totals: Totals, table: Floats) -> None:
        self.config = config
        self._totals = totals
        self._table = table

    @property
    def n_features(self) -> int:
        """The width, m."""
        return int(self._table.shape[1])

    @property
    def records(self) -> int:
        """All records, whatever their weight or age."""
        return self._totals.records

    @property
    def weighted_records(self) -> int:
        """The records that were given a positive weight."""
        return self._totals.weighted_records

    @property
    def total_weight(self) -> float:
        """The aged weights' sum, in the summary's unit."""
        return self._totals.weight

    @property
    def absolute_weight(self) -> float:
        """The aged weights' sum as they were given, or the largest float if it is more."""
        half = 2.0 ** min(self._totals.exponent / 2, 1000)
        return min(self._totals.weight * half * half, sys.float_info.max)

    @property
    def effective_records(self) -> float:
        """How many records of equal weight would tell as much: sum(w)^2 / sum(w^2)."""
        return self._totals.weight**2 / self._totals.squares if self._totals.weight else 0.0

    @property
    def newest(self) -> float | None:
        """The time from which ages run; None without a half-life. Setting it shifts every record's time."""
        return self._totals.newest

    @newest.setter
    def newest(self, time: float | None) -> None:
        self._totals = self._totals._replace(newest=time)

    def discount(self, earlier: "Statistics") -> float:
        """The factor that brings an earlier summary's weighted sums to this one's time and unit."""
        bits = earlier._totals.bits(self._totals.exponent, self.newest, self.config.half_life)
        return float(2.0 ** min(bits, 1000)) if earlier.total_weight else 0.0

    @property
    def observed(self) -> Floats:
        """The weight of the records in which the feature had an accepted value."""
        return self._row(c.OBSERVED)

    @property
    def mean(self) -> Floats:
        """The weighted mean of the accepted values; 0 if there were none."""
        return self._row(c.MEAN)

    @property
    def m2(self) -> Floats:
        """Weighted squared deviations from the mean: the diagonal of the exact scatter."""
        return self._row(c.M2)

    @property
    def within(self) -> Floats:
        """Weighted squared deviations from the means of 64-row chunks, which restart with each block."""
        return self._row(c.WITHIN)

    @property
    def steps(self) -> Floats:
        """Weighted squared differences between successive accepted values."""
        return self._row(c.STEPS)

    @property
    def minimum(self) -> Floats:
        """The least accepted value, of any age; 0 if there was none."""
        return np.nan_to_num(self._row(c.MINIMUM))

    @property
    def maximum(self) -> Floats:
        """The greatest accepted value, of any age; 0 if there was none."""
        return np.nan_to_num(self._row(c.MAXIMUM))

    @property
    def spikes(self) -> NDArray[np.int64]:
        """How many values were screened out as spikes."""
        return self._row(c.SPIKES).astype(np.int64)

    @property
    def moves(self) -> NDArray[np.int64]:
        """How many accepted values differed from the one before."""
        return self._row(c.MOVES).astype(np.int64)

    @property
    def flat(self) -> NDArray[np.int64]:
        """How many whole 64-row chunks held two or more values, all equal."""
        return self._row(c.FLAT).astype(np.int64)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """The features with no spread: one value or none, or no change in the last forty half-lives."""
        spread = spreads(self._table, self._totals)
        if self.config.half_life is None:
            return np.equal(spread, 0)
        # Standardising would otherwise blow the last trace of old variation up to full size, for ever.
        still = self._row(c.LIVE) <= _FADED * self.total_weight
        return spread <= np.where(still, _FADED**0.5 * (self.maximum - self.minimum), 0.0)

    @property
    def counters(self) -> NDArray[np.bool_]:
        """The features that look like ids or clocks. A classic config finds none."""
        return find_counters(self._table) & (not self.config.classic)

    @property
    def scale(self) -> Floats:
        """What the config divides each feature by: sqrt(m2 / total_weight) if it standardises, else 1."""
        if not self.config.standardises:
            return np.ones(self.n_features)
        return np.where(self.constant, 1.0, spreads(self._table, self._totals))

    def _row(self, index: int) -> Floats:
        return frozen(self._table[index])
