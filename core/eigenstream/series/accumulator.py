"""Cuts the rows of many series into blocks, screens them as the whole stream's summary does, and adds them up."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Flags, Floats, Matrix, Rows, dense
from eigenstream.encoding import Fields, nested
from eigenstream.series.moments import Moments, SeriesBlock
from eigenstream.series.slots import Integers, Mask
from eigenstream.sketch.sketch import NARROW
from eigenstream.summary.blocks import Blocks
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screen import Screen

# Among thousands of series, fetching one from memory costs more than adding a row to it. So screened blocks wait
# until each series has about this many rows, or they take this many cells.
_ROWS_A_FETCH = 8
_MOST_CELLS = 1 << 20


class SeriesRows(NamedTuple):
    """As `SeriesBlock`. `zeros`, (m,), marks the features that are 0 where they are absent."""

    values: Rows
    slots: Integers
    first: Mask
    weights: Floats | None
    times: Floats
    zeros: Flags | None


class Finished(NamedTuple):
    """The moments of every row so far. Only the series that had rows waiting were copied.

    Attributes:
        recent: Those series, and what is pooled over all.
        slots: (recent slots,), rising: their slots in `earlier`, which has the others.
    """

    earlier: Moments
    recent: Moments
    slots: Integers


class SeriesAccumulator:
    """The series of one partition. Its numbers never depend on how rows are split into calls."""

    def __init__(self, config: SummaryConfig) -> None:
        self.config = config
        self._blocks, self._screen, self._moments = Blocks(config), Screen(config), Moments(config)
        self._slots, self._first = np.empty(0, np.int64), np.empty(0, np.bool_)  # of the unfinished block
        self._screened: list[SeriesBlock] = []

    def add(self, rows: SeriesRows) -> None:
        self._slots, self._first = np.concatenate([self._slots, rows.slots]), np.concatenate([self._first, rows.first])
        self._blocks.add(rows.values, rows.weights, rows.times, rows.zeros, self._fold)

    def finished(self, more: Sequence[SeriesRows] = ()) -> Finished:
        """As if the stream ended after `more`. It is good until the next `add`."""
        self._flush()
        slots = np.unique(np.concatenate([self._slots, *(rows.slots for rows in more)]))
        twin = copy.copy(self)
        twin._blocks, twin._screen, twin._screened = self._blocks.copy(), self._screen.copy(), []
        twin._moments, twin._slots = self._moments.subset(slots), np.searchsorted(slots, self._slots)
        for rows in more:
            twin.add(rows._replace(slots=np.searchsorted(slots, rows.slots)))
        twin._blocks.unfinished(twin._fold)
        twin._flush()
        return Finished(self._moments, twin._moments, slots)

    def fields(self) -> dict[str, ArrayLike | None]:
        """Everything but the config, exactly."""
        self._flush()
        own = {"slots": self._slots, "first": self._first, "screen": nested(self._screen.to_bytes())}
        return {**own, **self._blocks.fields(), **self._moments.fields()}

    @classmethod
    def from_fields(cls, fields: Fields, config: SummaryConfig) -> Self:
        """The one that gave these fields. Raises ValueError if they do not fit together."""
        restored = cls(config)
        restored._blocks, restored._moments = Blocks.from_fields(fields, config), Moments.from_fields(fields, config)
        restored._slots, restored._first = (fields.shaped(name, restored._blocks.count) for name in ("slots", "first"))
        restored._screen = Screen.from_bytes(fields.nested("screen"), config)
        return restored

    def _fold(self, block: Matrix, weights: Floats | None, times: Floats | None) -> None:
        rows = dense(block)
        (count, width), before = rows.shape, self._screen.n_features
        if width > before:
            self._flush()
            self._screen = self._screen.reindexed(np.arange(before), width, self._zeros(width))
        values = self._screened_values(rows, weights, times)
        # The screen does not believe a time far ahead of all others, and neither may a series.
        times = np.zeros(count) if times is None else np.minimum(times, self._screen.newest or 0.0)
        weights = np.ones(count) if weights is None else weights.copy()
        self._screened.append(SeriesBlock(values, self._slots[:count], self._first[:count], weights, times))
        self._slots, self._first = self._slots[count:], self._first[count:]
        waiting = count * len(self._screened)
        if width > NARROW or waiting >= min(_ROWS_A_FETCH * self._moments.n_slots, _MOST_CELLS // width):
            self._flush()

    def _screened_values(self, rows: Rows, weights: Floats | None, times: Floats | None) -> Floats:
        """A copy of the rows, with NaN for markers and spikes."""
        screen = self._screen
        constant = np.flatnonzero((screen.values > 0) & (screen.moves == 0))
        only_values = screen.mean[constant].tolist()
        values = np.zeros(rows.shape)
        values[slice(None) if weights is None else weights > 0] = dense(screen.fold(rows, weights, times))
        if len(constant) and (markers := screen.markers_by_feature):
            marked = constant[[x in markers.get(j, ()) for j, x in zip(constant.tolist(), only_values, strict=True)]]
            if len(marked):
                self._flush()
                self._moments.forget(marked[marked < self._moments.n_features])
        return values

    def _zeros(self, width: int) -> Flags | None:
        return None if self._blocks.zeros is None else self._blocks.zeros[:width]

    def _flush(self) -> None:
        if self._screened:
            self._moments.add(self._screened, self._zeros(self._screened[0].values.shape[1]))
            self._screened = []
