"""Kafka records as the service passes them around: whole fetches, with no Python object per record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Headers = tuple[tuple[str, bytes | None], ...]

# Readable bytes that follow the last value of a batch, so that parsers may load whole words.
PADDING = 64


@dataclass(frozen=True, slots=True)
class Record:
    """One record in full. The fast path never builds one."""

    offset: int
    timestamp: int
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()


@dataclass(frozen=True, slots=True)
class Oversized:
    """One Kafka batch was skipped, because it cannot be unpacked within the limits."""

    partition: int
    first_offset: int
    next_offset: int
    detail: str


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive records of one partition, as columns of shape (n,).

    Record i's value is `data[starts[i]:ends[i]]`; a tombstone has -1 for both. `data` is read-only and
    may hold anything between the values. Timestamps are milliseconds since the epoch, or -1 if unknown.
    `next_offset` is the first offset not covered, which skips markers and gaps, so n may be 0.
    `headed` marks the records that have any header; None means that this is not known.
    """

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    offsets: NDArray[np.int64]
    timestamps: NDArray[np.int64]
    next_offset: int
    key_and_headers: Callable[[int], tuple[bytes | None, Headers]] = lambda _: (None, ())
    headed: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.starts)

    def value(self, index: int) -> bytes | None:
        start = self.starts[index]
        return None if start < 0 else self.data[start : self.ends[index]].tobytes()

    def record(self, index: int) -> Record:
        offset, timestamp = int(self.offsets[index]), int(self.timestamps[index])
        return Record(offset, timestamp, self.value(index), *self.key_and_headers(index))

    def part(self, start: int, stop: int) -> "Batch":
        """Records `start` to `stop`, sharing this batch's memory."""
        span = slice(start, stop)
        return Batch(
            self.data,
            self.starts[span],
            self.ends[span],
            self.offsets[span],
            self.timestamps[span],
            int(self.offsets[stop]) if stop < len(self) else self.next_offset,
            lambda index: self.key_and_headers(start + index),
            None if self.headed is None else self.headed[span],
        )

    def before(self, offset: int) -> "Batch":
        """The part of the batch that precedes an offset."""
        head = self.part(0, int(np.searchsorted(self.offsets, offset)))
        return replace(head, next_offset=min(offset, self.next_offset))

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        """Pack one or more records that are already in memory."""
        lengths = np.array([len(record.value or b"") for record in records], np.int64)
        ends = np.cumsum(lengths)
        tombstones = np.array([record.value is None for record in records])
        data = b"".join([*(record.value or b"" for record in records), bytes(PADDING)])
        return cls(
            data=np.frombuffer(data, np.uint8),
            starts=np.where(tombstones, -1, ends - lengths),
            ends=np.where(tombstones, -1, ends),
            offsets=np.array([record.offset for record in records], np.int64),
            timestamps=np.array([record.timestamp for record in records], np.int64),
            next_offset=records[-1].offset + 1,
            key_and_headers=lambda index: (records[index].key, records[index].headers),
            headed=np.array([bool(record.headers) for record in records]),
        )
