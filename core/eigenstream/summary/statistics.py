"""What a summary knows of the records as a whole and of each feature by itself."""

import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Flags, Floats, frozen
from eigenstream.summary import columns as c
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.markers import History, Marker, Markers
from eigenstream.summary.roles import Role, find_roles
from eigenstream.summary.weights import Totals

_LEAST_VARIANCE = 1e-300  # Its reciprocal must be finite.
_FADED = 1e-12  # Forty half-lives.
_ENOUGH_RECENT = 8  # With fewer recent values than this, a feature's old range is the better guide.


def spreads(table: Floats, weight: float) -> Floats:
    """(m,): the standard deviations over records of this total weight, with missing values standing at the mean."""
    variance = table[c.M2] / (weight or 1.0)
    return np.where(variance > _LEAST_VARIANCE, np.sqrt(variance), 0.0)


class Statistics:
    """The read-only face of `Screen` and `Summary`. Every array has shape (m,).

    Weighted sums (`total_weight`, `observed`, `m2`, `within`, `steps`, the sketch and its error) share one
    unit of weight, so their ratios are always right. The unit is 1 unless weights or values are so extreme
    that the sums would overflow; `absolute_weight` and `discount` allow for it.
    """

    def __init__(self, config: SummaryConfig, totals: Totals, table: Floats, markers: Markers) -> None:
        self.config = config
        self._totals = totals
        self._table = table
        self._markers = markers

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
    def autocorrelation(self) -> Floats:
        """The correlation of each value with the one before it in its partition; 0 for a constant."""
        # The squared steps of a series add up to 2 * (1 - autocorrelation) * m2.
        m2 = self.m2
        return 1 - np.divide(np.minimum(self.steps, 4 * m2), 2 * m2, out=np.ones_like(m2), where=m2 > 0)

    @property
    def minimum(self) -> Floats:
        """The least accepted value; 0 if there was none. Under a half-life, it draws in to the mean as it ages."""
        return np.nan_to_num(self._history().low)

    @property
    def maximum(self) -> Floats:
        """The greatest accepted value, in the same way."""
        return np.nan_to_num(self._history().high)

    @property
    def reach(self) -> Floats:
        """How far the further of `minimum` and `maximum` lies from the mean."""
        _, low, high = self._history()
        reach: Floats = np.fmax(np.fmax(high - self.mean, self.mean - low), 0.0)
        return reach

    @property
    def values(self) -> NDArray[np.int64]:
        """How many values were accepted, whatever their age."""
        return self._row(c.VALUES).astype(np.int64)

    @property
    def nonzero_share(self) -> Floats:
        """The share of those that were not 0."""
        return self._row(c.NONZERO) / np.maximum(self._row(c.VALUES), 1.0)

    @property
    def whole(self) -> Flags:
        """The features whose accepted values were all whole numbers."""
        return np.equal(self._row(c.FRACTIONS), 0)

    @property
    def markers(self) -> dict[int, Marker]:
        """For each feature that had any, its commonest marker for "no reading"."""
        return self._markers.commonest()

    @property
    def marker_values(self) -> tuple[float, ...]:
        """Every value that is a marker in some feature."""
        return tuple(sorted(self._markers.counts))

    @property
    def markers_by_feature(self) -> dict[int, list[float]]:
        """For each feature that had any, all its markers."""
        found: dict[int, list[float]] = {}
        for value in self.marker_values:
            for column in np.flatnonzero(self._markers.counts[value]).tolist():
                found.setdefault(column, []).append(value)
        return found

    @property
    def spikes(self) -> NDArray[np.int64]:
        """How many values were screened out as spikes."""
        return self._row(c.SPIKES).astype(np.int64)

    @property
    def moves(self) -> NDArray[np.int64]:
        """How many accepted values differed from the one before."""
        return self._row(c.MOVES).astype(np.int64)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """The features with no spread: one value or none, or no change in the last forty half-lives."""
        spread = spreads(self._table, self.total_weight)
        if self.config.half_life is None:
            return np.equal(spread, 0)
        # Standardising would otherwise blow the last trace of old variation up to full size, for ever.
        still = self._row(c.LIVE) <= _FADED * self.total_weight
        ever = np.nan_to_num(self._row(c.MAXIMUM) - self._row(c.MINIMUM))
        return spread <= np.where(still, _FADED**0.5 * ever, 0.0)

    def roles(self, names: Sequence[str] | None = None) -> dict[int, Role]:
        """The features that are times, ids, counters or labels. A classic config finds only those so named."""
        return find_roles(self._table, names, by_values=not self.config.classic)

    @property
    def counters(self) -> Flags:
        """The features that have a role by their values alone: counters and clocks."""
        return np.isin(np.arange(self.n_features), list(self.roles()))

    @property
    def scale(self) -> Floats:
        """What the config divides each feature by: sqrt(m2 / total_weight) if it standardises, else 1."""
        if not self.config.standardises:
            return np.ones(self.n_features)
        return np.where(self.constant, 1.0, spreads(self._table, self.total_weight))

    def _history(self) -> History:
        table = self._table
        low, high = table[c.MINIMUM], table[c.MAXIMUM]
        if self.config.half_life is None or not self.total_weight:
            return History(table, low, high)
        # An extreme record of less than the usual weight adds as much to m2 as a nearer one of that weight would.
        usual, mean = self._totals.squares / self.total_weight, table[c.MEAN]
        nearer = np.sqrt(np.minimum(table[[c.LOW_WEIGHT, c.HIGH_WEIGHT]] / usual, 1.0))
        aged = mean + (table[[c.LOW, c.HIGH]] - mean) * nearer
        enough = table[c.OBSERVED] >= _ENOUGH_RECENT * usual
        return History(
            table, np.where(enough, np.minimum(aged[0], mean), low), np.where(enough, np.maximum(aged[1], mean), high)
        )

    def _row(self, index: int) -> Floats:
        return frozen(self._table[index])
