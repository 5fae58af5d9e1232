"""One block of records, weighed and measured, ready to be screened and folded."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from eigenstream.arrays import Flags, Floats, Matrix, Rows, aligned_empty, dense, frozen
from eigenstream.summary import columns as c
from eigenstream.summary.scan import blank, centre, find_extremes, scan
from eigenstream.summary.sparse import scan_sparse
from eigenstream.summary.weights import weigh

_EQUAL = np.ones((1, 1))
_SAMPLE_ROWS = 64


class Block:
    """Takes (n, m) rows, and the statistics `earlier`, (HEIGHT, m), of the rows before them.

    Attributes:
        totals: The counts and weights.
        rows: Those of positive weight, with NaN for each value that has been set aside. Sparse rows have no NaN.
        table: (HEIGHT, m), their statistics. `finish` completes it.
    """

    def __init__(
        self, rows: Matrix, weights: Floats | None, times: Floats | None, half_life: float | None, earlier: Floats
    ) -> None:
        self.totals, relative, self._unit = weigh(rows.shape[0], weights, times, half_life)
        if weights is not None and self.totals.weighted_records < len(weights):
            rows = rows[weights > 0]
        self._relative = _EQUAL if relative is None else relative.reshape(-1, 1)
        self._ages = half_life is not None
        self._earlier = frozen(earlier)
        self.rows = rows
        self.table = self._measure()

    @property
    def weights(self) -> Floats:
        """(rows,): each row's weight, in the unit that the table has now."""
        return np.broadcast_to(self._relative[:, 0], self.rows.shape[0]) * self._unit

    def values(self, columns: NDArray[np.intp]) -> Floats:
        """(k, rows): some of the columns, each as a row, in a new array."""
        return np.array(dense(self.rows[:, columns]).T, np.float64, order="C")

    def ordinary_range(self, columns: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """(k,) each: two values that are neither markers nor spikes, found without sorting the block; or NaN.

        They are the fourth from each end of a sample. A value that repeats there may be a marker.
        """
        step = max(1, self.rows.shape[0] // _SAMPLE_ROWS)
        sample = np.sort(dense(self.rows[::step][:, columns]).astype(np.float64), axis=0)
        if len(sample) < _SAMPLE_ROWS:
            return np.full(len(columns), np.nan), np.full(len(columns), np.nan)
        different = (np.diff(sample[:4], axis=0) > 0).all(axis=0) & (np.diff(sample[-4:], axis=0) > 0).all(axis=0)
        return np.where(different, sample[3], np.nan), np.where(different, sample[-4], np.nan)

    def set_values_aside(self, values: Floats) -> Floats:
        """Count as missing each column's own entry of `values`, (m,). Returns (m,), how many there were."""
        rows = dense(self.rows)
        self.rows = np.empty_like(rows)
        counts = blank(frozen(rows), values, self.rows)
        self.table = self._measure()
        return counts

    def set_aside(self, columns: NDArray[np.intp], which: Flags) -> None:
        """Count as missing the values that `which`, (k, rows), marks in these columns."""
        rows = np.array(dense(self.rows), order="C")
        column, row = which.nonzero()
        rows[row, columns[column]] = np.nan
        self.rows = rows
        self.table = self._measure()

    def finish(self, gain: float) -> Floats:
        """Multiply every weight by `gain`, and complete the table. Call this once.

        Returns:
            (rows + 1, m): sqrt(weight) * (value - mean), and a spare last row. For sparse rows, only the spare one.
        """
        self._unit *= gain
        self.table[: c.WEIGHTED] *= gain
        if isinstance(self.rows, csr_array):
            return np.empty((1, self.rows.shape[1]))
        rows, roots = frozen(self.rows), np.sqrt(self._relative)
        deviations = aligned_empty(len(rows) + 1, rows.shape[1])
        centre(rows, roots, self._unit, self.table, deviations)
        if self._ages:
            find_extremes(rows, roots, self._unit, self.table)
        return deviations

    def uncentred(self, mean: Floats) -> Floats:
        """(rows, m): sqrt(weight) * value, with `mean` (m,) for a missing value."""
        rows = dense(self.rows)
        filled: Floats = np.where(rows == rows, rows, mean)
        filled *= np.sqrt(self._unit * self._relative)
        return filled

    def _measure(self) -> Floats:
        if not isinstance(self.rows, csr_array):
            return self._scan(self.rows, self._earlier)
        table = scan_sparse(self.rows, self.weights, self._earlier)
        # Times, ids and counters are among the columns that are mostly filled, and their roles need the full scan.
        (filled,) = (2 * table[c.NONZERO] > self.rows.shape[0]).nonzero()
        full = self._scan(self.rows[:, filled].toarray(), frozen(np.ascontiguousarray(self._earlier[:, filled])))
        for row in (c.WITHIN, *range(c.BOUNDS, c.MEAN), c.LAST_LOW, c.LAST_HIGH):
            table[row, filled] = full[row]
        return table

    def _scan(self, rows: Rows, earlier: Floats) -> Floats:
        table = np.empty(earlier.shape)
        scan(frozen(rows), self._relative, self._unit, earlier, table)
        return table
