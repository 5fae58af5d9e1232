"""Cuts one stream of records into blocks, by count alone, and folds them into a summary.

Its bytes, format 1, are named arrays in the envelope that `eigenstream.encoding` draws, of kind
"accumulator":

    field        type                shape    holds
    summary      uint8               (size,)  the bytes of the finished blocks' summary
    block_size   int64               ()       records per block; 0 before the first record
    rows         float32 or float64  (n, m)   the unfinished block; m may exceed the summary's width
    weights      float64             (n,)     only if any of its records was given a weight
    times        float64             (n,)     only with a half-life
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Floats, Rows, as_block
from eigenstream.encoding import decode, encode
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.pending import Pending
from eigenstream.summary.summary import Summary

_OVERSIZE = 4


class Accumulator:
    """The state of one partition. Its numbers never depend on how records are split into calls.

    It accepts what `Summary` accepts, and like it leaves checking the values to the caller.
    """

    def __init__(self, config: SummaryConfig) -> None:
        self.config = config
        self._folded = Summary(config)
        self._pending = Pending(config.absent)
        self._block_size = 0
        self._cached: Summary | None = None

    @property
    def records(self) -> int:
        """All records added, folded or not."""
        return self._folded.records + self._pending.count

    @property
    def n_features(self) -> int:
        """The width of the latest rows."""
        return self._pending.width

    def add(self, rows: ArrayLike, weights: ArrayLike | None = None, times: ArrayLike | None = None) -> None:
        """Take in records. The arrays are neither changed nor kept.

        Args:
            rows: (n, m), with NaN for a missing value. Columns past the width so far are new features,
                absent from all earlier records.
            weights: (n,).
            times: (n,). Needed with a half-life, and otherwise unused.
        """
        if self.config.half_life is None:
            times = None
        elif times is None:
            raise ValueError("a half-life needs a time for each record")
        rows, weights, times = as_block(rows, weights, times)
        (n, width), pending = rows.shape, self._pending
        if width < pending.width:
            raise ValueError(f"got {width} features, but earlier records had {pending.width}")
        if not n:
            return
        self._cached = None
        if width > pending.width or not self._block_size:
            self._widen(width)
        pending.feed(rows, weights, times, self._block_size, self._fold)

    def merge(self, other: Summary) -> None:
        """Take in the summary of another stream of the same features. The unfinished block stays open."""
        width = max(self.n_features, other.n_features) if not self.records else self.n_features
        folded = self._folded.reindexed(np.arange(self._folded.n_features), width)
        folded.merge(other)
        self._folded, self._cached = folded, None
        self._pending.widen(width)

    def summary(self) -> Summary:
        """The summary of every record so far. Do not change it; later calls of `add` do not."""
        if self._cached is None:
            summary = self._folded.reindexed(np.arange(self._folded.n_features), self.n_features)
            if self._pending.count:
                summary.fold(*self._pending.contents())
            self._cached = summary
        return self._cached

    def to_bytes(self) -> bytes:
        """Everything but the config, exactly: a restored accumulator goes on as this one would have."""
        rows, weights, times = self._pending.contents()
        summary = np.frombuffer(self._folded.to_bytes(), np.uint8)
        return encode(
            "accumulator",
            {"summary": summary, "block_size": self._block_size, "rows": rows, "weights": weights, "times": times},
        )

    @classmethod
    def from_bytes(cls, data: bytes | memoryview, config: SummaryConfig) -> Self:
        """Restore an accumulator. Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
        fields = decode(data, "accumulator")
        restored = cls(config)
        restored._folded = Summary.from_bytes(fields.shaped("summary", None).data, config)
        restored._block_size = int(fields.shaped("block_size"))
        rows, weights, times = as_block(fields["rows"], fields.get("weights"), fields.get("times"))
        restored._pending.widen(rows.shape[1])
        restored._pending.append(rows, weights, times, most=len(rows))
        return restored

    def _widen(self, width: int) -> None:
        # The first record fixes the block size. Only a stream that grows far wider gets a smaller one,
        # or 8,192 rows of two features could become 8,192 rows of 30,000.
        suited = self.config.block_rows(width)
        if not self._block_size or self._block_size > _OVERSIZE * suited:
            if self._pending.count >= suited:
                self._pending.flush(self._fold)
            self._block_size = suited
        self._pending.widen(width)

    def _fold(self, rows: Rows, weights: Floats | None, times: Floats | None) -> None:
        if self._folded.n_features < rows.shape[1]:
            self._folded = self._folded.reindexed(np.arange(self._folded.n_features), rows.shape[1])
        self._folded.fold(rows, weights, times)
