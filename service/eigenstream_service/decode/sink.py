"""Where one batch's outcome gathers. The general decoder and the kernels fill the same arrays."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from eigenstream.fields.flatten import Message
from eigenstream_service.decode.limits import MAX_DECODED_CELLS
from eigenstream_service.decode.outcome import Decoded, Rejection
from eigenstream_service.decode.schema.columns import Header, Schema
from eigenstream_service.records import Batch, Record
from eigenstream_service.rows import Rows, Tag


class Sink:
    """Rows are written into open arrays, of which `used` rows are filled. They are closed when the header changes.

    Attributes:
        values, codes: (capacity, columns) and (capacity, tags).
        weights, times, offsets: (capacity,).
    """

    def __init__(self, dtype: type[np.floating]) -> None:
        self.rejections: list[Rejection] = []
        self.accepted = self.tombstones = self.filtered = self.slow = self.used = 0
        self._dtype = dtype
        self._restart = False
        self._rows: list[Rows] = []
        self._cells = 0
        self._schema: Schema | None = None
        self._header: Header | None = None
        self._allocate(0, 0, 0)

    def restart(self) -> None:
        """Declare the rows of earlier batches void. This batch has none yet."""
        self._restart = True

    @property
    def is_full(self) -> bool:
        return self._cells + self.values[: self.used].size >= MAX_DECODED_CELLS

    def reserve(self, schema: Schema, needed: int, expected: int) -> None:
        """Make room for `needed` more rows; if that takes new arrays, for all `expected`."""
        header = schema.header
        if header is not self._header or self.used + needed > len(self.times):
            self._close()
            self._schema, self._header, width = schema, header, len(header.names)
            capacity = min(expected, (MAX_DECODED_CELLS - self._cells) // (width + len(header.tags) // 2 or 1) + 1)
            self._allocate(max(needed, capacity), width, len(header.tags))

    def add(self, message: Message, schema: Schema, record: Record) -> None:
        """The rows of a message that the schema has admitted. Their times are in milliseconds, or None."""
        count, index = len(message.rows), schema.index
        self.reserve(schema, count, max(count, 16))
        for row in message.rows:
            present = {index[name]: x for name, x in row.values.items() if x == x and name in index}
            self.values[self.used] = schema.header.absent
            self.values[self.used, list(present)] = list(present.values())
            self.codes[self.used] = schema.codes(row)
            self.weights[self.used] = 1.0 if row.weight is None else row.weight
            self.times[self.used] = (record.timestamp if row.time is None else row.time) / 1000
            self.offsets[self.used] = record.offset
            self.used += 1
        self.accepted += 1

    def extend(self, parts: Iterable[Rows]) -> None:
        """Rows that were made elsewhere, after those so far."""
        self._close()
        for rows in parts:
            self._rows.append(rows)
            self._cells += rows.values.size

    def finish(self, rest: Batch | None = None) -> Decoded:
        self._close()
        counts = self.tombstones, self.accepted, rest, self.filtered, self.slow
        return Decoded(self._restart, self._rows, self.rejections, *counts)

    def _allocate(self, capacity: int, width: int, tags: int) -> None:
        self.values: NDArray[np.floating] = np.empty((capacity, width), self._dtype)
        self.codes = np.empty((capacity, tags), np.int32)
        self.weights, self.times = np.empty(capacity), np.empty(capacity)
        self.offsets = np.empty(capacity, np.int64)

    def _close(self) -> None:
        used, header, schema = self.used, self._header, self._schema
        if used and header and schema:
            values, weights, times = self.values[:used], self.weights[:used], self.times[:used]
            if 2 * used < len(self.times):  # a view would keep the whole of a mostly empty array alive
                values, weights, times = values.copy(), weights.copy(), times.copy()
            columns = zip(header.tags.items(), self.codes[:used].T, strict=True)
            tags = {name: Tag(codes.copy(), texts) for (name, texts), codes in columns}
            offsets = self.offsets[:used].copy()
            self._rows.append(
                Rows(header.names, values, weights if schema.weighted else None, times, offsets, tags, header.sparse)
            )
            self._cells += values.size
        self._header, self.used = None, 0
