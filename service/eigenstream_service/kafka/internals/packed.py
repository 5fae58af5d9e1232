"""Hand the producer a whole Kafka batch at once. Its own `send` costs about 30 microseconds a record."""

import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from kafka import TopicPartition
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint

_HEADER_BYTES = DefaultRecordBatchBuilder.HEADER_STRUCT.size


class Packed(bytes):
    """The records of one batch in Kafka's wire format, without keys or headers. `Writer.send` takes it as a value."""

    records: int
    first_timestamp: int
    max_timestamp: int


@lru_cache(2**16)
def _varint(number: int) -> bytes:
    out = bytearray()
    encode_varint(number, out.append)
    return bytes(out)


def pack(values: Sequence[bytes], timestamps: Sequence[int] | None, most_bytes: int) -> Iterator[Packed]:
    """The values in order, in batches of at most `most_bytes` or of one record. Without timestamps, it is now."""
    stamps = timestamps or [int(time.time() * 1000)] * len(values)
    start = 0
    while start < len(values):
        parts: list[bytes] = []
        size, first, stop = _HEADER_BYTES, stamps[start], start
        while stop < len(values):
            value = values[stop]
            # Attributes, the timestamp's and the offset's deltas, a null key and the value's length; then no headers.
            head = b"\0%b%b\1%b" % (_varint(stamps[stop] - first), _varint(stop - start), _varint(len(value)))
            length = len(head) + len(value) + 1
            prefix = _varint(length)
            size += len(prefix) + length
            if size > most_bytes and parts:
                break
            parts += prefix, head, value, b"\0"
            stop += 1
        packed = Packed(b"".join(parts))
        packed.records, packed.first_timestamp, packed.max_timestamp = stop - start, first, max(stamps[start:stop])
        yield packed
        start = stop


def send_packed(producer: Any, topic: str, packed: Packed) -> Any:
    """Queue the batch for the topic's next partition, and return one future for all of its records."""
    producer._wait_on_metadata(topic, producer.config["max_block_ms"])
    partitions = sorted(producer._metadata.partitions_for_topic(topic))
    producer.packed_batches = getattr(producer, "packed_batches", -1) + 1
    place = TopicPartition(topic, partitions[producer.packed_batches % len(partitions)])

    # A batch size of 0 makes the batch full after its first record, which only serves to make the future.
    records = MemoryRecordsBuilder(2, producer.config["compression_attrs"], 0)
    batch = ProducerBatch(place, records)
    future = batch.try_append(packed.first_timestamp, None, b"", [])
    builder = records._builder
    builder._buffer[_HEADER_BYTES:] = packed
    builder._max_timestamp, builder._last_offset = packed.max_timestamp, packed.records - 1
    builder._num_records = records._next_offset = packed.records

    # If a batch that is too large were split, the future would tell of its first half only.
    producer._sender._can_split = lambda *_: False
    accumulator = producer._accumulator
    with accumulator._tp_lock(place):
        accumulator._batches[place].append(batch)
        accumulator._incomplete.add(batch)
    producer._sender.wakeup()
    return future
