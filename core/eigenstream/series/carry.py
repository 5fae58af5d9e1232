"""Carries a metric's last value into the joined rows in which none was due."""

import numpy as np

from eigenstream._compiled.jit import kernel
from eigenstream.arrays import Floats
from eigenstream.series.slots import Integers, Mask, grown

NO_READING = np.inf
"""In a joined row, a reading that came and said that it has no value. NaN is one that did not come."""

EVERY_ROW = 0.75
"""A metric that comes in this share of successive rows is due in each, so that its absence is a gap."""
_REGULAR = 2.5  # A metric is regular if no wait was over this many times its mean wait. It is overdue after as many.
_ENOUGH_WAITS = 8
_VALUE, _AGE = range(2)
_WAITS, _SHORT_WAITS, _ROWS_WAITED, _LONGEST_WAIT = range(4)


class Carry:
    """Learns how often each metric comes, counted in its series' rows, and fills the rows between.

    Attributes:
        latest: (slots, 2, m): each metric's last value, and how many rows ago it came.
        waits: (4, m): tallies of the waits between readings, over all series.
    """

    def __init__(self, latest: Floats | None = None, waits: Floats | None = None) -> None:
        self.latest = np.empty((0, 2, 0)) if latest is None else latest
        self.waits = np.zeros((4, 0)) if waits is None else waits

    def fill(self, values: Floats, slots: Integers, first: Mask, changes_only: bool) -> None:
        """Fill `values` (n, m) in place. If the senders report only changes, a value holds until the next."""
        self.latest = grown(self.latest, int(slots.max(initial=-1)) + 1, np.nan, values.shape[1])
        self.waits = grown(self.waits, 0, 0.0, values.shape[1])
        _fill(values, slots, first, changes_only, self.latest, self.waits)


@kernel()
def _fill(values: Floats, slots: Integers, first: Mask, changes_only: bool, latest: Floats, waits: Floats) -> None:
    for i in range(len(values)):
        own = latest[slots[i]]
        for j in range(values.shape[1]):
            if first[i]:
                own[_VALUE, j] = own[_AGE, j] = np.nan
            value, age = values[i, j], own[_AGE, j] + 1
            if value == value:
                if age == age:
                    waits[_WAITS, j] += 1
                    waits[_SHORT_WAITS, j] += age == 1
                    waits[_ROWS_WAITED, j] += age
                    waits[_LONGEST_WAIT, j] = max(waits[_LONGEST_WAIT, j], age)
                own[_VALUE, j] = values[i, j] = np.nan if value == NO_READING else value
                own[_AGE, j] = 0
                continue
            own[_AGE, j], count = age, waits[_WAITS, j]
            patience = _REGULAR * waits[_ROWS_WAITED, j] / count
            due = count > 0 and waits[_SHORT_WAITS, j] >= EVERY_ROW * count
            overdue = count >= _ENOUGH_WAITS and waits[_LONGEST_WAIT, j] <= patience < age
            if changes_only or not (due or overdue):
                values[i, j] = own[_VALUE, j]
