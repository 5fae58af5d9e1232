"""One stream of records, cut into blocks and folded into a summary.

Its bytes are named arrays in the envelope that `eigenstream.encoding` draws, of kind "accumulator": `summary`,
the bytes of the finished blocks' summary, and the fields that `eigenstream.summary.blocks` lists, whose rows may be
wider than that summary. Version 1 has no zeros and no queue.
"""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Flags, Floats, Matrix
from eigenstream.encoding import decode, encode, nested
from eigenstream.summary.blocks import Blocks
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary

_VERSION = 2


class Accumulator:
    """The state of one partition. Its numbers never depend on how records are split into calls.

    It accepts what `Summary` accepts, and like it leaves checking the values to the caller.
    """

    def __init__(self, config: SummaryConfig) -> None:
        self.config = config
        self._folded = Summary(config)
        self._blocks = Blocks(config)
        self._cached: Summary | None = None

    @property
    def records(self) -> int:
        """All records added, folded or not."""
        return self._folded.records + self._blocks.count

    @property
    def n_features(self) -> int:
        """The width of the latest rows."""
        return self._blocks.width

    @property
    def zeros(self) -> Flags | None:
        """(m,): the features that are 0 where they are absent, or None if there is none."""
        return self._blocks.zeros

    def add(
        self, rows: Any, weights: ArrayLike | None = None, times: ArrayLike | None = None, zeros: Flags | None = None
    ) -> None:
        """Take in records. The arrays are neither changed nor kept.

        Args:
            rows: (n, m), with NaN for a missing value; or a sparse matrix. Columns past the width so far are new
                features, absent from all earlier records.
            weights: (n,).
            times: (n,). Needed with a half-life, and otherwise unused.
            zeros: (m,), true for a new feature that was 0 in the earlier records, not missing.
        """
        self._cached = None
        self._blocks.add(rows, weights, times, zeros, self._fold)

    def add_block(self, rows: Matrix, weights: Floats | None = None, times: Floats | None = None) -> None:
        """Fold records at once, as one block whatever their number. The unfinished block stays open."""
        self._cached = None
        self._fold(rows, weights, times)
        self._blocks.widen(rows.shape[1])

    def merge(self, other: Summary) -> None:
        """Take in the summary of another stream of the same features. The unfinished block stays open."""
        width = max(self.n_features, other.n_features) if not self.records else self.n_features
        folded = self._widened(width)
        folded.merge(other)
        self._folded, self._cached = folded, None
        self._blocks.widen(width)

    def summary(self) -> Summary:
        """The summary of every record so far. Do not change it; later calls of `add` do not."""
        if self._cached is None:
            summary = self._widened(self.n_features)
            self._blocks.unfinished(summary.fold)
            self._cached = summary
        return self._cached

    def copy(self) -> Self:
        """An independent accumulator."""
        twin = copy.copy(self)
        twin._folded, twin._blocks = self._folded.copy(), self._blocks.copy()
        return twin

    def to_bytes(self) -> bytes:
        """Everything but the config, exactly: a restored accumulator goes on as this one would have."""
        return encode("accumulator", {"summary": nested(self._folded.to_bytes())} | self._blocks.fields(), _VERSION)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview, config: SummaryConfig) -> Self:
        """Restore an accumulator. Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
        fields = decode(data, "accumulator", _VERSION)
        restored = cls(config)
        restored._folded = Summary.from_bytes(fields.shaped("summary", None).data, config)
        restored._blocks = Blocks.from_fields(fields, config)
        return restored

    def _fold(self, rows: Matrix, weights: Floats | None, times: Floats | None) -> None:
        if self._folded.n_features < rows.shape[1]:
            self._folded = self._widened(rows.shape[1])
        self._folded.fold(rows, weights, times)

    def _widened(self, width: int) -> Summary:
        return self._folded.reindexed(np.arange(self._folded.n_features), width, self.zeros)
