"""Values as they would come from a broker, for compiling the kernels that unpack them."""

from collections.abc import Iterator, Sequence

import numpy as np
from kafka.record.default_records import DefaultRecordBatchBuilder

from eigenstream_service.kafka.batches.checksum import MANY_BATCHES
from eigenstream_service.kafka.batches.fetch import Fetch
from eigenstream_service.kafka.batches.unpack import Unpacker
from eigenstream_service.kafka.events import Fetched
from eigenstream_service.records import PADDING, Batch


def as_fetched(values: Sequence[bytes]) -> Iterator[Batch]:
    """The first values come in a Kafka batch each, since many small batches have a checksum kernel of their own."""
    singles = [_batch(offset, [value]) for offset, value in enumerate(values[:MANY_BATCHES])]
    rest = [_batch(len(singles), values[MANY_BATCHES:])] if values[MANY_BATCHES:] else []
    for batches in filter(None, (singles, rest)):
        fetch = Fetch("sample", 0, 0, np.frombuffer(b"".join([*batches, bytes(PADDING)]), np.uint8))
        yield from (event.batch for event in Unpacker().unpack(fetch) if isinstance(event, Fetched))


def _batch(first_offset: int, values: Sequence[bytes]) -> bytes:
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for delta, value in enumerate(values):
        builder.append(delta, 1000 * (first_offset + delta), b"key", value, [])
    return first_offset.to_bytes(8) + bytes(builder.build()[8:])
