"""Two sets of records on their way into one: a summary and a block, or two summaries."""

from typing import NamedTuple

import numpy as np

from eigenstream.arrays import Flags, Floats, frozen
from eigenstream.summary import columns as c
from eigenstream.summary.weights import Totals


class Side(NamedTuple):
    """One of the two.

    Attributes:
        table: (HEIGHT, m).
        keep: The factor that brings its weights to the time and unit of both.
        weight: Its total weight, in that time and unit.
        emptied: (m,), the features whose only value has just turned out to be a marker; or None.
    """

    table: Floats
    keep: float
    weight: float
    emptied: Flags | None = None

    @classmethod
    def of(cls, table: Floats, keep: float, weight: float, emptied: Flags | None) -> "Side":
        """From a table that still holds the emptied features, and a total weight in the side's own unit."""
        return cls(table if emptied is None else np.where(emptied, c.UNSEEN, table), keep, keep * weight, emptied)

    def mean_shift(self, other: "Side") -> Floats:
        """(m,): what is added to each of its deviations when they are taken from the means of both."""
        own, theirs = self.keep * self.table[c.OBSERVED], other.keep * other.table[c.OBSERVED]
        pull = np.divide(theirs, own + theirs, out=np.zeros(len(own)), where=own > 0)
        shift: Floats = (self.table[c.MEAN] - other.table[c.MEAN]) * pull
        return shift


class Joined(NamedTuple):
    """The totals and the table of both, and how each side entered them."""

    totals: Totals
    table: Floats
    earlier: Side
    later: Side

    @classmethod
    def of(cls, totals: Totals, earlier: Side, later: Side, between: Floats) -> "Joined":
        """`between`, (m,), receives the row whose outer product the gap between the means adds to the scatter."""
        table = np.empty(earlier.table.shape)
        c.combine(frozen(earlier.table), earlier.keep, frozen(later.table), later.keep, table, between)
        return cls(totals, table, earlier, later)
