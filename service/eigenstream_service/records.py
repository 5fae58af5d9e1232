"""Kafka records as the service passes them around: whole fetches, with no Python object per record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Headers = tuple[tuple[str, bytes | None], ...]

# Readable bytes that follow the last value of a batch, so that parsers may load whole words.
PADDING = 64

# The header in which Confluent's serializers can send a schema's id, instead of in front of the value.
SCHEMA_HEADER = "__value_schema_id"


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

    `keys` and `schema_ids`, of shape (n, 2), hold the start and end in `data` of each record's key and of the
    value of its last SCHEMA_HEADER, or -1 for both where it has none. They are None in a batch from a file.
    """

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    offsets: NDArray[np.int64]
    timestamps: NDArray[np.int64]
    next_offset: int
    key_and_headers: Callable[[int], tuple[bytes | None, Headers]] = lambda _: (None, ())
    keys: NDArray[np.int64] | None = None
    schema_ids: NDArray[np.int64] | None = None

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
            None if self.keys is None else self.keys[span],
            None if self.schema_ids is None else self.schema_ids[span],
        )

    def before(self, offset: int) -> "Batch":
        """The part of the batch that precedes an offset."""
        head = self.part(0, int(np.searchsorted(self.offsets, offset)))
        return replace(head, next_offset=min(offset, self.next_offset))

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        """Pack one or more records that are already in memory."""
        pieces = [
            *(record.value for record in records),
            *(record.key for record in records),
            *(dict(record.headers).get(SCHEMA_HEADER) for record in records),
        ]
        lengths = np.array([len(piece or b"") for piece in pieces], np.int64)
        ends = np.cumsum(lengths)
        spans = np.column_stack([ends - lengths, ends])
        spans[[piece is None for piece in pieces]] = -1
        values, keys, schema_ids = np.split(spans, 3)
        return cls(
            data=np.frombuffer(b"".join([*filter(None, pieces), bytes(PADDING)]), np.uint8),
            starts=values[:, 0].copy(),
            ends=values[:, 1].copy(),
            offsets=np.array([record.offset for record in records], np.int64),
            timestamps=np.array([record.timestamp for record in records], np.int64),
            next_offset=records[-1].offset + 1,
            key_and_headers=lambda index: (records[index].key, records[index].headers),
            keys=keys,
            schema_ids=schema_ids,
        )
