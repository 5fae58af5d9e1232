"""Record batches as bytes, from kafka-python's own builder, with whatever header a test needs."""

import cramjam
import kafka.codec
import numpy as np
from crc32c import crc32c
from kafka import KafkaProducer
from kafka.record import default_records
from kafka.record.default_records import DefaultRecordBatchBuilder

from eigenstream_service.kafka.batches.fetch import Fetch
from eigenstream_service.kafka.batches.layout import CHECKSUMMED_FROM, HEADER, HEADER_BYTES
from eigenstream_service.records import PADDING

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def _lz4_frame(data):
    frame = cramjam.lz4.Compressor(level=1, block_linked=False)
    frame.compress(data)
    return bytes(frame.finish())


# kafka-python's own LZ4 comes from a package that has no wheel for the newest Python.
kafka.codec.has_lz4 = lambda: True
KafkaProducer._COMPRESSORS["lz4"] = (kafka.codec.has_lz4, CODECS["lz4"])
default_records.lz4_encode = _lz4_frame
default_records.lz4_decode = lambda data: bytes(cramjam.lz4.decompress(data))


def build(records, codec=0):
    """One batch of `Record`s."""
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, batch_size=1 << 30)
    for each in records:
        builder.append(each.offset - records[0].offset, each.timestamp, each.key, each.value, list(each.headers))
    return altered(bytes(builder.build()), base_offset=records[0].offset)


def altered(batch, body=None, **fields):
    """The batch with another body or other header fields, and the length and checksum to match."""
    body = batch[HEADER_BYTES:] if body is None else body
    header = np.frombuffer(batch, HEADER, 1).copy()
    for name, value in {"length": HEADER_BYTES - 12 + len(body), **fields}.items():
        header[name] = value
    header["crc"] = crc32c(header.tobytes()[CHECKSUMMED_FROM:] + body)
    return header.tobytes() + body


def fetch_of(*batches, offset=0, aborted=()):
    return Fetch("events", 0, offset, np.frombuffer(b"".join(batches) + bytes(PADDING), np.uint8), aborted)
