"""Sparse blocks that wait to be folded together.

A step of the sketch costs much the same for 100 sparse rows as for 1,000.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from eigenstream.arrays import Floats, Matrix, as_sparse
from eigenstream.encoding import Fields
from eigenstream.summary.pending import Fold

_STEP_ROWS = 896  # Beyond about a thousand rows, the products of every row with every other take over.


class _Piece(NamedTuple):
    rows: csr_array
    weights: Floats
    times: Floats | None


class SparseQueue:
    """Whole blocks, oldest first. Features that appeared after a block are 0 in it. A shallow copy is independent.

    Saved, it is the fields queue.data, queue.indices and queue.indptr of compressed sparse rows, queue.weights and,
    with a half-life, queue.times; or no field if it is empty.
    """

    def __init__(self) -> None:
        self._pieces: tuple[_Piece, ...] = ()

    @property
    def count(self) -> int:
        """How many rows wait."""
        return sum(len(piece.weights) for piece in self._pieces)

    def add(self, rows: Matrix, weights: Floats | None, times: Floats | None, fold: Fold) -> None:
        """Copy in a block, and pass all that wait to `fold` once they are enough."""
        weights = np.ones(rows.shape[0]) if weights is None else weights.copy()
        self._pieces += (_Piece(as_sparse(rows), weights, None if times is None else times.copy()),)
        if self.count >= _STEP_ROWS:
            self.flush(rows.shape[1], fold)

    def flush(self, width: int, fold: Fold) -> None:
        """Pass the rows that wait, if any, to `fold` as one block of this width."""
        if self._pieces:
            fold(*self._joined(width))
            self._pieces = ()

    def fields(self, width: int) -> dict[str, ArrayLike | None]:
        if not self._pieces:
            return {}
        rows, weights, times = self._joined(width)
        parts = {"data": rows.data, "indices": rows.indices.astype(np.int64), "indptr": rows.indptr.astype(np.int64)}
        return {f"queue.{name}": part for name, part in (parts | {"weights": weights, "times": times}).items()}

    @classmethod
    def from_fields(cls, fields: Fields, width: int) -> Self:
        queue = cls()
        if "queue.weights" in fields:
            weights = fields.shaped("queue.weights", None)
            parts = tuple(fields.shaped(f"queue.{name}", None) for name in ("data", "indices", "indptr"))
            rows = csr_array(parts, (len(weights), width))
            rows.check_format()
            queue._pieces = (_Piece(rows, weights, fields.get("queue.times")),)
        return queue

    def _joined(self, width: int) -> _Piece:
        matrices, weights, times = zip(*self._pieces, strict=True)
        wider = [csr_array((each.data, each.indices, each.indptr), (each.shape[0], width)) for each in matrices]
        timed = times[0] is not None
        return _Piece(vstack(wider, format="csr"), np.concatenate(weights), np.concatenate(times) if timed else None)
