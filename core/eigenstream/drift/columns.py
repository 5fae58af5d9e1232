"""Which columns are watched, where each is in the records, and which of their values mean "no reading"."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Flags, Floats, Rows
from eigenstream.drift import layout as at
from eigenstream.drift.records import Records
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screen import Screen

ROLE_RECORDS = 512
"""Enough records to tell the counters of several interleaved devices."""
_KEPT_VALUES, _FEWEST_RECORDS = 1 << 16, 32
UNWATCHED_ROLES = ("time", "id", "counter")
"""A label is no feature for the ranking, but a change in its rate is drift."""
_UNSCREENED = SummaryConfig(spike_limit=0)


class Columns:
    """The numeric columns of a detector.

    Now and then the latest records are screened by the summary's rules. No record waits for that, so no alarm is late.

    Attributes:
        table: (tiles,) of COLUMN, which is what the scan reads.
        settled: (m,), the columns that have shown themselves to be measurements, and stay so if they start to climb.
        latest: The last records, at most `length` of them.
    """

    def __init__(self, spike_limit: float, pinned: Callable[[str], bool], skipped: Callable[[str], bool]) -> None:
        self._config, self._pinned, self._skipped = SummaryConfig(spike_limit=spike_limit), pinned, skipped
        self.names: tuple[str, ...] = ()
        self.table = np.zeros(0, at.COLUMN)
        self.settled: Flags = np.zeros(0, np.bool_)
        self.latest: Floats = np.zeros((0, 0))
        self.length = 2 * _FEWEST_RECORDS
        self._arriving: tuple[str, ...] | None = None
        self._positions = np.zeros(0, np.intp)

    def field(self, name: str) -> NDArray[np.floating]:
        """(m,), a copy of one field of the table."""
        return self.table[name].flatten()[: len(self.names)]

    def set_field(self, name: str, values: NDArray[np.floating] | Flags, first: int = 0) -> None:
        self.table[name].flat[first : first + len(values)] = values

    def widen(self, names: tuple[str, ...]) -> None:
        """Take on `names`, which begin with the present ones."""
        known, self.names = len(self.names), names
        if len(names) == known and len(self.table):
            return
        more = np.zeros(at.tiles_for(len(names)) - len(self.table), at.COLUMN)
        more["marker"] = np.nan
        self.table, self.settled = np.concatenate([self.table, more]), np.pad(self.settled, (0, len(names) - known))
        self.set_field("watched", np.array([not self._skipped(name) for name in names[known:]], np.bool_), known)

    def arranged(self, records: Records, rows: slice) -> Rows:
        """Some of the records' values, under these columns. A column that they lack is missing, or 0 if sparse."""
        values = records.values[rows]
        if records.names is self.names:
            return values
        if records.names is not self._arriving:
            place = {name: index for index, name in enumerate(records.names)}
            self._arriving, self._positions = records.names, np.array([place.get(name, -1) for name in self.names], int)
        arranged = np.tile(np.where(self.field("sparse") > 0, 0.0, np.nan), (len(values), 1))
        arranged[:, self._positions >= 0] = values[:, self._positions[self._positions >= 0]]
        return arranged

    def remember(self, records: Records, start: int, stop: int) -> None:
        """Keep the last of records[start:stop], which follow those that were given before."""
        later = self.arranged(records, slice(max(start, stop - self.length), stop))
        earlier = self.latest[max(len(self.latest) + len(later) - self.length, 0) :]
        if earlier.shape[1] < later.shape[1]:
            earlier = np.pad(earlier, ((0, 0), (0, later.shape[1] - earlier.shape[1])), constant_values=np.nan)
        self.latest = np.concatenate([earlier, later])

    def make_room(self, width: int) -> None:
        """Keep as many records as suits `width` columns that have values."""
        self.length = min(max(_KEPT_VALUES // max(width, 1), _FEWEST_RECORDS), ROLE_RECORDS)

    def screen(self, values: Floats, suspects: Flags | bool = True) -> NDArray[np.intp]:
        """Judge the columns by `values` (n, m). Gives those that have a new marker or are no longer watched.

        Only the `suspects` are searched for markers.
        """
        counts = np.count_nonzero(values == values, axis=0)
        judged = (counts > 0) & (self.field("sparse") == 0)
        marked = self._find_markers(values, np.flatnonzero(judged & suspects))
        has_role = self._find_roles(values, np.flatnonzero(judged & ~self.settled))
        watched = self.field("watched") > 0
        changed = marked | (has_role & watched)
        settling = judged & ~has_role & (counts >= 0.75 * self.length) & (len(values) >= self.length)
        for column in np.flatnonzero(settling & ~watched):
            watched[column] = not self._skipped(self.names[column])
        self.settled |= settling
        self.set_field("watched", watched & ~has_role)
        return np.flatnonzero(changed)

    def _find_markers(self, values: Floats, columns: NDArray[np.intp]) -> Flags:
        """Set the markers, and give the columns that have a new one. One that has come only once is just an outlier."""
        some = values.take(columns, axis=1)
        low, high = np.fmin.reduce(some, axis=0), np.fmax.reduce(some, axis=0)
        repeated = (np.count_nonzero(some == low, axis=0) > 1) | (np.count_nonzero(some == high, axis=0) > 1)
        columns, markers = columns[repeated & (low < high)], self.field("marker")
        changed = np.zeros(len(markers), np.bool_)
        for index, marker in _screened(self._config, values, columns).markers.items() if len(columns) else ():
            changed[columns[index]], markers[columns[index]] = markers[columns[index]] != marker.value, marker.value
        self.set_field("marker", markers)
        return changed

    def _find_roles(self, values: Floats, columns: NDArray[np.intp]) -> Flags:
        names, has_role = [self.names[column] for column in columns.tolist()], np.zeros(len(self.names), np.bool_)
        for index, role in _screened(_UNSCREENED, values, columns).roles(names).items() if names else ():
            has_role[columns[index]] = role.role in UNWATCHED_ROLES and not self._pinned(names[index])
        return has_role


def _screened(config: SummaryConfig, values: Floats, columns: NDArray[np.intp]) -> Screen:
    screen = Screen(config, len(columns))
    screen.fold(values.take(columns, axis=1))
    return screen
