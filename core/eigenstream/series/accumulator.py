"""Cuts the rows of many series into blocks, screens them as the whole stream's summary does, and adds them up."""

import copy
from typing import Self

import numpy as np

from eigenstream.arrays import Flags, Floats, Matrix, Rows, dense
from eigenstream.encoding import decode, encode, nested
from eigenstream.series.moments import Moments
from eigenstream.series.slots import Integers, Mask
from eigenstream.summary.blocks import Blocks
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screen import Screen

_KIND = "series accumulator"


class SeriesAccumulator:
    """The series of one partition. Its numbers never depend on how rows are split into calls."""

    def __init__(self, config: SummaryConfig) -> None:
        self.config = config
        self._blocks, self._screen, self._moments = Blocks(config), Screen(config), Moments(config)
        self._slots, self._first = np.empty(0, np.int64), np.empty(0, np.bool_)  # of the rows that wait

    def add(
        self, rows: Rows, slots: Integers, first: Mask, weights: Floats | None, times: Floats, zeros: Flags | None
    ) -> None:
        """Take in (n, m) rows. The arguments are as for `Moments.add`."""
        self._slots, self._first = np.concatenate([self._slots, slots]), np.concatenate([self._first, first])
        self._blocks.add(rows, weights, times, zeros, self._fold)

    def copy(self) -> Self:
        """An independent one."""
        twin = copy.copy(self)
        twin._blocks, twin._screen, twin._moments = self._blocks.copy(), self._screen.copy(), self._moments.copy()
        return twin

    def finish(self) -> Moments:
        """The moments of every row. Nothing may be added afterwards."""
        self._blocks.unfinished(self._fold)
        return self._moments

    def to_bytes(self) -> bytes:
        """Everything but the config, exactly."""
        parts = {"screen": nested(self._screen.to_bytes()), "moments": nested(self._moments.to_bytes())}
        return encode(_KIND, {"slots": self._slots, "first": self._first, **parts, **self._blocks.fields()})

    @classmethod
    def from_bytes(cls, data: bytes, config: SummaryConfig) -> Self:
        """Restore one. Raises ValueError if the bytes are damaged."""
        fields, restored = decode(data, _KIND), cls(config)
        restored._blocks = Blocks.from_fields(fields, config)
        restored._slots, restored._first = (fields.shaped(name, restored._blocks.count) for name in ("slots", "first"))
        restored._screen = Screen.from_bytes(fields.nested("screen"), config)
        restored._moments = Moments.from_bytes(fields.nested("moments"), config)
        return restored

    def _fold(self, block: Matrix, weights: Floats | None, times: Floats | None) -> None:
        rows, zeros, width = dense(block), self._blocks.zeros, self._screen.n_features
        count, zeros = len(rows), None if zeros is None else zeros[: rows.shape[1]]
        slots, first = self._slots[:count], self._first[:count]
        self._slots, self._first = self._slots[count:], self._first[count:]

        screen = self._screen = self._screen.reindexed(np.arange(width), rows.shape[1], zeros)
        constant = np.flatnonzero((screen.values[:width] > 0) & (screen.moves[:width] == 0))
        only_values = screen.mean[constant]
        clean = dense(screen.fold(rows, weights, times))
        if len(constant) and (markers := screen.markers_by_feature):
            marked = [value in markers.get(j, ()) for j, value in zip(constant.tolist(), only_values, strict=True)]
            self._moments.forget(constant[marked])
        if len(clean) < count and weights is not None:
            rows = np.array(rows)
            rows[weights > 0] = clean
            clean = rows
        # The screen does not believe a time far ahead of all others, and neither may a series.
        times = np.zeros(count) if times is None else np.minimum(times, screen.newest or 0.0)
        self._moments.add(np.ascontiguousarray(clean, np.float64), slots, first, weights, times, zeros)
