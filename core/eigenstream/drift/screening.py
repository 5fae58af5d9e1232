"""Which columns are watched, and which of their values mean "no reading", by the rules that the summary uses."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats, Rows
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screen import Screen

ROLE_RECORDS = 512
"""Enough records to tell the counters of several interleaved devices."""
_KEPT_VALUES, _FEWEST_RECORDS = 1 << 18, 32
_UNWATCHED = ("time", "id", "counter")
"""A label is no feature for the ranking, but a change in its rate is drift."""


class Screening:
    """Screens the latest records, now and then. No record waits for it, so an alarm is never late.

    Attributes:
        unwatched: (m,), the times, ids and counters.
        settled: (m,), the columns that have shown themselves to be measurements, and stay so if they start to climb.
        markers: (m,), the value that means "no reading" in each column, or NaN.
        latest: The last records, at most `length` of them, with their columns as they arrived.
    """

    def __init__(self, spike_limit: float, pinned: Callable[[str], bool]) -> None:
        self._config, self._pinned = SummaryConfig(spike_limit=spike_limit), pinned
        self.unwatched, self.settled = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self.markers: Floats = np.zeros(0)
        self.latest: Floats = np.zeros((0, 0))
        self.length = 2 * _FEWEST_RECORDS

    def widen(self, width: int) -> None:
        more = 0, width - len(self.markers)
        self.unwatched, self.settled = np.pad(self.unwatched, more), np.pad(self.settled, more)
        self.markers = np.pad(self.markers, more, constant_values=np.nan)

    def remember(self, values: Rows) -> None:
        earlier = self.latest[max(len(self.latest) + len(values) - self.length, 0) :]
        latest = np.full((len(earlier) + min(len(values), self.length), values.shape[1]), np.nan)
        latest[: len(earlier), : earlier.shape[1]], latest[len(earlier) :] = earlier, values[-self.length :]
        self.latest = latest

    def make_room(self, width: int) -> None:
        self.length = min(max(_KEPT_VALUES // max(width, 1), _FEWEST_RECORDS), ROLE_RECORDS)

    def screen(self, values: Floats, names: Sequence[str], sparse: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Judge the columns by `values` (n, m). Gives those that have a new marker or are newly unwatched."""
        counts = np.count_nonzero(values == values, axis=0)
        columns = np.flatnonzero((counts > 0) & ~sparse[: len(counts)])
        if not len(columns):
            return columns
        screen = Screen(self._config, len(columns))
        screen.fold(np.ascontiguousarray(values[:, columns]))
        changed = np.zeros(len(self.markers), np.bool_)
        for index, marker in screen.markers.items():
            changed[columns[index]] = self.markers[columns[index]] != marker.value
            self.markers[columns[index]] = marker.value

        has_role = np.zeros(len(columns), np.bool_)
        for index, role in screen.roles([names[column] for column in columns]).items():
            has_role[index] = role.role in _UNWATCHED and not self._pinned(names[columns[index]])
        has_role &= ~self.settled[columns]
        changed[columns] |= has_role & ~self.unwatched[columns]
        enough = counts[columns] >= 0.75 * self.length
        self.unwatched[columns] = has_role | (self.unwatched[columns] & ~enough)
        self.settled[columns] |= ~has_role & enough & (len(values) >= self.length)
        return np.flatnonzero(changed)
