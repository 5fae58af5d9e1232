"""Where one batch's outcome gathers. The general decoder and the kernels fill the same arrays."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.decode.limits import MAX_DECODED_CELLS
from eigenstream_service.decode.outcome import Decoded, Rejection
from eigenstream_service.decode.schema.columns import Columns
from eigenstream_service.decode.schema.flatten import Message
from eigenstream_service.records import Batch, Record
from eigenstream_service.rows import Rows

_NO_ROWS = np.empty((0, 0))
_NO_TIMES = np.empty(0)
_NO_OFFSETS = np.empty(0, np.int64)


class Sink:
    def __init__(self, dtype: type[np.floating]) -> None:
        self.rejections: list[Rejection] = []
        self.tombstones = 0
        self._dtype = dtype
        self._restart = False
        self._forget()

    def _forget(self) -> None:
        self.accepted = 0
        self.values: NDArray[np.floating] = _NO_ROWS
        self.weights = self.times = _NO_TIMES
        self.offsets = _NO_OFFSETS
        self.used = 0
        self._rows: list[Rows] = []
        self._cells = 0

    def restart(self) -> None:
        self._restart = True
        self._forget()

    @property
    def is_full(self) -> bool:
        return self._cells + self.values[: self.used].size >= MAX_DECODED_CELLS

    def reserve(self, width: int, needed: int, expected: int) -> None:
        """Make room for `needed` more rows of this width; if that takes new arrays, for all `expected`."""
        if width != self.values.shape[1] or self.used + needed > len(self.times):
            self._seal()
            capacity = max(needed, min(expected, (MAX_DECODED_CELLS - self._cells) // width + 1))
            self.values = np.empty((capacity, width), self._dtype)
            self.weights, self.times = np.empty(capacity), np.empty(capacity)
            self.offsets = np.empty(capacity, np.int64)

    def add(self, message: Message, columns: Columns, record: Record) -> None:
        count = len(message.rows)
        self.reserve(len(columns.names), count, max(count, 16))
        absent = 0.0 if columns.missing == "zero" else math.nan
        index = columns.index
        for row in message.rows:
            present = {index[name]: x for name, x in row.values.items() if x == x and name in index}
            target = self.values[self.used]
            target.fill(absent)
            target[list(present)] = list(present.values())
            self.weights[self.used] = 1.0 if row.weight is None else row.weight
            self.times[self.used], self.offsets[self.used] = record.timestamp / 1000, record.offset
            self.used += 1
        self.accepted += 1

    def finish(self, columns: Columns, rest: Batch | None = None) -> Decoded:
        self._seal()
        rows = [
            replace(
                part,
                names=tuple(columns.names[: part.values.shape[1]]),
                weights=part.weights if columns.weighted else None,
            )
            for part in self._rows
        ]
        return Decoded(self._restart, rows, self.rejections, self.tombstones, self.accepted, rest)

    def _seal(self) -> None:
        if used := self.used:
            values, weights, times = self.values[:used], self.weights[:used], self.times[:used]
            if 2 * used < len(self.times):  # a view would keep the whole of a mostly empty array alive
                values, weights, times = values.copy(), weights.copy(), times.copy()
            self._rows.append(Rows((), values, weights, times, self.offsets[:used].copy()))
            self._cells += values.size
        self.values, self.weights, self.times, self.used = _NO_ROWS, _NO_TIMES, _NO_TIMES, 0
