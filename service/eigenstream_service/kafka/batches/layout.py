"""Kafka's record batch, format 2. A fetch is a run of them, and the last may be cut short.

    batch    HEADER (61 bytes), then its records, compressed as one if the attributes say so
    record   length, attributes (1 byte), timestamp delta, offset delta, key, value, header count, headers
    header   name, value

Every number in a record is a zigzag varint. Keys, values and names follow their length, which is -1 for null.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.records import SCHEMA_HEADER, Headers

Bytes = NDArray[np.uint8]
Column = NDArray[np.int64]

HEADER = np.dtype(
    [
        ("base_offset", ">i8"),
        ("length", ">i4"),
        ("leader_epoch", ">i4"),
        ("magic", "i1"),
        ("crc", ">u4"),
        ("attributes", ">i2"),
        ("last_offset_delta", ">i4"),
        ("base_timestamp", ">i8"),
        ("max_timestamp", ">i8"),
        ("producer_id", ">i8"),
        ("producer_epoch", ">i2"),
        ("base_sequence", ">i4"),
        ("count", ">i4"),
    ]
)
HEADER_BYTES = HEADER.itemsize
CHECKSUMMED_FROM = 21
SMALLEST_RECORD = 7
CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20

_LENGTH_AT, _LENGTH_END, _MAGIC_AT = 8, 12, 16
_MALFORMED = 1 << 62  # a position past every buffer, which fails each later bounds check
_SCHEMA_HEADER = np.frombuffer(SCHEMA_HEADER.encode(), np.uint8)


def find_batches(data: Bytes, size: int) -> tuple[Column, NDArray[Any]]:
    """The whole format-2 batches that open `data[:size]`: their (n + 1,) boundaries and (n,) headers."""
    bounds = np.empty(size // HEADER_BYTES + 1, np.int64)
    bounds = bounds[: _walk_batches(data, size, bounds) + 1].copy()
    # One opaque 61-byte item starts at every byte, so that indexing gathers whole headers.
    items = np.ndarray(max(0, size - HEADER_BYTES + 1), f"V{HEADER_BYTES}", data, strides=1)
    return bounds, items[bounds[:-1]].view(HEADER)


@kernel()
def _walk_batches(data: Bytes, size: int, bounds: Column) -> int:
    count = at = 0
    while at + HEADER_BYTES <= size and data[at + _MAGIC_AT] == 2:
        length = 0
        for index in range(at + _LENGTH_AT, at + _LENGTH_END):
            length = length * 256 + data[index]
        end = at + _LENGTH_END + length
        if end > size or end < at + HEADER_BYTES:
            break
        bounds[count] = at
        count += 1
        at = end
    bounds[count] = at
    return count


@kernel(**ENTRY, forceinline=True)
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The number at `at`, and the position after it."""
    bits = shift = 0
    while at < end and shift < 64:
        byte = int(data[at])
        at += 1
        bits |= (byte & 0x7F) << shift
        if byte < 0x80:
            return ((bits >> 1) & 0x7FFF_FFFF_FFFF_FFFF) ^ -(bits & 1), at
        shift += 7
    return 0, _MALFORMED


@kernel(**INNER)
def _field(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """The start and end of the bytes that follow a length, or -1 for both if null, and the position after them."""
    length, at = _varint(data, at, end)
    if length < -1 or length > end - at:
        return -1, -1, _MALFORMED
    return (at, at + length, at + length) if length >= 0 else (-1, -1, at)


@kernel(**INNER)
def _schema_id(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The start and end of the last schema header's value, among the headers whose count is at `at`."""
    found = (-1, -1)
    _, at = _varint(data, at, end)
    while at < end:
        name, name_end, at = _field(data, at, end)
        start, stop, at = _field(data, at, end)
        if name_end - name == len(_SCHEMA_HEADER):
            same = True
            for index in range(len(_SCHEMA_HEADER)):
                same &= data[name + index] == _SCHEMA_HEADER[index]
            if same:
                found = (start, stop)
    return found


@kernel(**ENTRY)
def find_records(data: Bytes, batches: Column, columns: Column, spans: Column) -> int:
    """Fill `columns` (5, records): value start and end, offset, timestamp, and the position of the key's length.

    `spans` (2, records, 2) gets the start and end of each key, and of each schema header's value.
    `batches` (6, n) gives each batch's records start and end, count, base offset, base timestamp, and 1 if
    records add their own delta to that timestamp. Returns how many batches, from the first, are well formed.
    """
    row = 0
    for batch in range(batches.shape[1]):
        at, batch_end = batches[0, batch], batches[1, batch]
        for _ in range(batches[2, batch]):
            length, at = _varint(data, at, batch_end)
            if length < 0 or length > batch_end - at:
                return batch
            end = at + length
            time_delta, at = _varint(data, at + 1, end)
            offset_delta, key_at = _varint(data, at, end)
            spans[0, row, 0], spans[0, row, 1], at = _field(data, key_at, end)
            columns[0, row], columns[1, row], at = _field(data, at, end)
            if at >= end:
                return batch
            spans[1, row, 0], spans[1, row, 1] = _schema_id(data, at, end)
            columns[2, row] = batches[3, batch] + offset_delta
            columns[3, row] = batches[4, batch] + time_delta * batches[5, batch]
            columns[4, row] = key_at
            row += 1
            at = end
        if at != batch_end:
            return batch
    return int(batches.shape[1])


def key_and_headers(data: Bytes, key_at: int) -> tuple[bytes | None, Headers]:
    """The rest of one record that `find_records` accepted. The broker has checked its headers' layout."""
    at, end = key_at, len(data)

    def field(wanted: bool = True) -> bytes | None:
        nonlocal at
        length, start = _varint(data, at, end)
        at = min(start + max(length, 0), end)
        return data[start:at].tobytes() if wanted and length >= 0 else None

    key = field()
    field(wanted=False)
    count, at = _varint(data, at, end)
    headers: list[tuple[str, bytes | None]] = []
    while len(headers) < count and at < end:
        headers.append(((field() or b"").decode(errors="replace"), field()))
    return key, tuple(headers)
