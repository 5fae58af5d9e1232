"""Cuts one stream of records into blocks, by count alone.

Saved, the records that are not yet in a finished block are these fields:

    field        type                shape    holds
    block_size   int64               ()       records per block; 0 before the first record
    rows         float32 or float64  (n, m)   the unfinished block
    weights      float64             (n,)     only if any of its records was given a weight
    times        float64             (n,)     only with a half-life
    zeros        bool                (m,)     only if any feature is 0 where it is absent

and those of a `SparseQueue`.
"""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Flags, Floats, Matrix, as_block, dense
from eigenstream.encoding import Fields
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.pending import Fold, Pending
from eigenstream.summary.sparse import is_sparse
from eigenstream.summary.sparse_queue import SparseQueue

_OVERSIZE = 4  # A block may grow to this many times the size that suits its width.


class Blocks:
    """Gives the same blocks however the records are split into calls, and whether they come sparse or dense.

    Attributes:
        zeros: (m,), the features that are 0 where they are absent, or None if there is none.
    """

    def __init__(self, config: SummaryConfig) -> None:
        self.config = config
        self.zeros: Flags | None = None
        self._queue = SparseQueue()
        self._pending = Pending(config.absent)
        self._size = 0

    @property
    def count(self) -> int:
        """How many records wait."""
        return self._queue.count + self._pending.count

    @property
    def width(self) -> int:
        """The width of the latest rows."""
        return self._pending.width

    def add(
        self, rows: Any, weights: ArrayLike | None, times: ArrayLike | None, zeros: Flags | None, fold: Fold
    ) -> None:
        """Take in records, as `Accumulator.add` does, and pass each block that they complete to `fold`."""
        if self.config.half_life is None:
            times = None
        elif times is None:
            raise ValueError("a half-life needs a time for each record")
        if weights is None and times is None and self._pending.takes_at_once(rows, self._size):
            return
        rows, weights, times = as_block(rows, weights, times)
        (n, width), pending = rows.shape, self._pending
        if width < pending.width:
            raise ValueError(f"got {width} features, but earlier records had {pending.width}")
        if not n:
            return
        if width > pending.width or not self._size:
            self._grow(width, zeros, fold)
        pending.feed(rows, weights, times, self._size, self._through(self._queue, fold))

    def widen(self, width: int) -> None:
        """Raise the width of a stream that has no records waiting."""
        self._pending.widen(width)

    def unfinished(self, fold: Fold) -> None:
        """Pass the records that wait to `fold`, as if the stream ended here. They go on waiting."""
        queue = copy.copy(self._queue)
        if self._pending.count:
            self._through(queue, fold)(*self._pending.contents())
        queue.flush(self.width, fold)

    def copy(self) -> Self:
        """An independent one."""
        twin = copy.copy(self)
        twin._queue, twin._pending = copy.copy(self._queue), copy.deepcopy(self._pending)
        return twin

    def fields(self) -> dict[str, ArrayLike | None]:
        """What `from_fields` needs."""
        rows, weights, times = self._pending.contents()
        block: dict[str, ArrayLike | None] = {"rows": rows, "weights": weights, "times": times}
        return {"block_size": self._size, **block, "zeros": self.zeros, **self._queue.fields(self.width)}

    @classmethod
    def from_fields(cls, fields: Fields, config: SummaryConfig) -> Self:
        """The one that gave these fields."""
        blocks = cls(config)
        rows, weights, times = as_block(fields["rows"], fields.get("weights"), fields.get("times"))
        n, m = rows.shape
        blocks._size = int(fields.shaped("block_size"))
        blocks.zeros = fields.shaped("zeros", m) if "zeros" in fields else None
        blocks._queue = SparseQueue.from_fields(fields, m)
        blocks._pending.widen(m)
        blocks._pending.append(rows, weights, times, most=n)
        return blocks

    def _grow(self, width: int, zeros: Flags | None, fold: Fold) -> None:
        # The first record fixes the block size. Only a stream that grows far wider gets a smaller one,
        # or 8,192 rows of two features could become 8,192 rows of 30,000.
        suited, old = self.config.block_rows(width), self.width
        if not self._size or self._size > _OVERSIZE * suited:
            if self._pending.count >= suited:
                self._pending.flush(self._through(self._queue, fold))
            self._size = suited
        new = np.zeros(width - old, np.bool_) if zeros is None else zeros[old:]
        if not (self.config.absent_is_zero or new.all()):
            self._queue.flush(old, fold)
        if new.any() or self.zeros is not None:
            self.zeros = np.concatenate([np.zeros(old, np.bool_) if self.zeros is None else self.zeros, new])
        self._pending.widen(width, self.zeros)

    def _through(self, queue: SparseQueue, fold: Fold) -> Fold:
        """`fold`, behind a queue in which wide sparse blocks gather. Every other block is passed on dense."""

        def take(rows: Matrix, weights: Floats | None, times: Floats | None) -> None:
            if self.config.gathers_sparse(rows.shape[1]) and is_sparse(rows):
                queue.add(rows, weights, times, fold)
            else:
                queue.flush(rows.shape[1], fold)
                fold(dense(rows), weights, times)

        return take
