"""The unfinished block."""

from collections.abc import Callable
from typing import Any

import numpy as np

from eigenstream.arrays import Flags, Floats, Matrix, Rows, dense

Fold = Callable[[Matrix, Floats | None, Floats | None], object]


class Pending:
    """Rows that wait for their block to fill, in a buffer that is used again for the next block.

    Rows stay float32 until a float64 one arrives, which halves what a checkpoint of them holds.
    """

    def __init__(self, absent: float) -> None:
        self._absent = absent
        self.count = 0
        self.width = 0
        self._rows: Rows = np.empty((0, 0), np.float32)
        self._weights: Floats = np.empty(0)
        self._times: Floats = np.empty(0)
        self._weighted = self._timed = False

    def feed(self, rows: Matrix, weights: Floats | None, times: Floats | None, size: int, fold: Fold) -> None:
        """Pass each block of `size` rows that these complete to `fold`, and keep the rest."""
        n = rows.shape[0]
        if self.count + n < size:
            self.append(rows, weights, times, size)
            return
        start = 0
        while start < n:
            cut = slice(start, min(n, start + size - self.count))
            part = rows[cut], None if weights is None else weights[cut], None if times is None else times[cut]
            if cut.stop - start == size:
                fold(*part)
            else:
                self.append(*part, most=size)
                if self.count == size:
                    self.flush(fold)
            start = cut.stop

    def takes_at_once(self, rows: object, size: int) -> bool:
        """Append unweighted rows if the buffer holds them as they are and the block stays unfinished.

        For a few rows, the general way takes several times as long as the copy.
        """
        buffer = self._rows
        if type(rows) is not np.ndarray or rows.dtype is not buffer.dtype or rows.shape[1:] != buffer.shape[1:]:
            return False
        stop = self.count + len(rows)
        if stop >= size or stop > len(buffer) or self._weighted or not buffer.flags.writeable:
            return False
        buffer[self.count : stop] = rows
        self.count = stop
        return True

    def append(self, rows: Matrix, weights: Floats | None, times: Floats | None, most: int) -> None:
        """Copy in (n, width) rows and their (n,) weights and times. The buffer grows up to `most` rows."""
        rows = dense(rows)
        start, stop = self.count, self.count + len(rows)
        buffer = self._rows
        if stop > len(buffer) or rows.itemsize > buffer.itemsize or not buffer.flags.writeable:
            self._move(min(max(2 * stop, len(buffer)), most), np.result_type(rows, buffer))
        self._rows[start:stop] = rows
        if weights is not None:
            if not self._weighted:
                self._weights[:start] = 1.0
                self._weighted = True
            self._weights[start:stop] = weights
        elif self._weighted:
            self._weights[start:stop] = 1.0
        if times is not None:
            self._times[start:stop] = times
            self._timed = True
        self.count = stop

    def widen(self, width: int, zeros: Flags | None = None) -> None:
        """Add columns. In the rows so far they hold `absent`, or 0 where `zeros`, (width,), is true."""
        if width > self.width:
            new, self.width = slice(self.width, width), width
            self._move(self.count + 1, self._rows.dtype)
            self._rows[: self.count, new] = self._absent if zeros is None else np.where(zeros[new], 0.0, self._absent)

    def contents(self) -> tuple[Rows, Floats | None, Floats | None]:
        """Views of the rows, weights and times, valid until the next change."""
        n = self.count
        return (self._rows[:n], self._weights[:n] if self._weighted else None, self._times[:n] if self._timed else None)

    def flush(self, fold: Fold) -> None:
        """Pass the rows so far to `fold`, and start the next block."""
        fold(*self.contents())
        self.count = 0
        self._weighted = self._timed = False

    def _move(self, capacity: int, dtype: np.dtype[Any]) -> None:
        old, rows = self._rows[: self.count], np.empty((capacity, self.width), dtype)
        rows[: self.count, : old.shape[1]] = old
        self._rows = rows
        weights, times = np.empty((2, capacity))
        weights[: self.count], times[: self.count] = self._weights[: self.count], self._times[: self.count]
        self._weights, self._times = weights, times
