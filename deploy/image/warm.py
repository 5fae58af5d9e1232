"""Compile the service's kernels while the image is built, by passing each kind of record through them."""

import json
from collections.abc import Sequence

import numpy as np
from kafka.record import MemoryRecordsBuilder

from eigenstream.warmup import compile_kernels
from eigenstream_service.decode import SchemaRegistry
from eigenstream_service.decode.formats.avro import AvroSchema
from eigenstream_service.kafka import Fetched
from eigenstream_service.kafka.batches.fetch import Fetch
from eigenstream_service.kafka.batches.unpack import Unpacker
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import PADDING
from eigenstream_service.settings.pipeline import PipelineSettings


class OneSchema(SchemaRegistry):
    def schema(self, frame: bytes) -> AvroSchema:
        return AvroSchema([json.dumps({"type": "record", "name": "Row", "fields": [{"name": "x", "type": "double"}]})])


def fetch_of(values: Sequence[bytes]) -> Fetch:
    """One batch for each value, since many small batches have a checksum kernel of their own."""
    batches = []
    for value in values:
        builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=len(value))
        builder.append(timestamp=0, key=b"key", value=value)
        builder.close()
        batches.append(bytes(builder.buffer()))
    return Fetch("warm", 0, 0, np.frombuffer(b"".join(batches) + bytes(PADDING), np.uint8))


def read(values: Sequence[bytes], **settings: object) -> None:
    partition = Partition(PipelineSettings.model_validate(settings), OneSchema([]))
    for event in Unpacker().unpack(fetch_of(values)):
        if isinstance(event, Fetched):
            # As for a dead letter.
            event.batch.record(0)
            partition.read(event.batch)
    partition.view()


rows = np.random.default_rng(0).normal(size=(256, 16))
compile_kernels()
read([json.dumps({f"x{index}": value for index, value in enumerate(row)}).encode() for row in rows.tolist()])
read([row.astype("<f4").tobytes() for row in rows], format="f32", n_features=16)
read([row.astype("<f8").tobytes() for row in rows], format="f64", n_features=16)
read([bytes(5) + row[:1].astype("<f8").tobytes() for row in rows], format="avro")
