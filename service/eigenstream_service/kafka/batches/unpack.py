"""Turn a fetch into `Batch`es: in place if it is uncompressed, else a few megabytes at a time."""

import mmap
from collections.abc import Iterator

import numpy as np

from eigenstream_service.kafka.batches import layout
from eigenstream_service.kafka.batches.compression import decompress
from eigenstream_service.kafka.batches.fetch import Fetch
from eigenstream_service.kafka.batches.layout import Bytes, Column
from eigenstream_service.kafka.events import Fetched
from eigenstream_service.records import PADDING, Batch, Oversized

MAX_BATCH_BYTES = 64 << 20
MAX_BATCH_RECORDS = 1_000_000
PIECE_BYTES = 4 << 20

_LIMITS = f"{MAX_BATCH_BYTES >> 20} MiB and {MAX_BATCH_RECORDS:,} records"


class Unpacker:
    """For one thread, and one fetch at a time."""

    def __init__(self) -> None:
        # Only the pages that get written take memory.
        self._scratch = memoryview(mmap.mmap(-1, PIECE_BYTES + MAX_BATCH_BYTES + PADDING))

    def unpack(self, fetch: Fetch) -> Iterator[Fetched | Oversized]:
        """Events that cover every offset from `fetch.offset` to `fetch.next_offset`, in order."""
        fetch.verify()
        chosen = fetch.committed()
        attributes = fetch.headers["attributes"][chosen]
        broker_time = attributes & layout.LOG_APPEND_TIME != 0
        table = np.empty((6, len(chosen)), np.int64)
        table[0] = fetch.bounds[chosen] + layout.HEADER_BYTES
        table[1] = fetch.bounds[chosen + 1]
        table[2] = fetch.headers["count"][chosen]
        table[3] = fetch.headers["base_offset"][chosen]
        table[4] = fetch.headers["base_timestamp"][chosen]
        table[4, broker_time] = fetch.headers["max_timestamp"][chosen[broker_time]]
        table[5] = ~broker_time
        codecs = attributes & layout.CODEC
        if codecs.any():
            yield from self._decompress(fetch, chosen, table, codecs.tolist())
        else:
            yield _split(fetch, fetch.data, table, fetch.next_offset)

    def _decompress(
        self, fetch: Fetch, chosen: Column, table: Column, codecs: list[int]
    ) -> Iterator[Fetched | Oversized]:
        packed, first, ends = fetch.data.data, 0, [0]

        def piece(next_offset: int) -> Fetched:
            data = np.frombuffer(self._scratch[: ends[-1] + PADDING].tobytes(), np.uint8)
            part = table[:, first : first + len(ends) - 1].copy()
            part[0], part[1] = ends[:-1], ends[1:]
            return _split(fetch, data, part, next_offset)

        for index, (start, end, count) in enumerate(zip(*table[:3].tolist(), strict=True)):
            room = self._scratch[ends[-1] : ends[-1] + MAX_BATCH_BYTES]
            size = decompress(codecs[index], packed[start:end], room)
            if size is None or count > MAX_BATCH_RECORDS:
                span = fetch.offset_of(chosen[index]), fetch.offset_after(chosen[index])
                if len(ends) > 1:
                    yield piece(span[0])
                yield Oversized(fetch.partition, *span, f"the batch does not decompress within {_LIMITS}")
                first, ends = index + 1, [0]
                continue
            ends.append(ends[-1] + size)
            if ends[-1] >= PIECE_BYTES and index + 1 < len(codecs):
                yield piece(fetch.offset_after(chosen[index]))
                first, ends = index + 1, [0]
        yield piece(fetch.next_offset)


def _split(fetch: Fetch, data: Bytes, table: Column, next_offset: int) -> Fetched:
    """`table` (6, batches) is as `find_records` takes it."""
    # A count that the bytes cannot hold must not decide how much is allocated.
    impossible = table[2] * layout.SMALLEST_RECORD > table[1] - table[0]
    if impossible.any():
        raise fetch.unreadable(table[3, impossible.argmax()], "is malformed")
    count = table[2].sum()
    columns, spans = np.empty((5, count), np.int64), np.empty((2, count, 2), np.int64)
    sound = layout.find_records(data, table, columns, spans)
    if sound < table.shape[1]:
        raise fetch.unreadable(table[3, sound], "is malformed")
    first = columns[2].searchsorted(fetch.offset)
    starts, ends, offsets, timestamps, key_positions = columns[:, first:]
    batch = Batch(
        data=data,
        starts=starts,
        ends=ends,
        offsets=offsets,
        timestamps=timestamps,
        next_offset=next_offset,
        key_and_headers=lambda index: layout.key_and_headers(data, int(key_positions[index])),
        keys=spans[0, first:],
        schema_ids=spans[1, first:],
    )
    return Fetched(fetch.partition, batch)
