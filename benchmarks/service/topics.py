"""Fills a topic faster than any client can, by sending the same encoded batches again and again."""

import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle

import numpy as np
from kafka.record.default_records import DefaultRecordBatchBuilder

from benchmarks.service.cells import Cell
from benchmarks.service.records import pool
from tests.support.broker import Broker, unique_name
from tests.support.record_batches import CODECS

# librdkafka's defaults for a producer that has plenty to send.
_BATCH_BYTES, _BATCH_RECORDS = 1_000_000, 10_000
_PRODUCE, _VERSION = 0, 7
_IN_FLIGHT = 16


class Topic:
    """A topic on a one-node cluster, and how many records it holds."""

    def __init__(self, broker: Broker, cell: Cell) -> None:
        self.broker, self.cell, self.records = broker, cell, 0
        self.name = broker.create_topic(cell.partitions, {"file.delete.delay.ms": 0}, unique_name("bench"))
        values = pool(cell)
        self.record_bytes = sum(map(len, values)) / len(values)
        self._batches = cycle(list(_batches(values, cell)))

    def fill(self, records: float) -> None:
        """Append until the topic holds at least this many, evenly over its partitions."""
        host, port = self.broker.bootstrap.rsplit(":", 1)
        with socket.create_connection((host, int(port))) as link, link.makefile("rb") as answers:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            unanswered = 0
            while self.records < records or unanswered:
                if self.records < records and unanswered < _IN_FLIGHT:
                    link.sendall(self._request())
                    unanswered += 1
                else:
                    answers.read(int.from_bytes(answers.read(4)))
                    unanswered -= 1
        if (held := sum(self.broker.end_offsets(self.name).values())) != self.records:
            raise RuntimeError(f"the broker took {held:,} of {self.records:,} records")

    def _request(self) -> bytes:
        """A Produce request with acks=1 and one batch for each partition."""
        name = self.name.encode()
        # Key, version, correlation id, no client id, no transaction, acks, timeout, topics, name length.
        parts = [struct.pack(">hhihhhiih", _PRODUCE, _VERSION, 0, -1, -1, 1, 60_000, 1, len(name)), name]
        parts.append(struct.pack(">i", self.cell.partitions))
        for partition in range(self.cell.partitions):
            batch, count = next(self._batches)
            parts += [struct.pack(">ii", partition, len(batch)), batch]
            self.records += count
        return b"".join([struct.pack(">i", sum(map(len, parts))), *parts])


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


def _batches(values: list[bytes], cell: Cell) -> Iterator[tuple[bytes, int]]:
    random, now, start = np.random.default_rng(11), int(time.time() * 1000), 0
    while start < len(values):
        most = random.integers(*cell.batch_records, endpoint=True) if cell.batch_records else _BATCH_RECORDS
        builder = DefaultRecordBatchBuilder(2, CODECS[cell.codec], False, -1, -1, -1, _BATCH_BYTES)
        count = 0
        for value in values[start : start + most]:
            if builder.append(count, now, None, value, []) is None:
                break
            count += 1
        yield bytes(builder.build()), count
        start += count
