"""Fills a topic faster than any client can, by sending the same encoded batches again and again."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import cycle

import numpy as np
from crc32c import crc32c
from kafka.record.default_records import DefaultRecordBatchBuilder

from benchmarks.service.cells import Cell
from benchmarks.service.records import BLANK, TRACING_HEADERS, filling, pool
from benchmarks.service.wire import Link
from tests.support.broker import Broker, unique_name
from tests.support.record_batches import CODECS

_BATCH_BYTES = 1_000_000  # librdkafka's default
_IN_FLIGHT = 16
_CHECKSUM = slice(17, 21)  # of a batch, over all that follows it


class Topic:
    """A topic on a one-node cluster, and how many records it holds."""

    def __init__(self, broker: Broker, cell: Cell) -> None:
        self.broker, self.cell, self.records = broker, cell, 0
        self.name = broker.create_topic(cell.partitions, {"file.delete.delay.ms": 0}, unique_name("bench"))
        values = pool(cell)
        self.record_bytes = sum(map(len, values)) / len(values)
        self._sources = [_endless(values[number :: cell.partitions], cell, number) for number in range(cell.partitions)]

    def fill(self, records: float) -> None:
        """Append until the topic holds at least this many, evenly over its partitions."""
        with closing(Link(self.broker.bootstrap, self.name)) as link:
            unanswered = 0
            while self.records < records or unanswered:
                if self.records < records and unanswered < _IN_FLIGHT:
                    batches, counts = zip(*map(next, self._sources), strict=True)
                    link.produce(batches)
                    self.records, unanswered = self.records + sum(counts), unanswered + 1
                else:
                    link.answer()
                    unanswered -= 1
        # Otherwise the system would write the topic out while the first contender is timed.
        os.sync()
        if (held := sum(self.broker.end_offsets(self.name).values())) != self.records:
            raise RuntimeError(f"the broker took {held:,} of {self.records:,} records")


@contextmanager
def topic_for(broker: Broker, cell: Cell) -> Iterator[Topic]:
    """An empty topic. It is deleted afterwards, with every topic whose name starts with its name."""
    topic = Topic(broker, cell)
    try:
        yield topic
    finally:
        made = [name for name in broker.topics() if name.startswith(topic.name)]
        for deleted in broker.admin.delete_topics(made).values():
            deleted.result()


def _endless(values: list[bytes], cell: Cell, partition: int) -> Iterator[tuple[bytes, int]]:
    """One partition's batches, each with its number of records."""
    batches = list(_batches(values, cell))
    if not cell.series:
        yield from cycle(batches)
    offset, letters = 0, values[0].count(BLANK.encode())
    for batch, count, blanks in cycle([(batch, count, _blanks(batch, letters)) for batch, count in batches]):
        data = np.frombuffer(batch, np.uint8).copy()
        data[blanks] = filling(cell, partition, offset + np.arange(count))
        data.data[_CHECKSUM] = crc32c(data[_CHECKSUM.stop :]).to_bytes(4)
        yield data.tobytes(), count
        offset += count


def _blanks(batch: bytes, letters: int) -> np.ndarray:
    """(records, letters): where the blanks are."""
    pieces = batch.split(BLANK.encode() * letters)[:-1]
    return (np.cumsum([len(piece) + letters for piece in pieces]) - letters)[:, None] + np.arange(letters)


def _batches(values: list[bytes], cell: Cell) -> Iterator[tuple[bytes, int]]:
    now, start = int(time.time() * 1000), 0
    headers = TRACING_HEADERS if cell.form == "avro-traced" else []
    while start < len(values):
        builder = DefaultRecordBatchBuilder(2, CODECS[cell.codec], False, -1, -1, -1, _BATCH_BYTES)
        count = 0
        for value in values[start : start + cell.batch_records]:
            if builder.append(count, now, None, value, headers) is None:
                break
            count += 1
        yield bytes(builder.build()), count
        start += count
