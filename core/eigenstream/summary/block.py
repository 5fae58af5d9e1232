"""One block of records, weighed, screened and measured, ready to be folded into a summary."""

import numpy as np

from eigenstream.arrays import Floats, Rows, aligned_empty, frozen
from eigenstream.summary import columns as c
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.scan import LAG, centre, scan
from eigenstream.summary.screens import find_spikes
from eigenstream.summary.weights import weigh


class Block:
    """Takes (n, m) rows, and the statistics `earlier` (HEIGHT, m) and rows `recent` (LAG, m) before them.

    Attributes:
        totals: The counts and weights.
        table: (HEIGHT, m), the statistics. `deviations` completes it.
        recent: (LAG, m), what the next block is compared with.
    """

    def __init__(
        self,
        rows: Rows,
        weights: Floats | None,
        times: Floats | None,
        config: SummaryConfig,
        earlier: Floats,
        recent: Floats,
    ) -> None:
        self.totals, relative, self._unit = weigh(len(rows), weights, times, config.half_life)
        if weights is not None and self.totals.weighted_records < len(rows):
            rows = rows[weights > 0]
        self._weights = np.ones((1, 1)) if relative is None else relative.reshape(-1, 1)
        self.table = raw = self._measure(rows, earlier, recent)
        if config.spike_limit and not config.classic:
            spikes = find_spikes(rows, raw, earlier, config.spike_limit)
            if spikes is not None:
                rows = np.ascontiguousarray(np.where(spikes, np.nan, rows))
                self.table = self._measure(rows, earlier, recent)
                self.table[c.SPIKES] = spikes.sum(axis=0)
        self.table[c.LAST_RAW] = np.where(raw[c.MINIMUM] <= raw[c.MAXIMUM], raw[c.LAST], np.nan)
        self.recent: Floats = np.concatenate([recent[len(rows) :], rows[-LAG:]])
        self._rows = rows

    def deviations(self, gain: float) -> Floats:
        """Multiply every weight by `gain`, and centre the block. Call this once.

        Returns:
            (rows of positive weight + 1, m): sqrt(weight) * (value - mean), and a spare last row.
        """
        self._unit *= gain
        self.table[: c.SPIKES] *= gain
        out = aligned_empty(len(self._rows) + 1, self._rows.shape[1])
        centre(frozen(self._rows), np.sqrt(self._weights), self._unit, self.table, out)
        return out

    def uncentred(self, mean: Floats) -> Floats:
        """(rows of positive weight, m): sqrt(weight) * value, with `mean` (m,) for a missing value."""
        filled: Floats = np.where(self._rows == self._rows, self._rows, mean)
        filled *= np.sqrt(self._unit * self._weights)
        return filled

    def _measure(self, rows: Rows, earlier: Floats, recent: Floats) -> Floats:
        table = np.repeat(c.UNSEEN, rows.shape[1], axis=1)
        table[c.LAST] = earlier[c.LAST]
        scan(frozen(rows), self._weights, self._unit, frozen(recent), table)
        return table
