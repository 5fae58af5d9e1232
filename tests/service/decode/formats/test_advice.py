"""A topic in another format is told what it holds, and what to change."""

import gzip
import json
import pickle
import re
import struct

import cramjam
import msgspec
import numpy as np
import pytest
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from eigenstream_service.decode import advice
from eigenstream_service.settings.pipeline import InputSettings
from tests.service.decode.harness import read

ROW = {"load": 0.5, "heat": 21.25}
METRIC = b"\x0a\x03T50\x20\x0a\x69" + struct.pack("<d", 1.5)
SPARKPLUG = b"\x08\x80\xd8\xc1\xa2\x8c\x34\x12" + bytes([len(METRIC)]) + METRIC + b"\x18\x01"
SERVICE = {"attributes": [{"key": "service.name", "value": {"string_value": "shop"}}]}
SPANS = [{"resource": SERVICE, "scope_spans": [{"spans": [{"trace_id": b"\xff" * 16}]}]}]

STREAMS = [
    (b"cpu,host=a\\ b,cpu=0 idle=97.5,n=3i 1798000000000000000\n", 'Influx line protocol: .*data_format = "json"'),
    (b'log text="a b"', "Influx"),
    (b'node_load1{instance="a:9100"} 0.4 1798000000000', "Prometheus text"),
    (b"servers.a.load 0.4 1798000000\n", "Graphite"),
    (b"shop.latency:12.5|ms", "StatsD"),
    (b"PUTVAL a/load/load interval=10 1798000000:0.4", "collectd.*Format JSON"),
    (b"Struct{load=0.5}", "value.converter"),
    (b"<row><load>0.5</load></row>", "XML"),
    (str(ROW).encode(), "json.dumps"),
    (b'{"a": 1}\n{"a": 2}\n', "several JSON lines"),
    (b"0.5,21.25,3", "CSV"),
    (b"2026-01-01T10:00:00Z;pump 1;21.25\n", "CSV"),
    (SPARKPLUG, "Sparkplug.*JSON"),
    (TracesData(resource_spans=SPANS).SerializeToString(), "logs or traces"),
    (bytes(cramjam.snappy.compress_raw(b"\x0a\x0e\x0a\x0c\x0a\x08__name__\x12\x00")), "remote write"),
    (gzip.compress(json.dumps(ROW).encode()), "compression.type"),
    (pickle.dumps(ROW), "pickle"),
    (b"\xa1\x64load\xf9\x38\x00", "CBOR"),
    (b"\x10\0\0\0\x01a\0" + struct.pack("<d", 1.5) + b"\0", "BSON"),
    (msgspec.msgpack.encode(ROW), "--format msgpack"),
    (b"\x09" + struct.pack("<d", 1.5) + b"\x10\x04", "--format protobuf, --proto-descriptor"),
    (b"\0\0\0\0\x07\0\x10\x04", "--format avro or --format protobuf, with --schema-registry-url"),
]


def advised(message, **flags):
    stream = read([message], **flags)
    return advice(stream.rejections + stream.decoder.undecided(), InputSettings(**flags))


@pytest.mark.parametrize(("message", "expected"), STREAMS, ids=[expected[:12] for _, expected in STREAMS])
def test_the_format_is_named_with_its_remedy(message, expected):
    text = advised(message)
    assert re.search(expected, text), text
    assert "f32" not in text


def test_floats_are_not_taken_for_another_format():
    rows = np.random.default_rng(0).normal(size=(300, 8)).astype("<f4")
    assert sum("--format f32 --n-features 8" in advised(row.tobytes()) for row in rows) >= 298


def test_a_wrong_format_flag_is_told_the_right_one():
    export = MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [{"name": "load"}]}]}])
    assert "--format otlp" in advised(export.SerializeToString(), format="f32", n_features=64)
    assert "--format json" in advised(json.dumps(ROW).encode(), format="f32", n_features=64)
