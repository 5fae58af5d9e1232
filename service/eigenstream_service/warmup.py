"""Compiling kernels before they are needed, by passing made-up records through the pipeline.

`python -m eigenstream_service.warmup` does so for every format and option, and leaves the machine code in the cache.
"""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.decode import SchemaRegistry
from eigenstream_service.decode.formats.avro import AvroSchema
from eigenstream_service.kafka.batches.sample import as_fetched
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings

_RECORDS = 6000  # enough for the stages that begin only once they have a baseline, or a full block
_WIDTH, _WIDE = 16, 160  # past 128 features, the products have a kernel of their own
_START = 1_800_000_000


def warm_up(settings: PipelineSettings, values: Sequence[bytes], registry: SchemaRegistry | None = None) -> None:
    """Compile what a service with these settings needs for such messages. Nothing else is left behind."""
    partition = Partition(settings, registry)
    for batch in as_fetched(values):
        batch.record(0)  # as for a dead letter
        partition.read(batch)
    restored = Partition(settings, registry, partition.progress, partition.sections())
    stream = MergedStream(settings, {0: partition.view(), 1: restored.view()})
    for analysis in ANALYSES:
        analysis(settings).all_messages(stream)


class _OneSchema(SchemaRegistry):
    def schema(self, frame: bytes) -> AvroSchema:
        return AvroSchema([json.dumps({"type": "record", "name": "Row", "fields": [{"name": "x", "type": "double"}]})])


def _streams() -> Iterator[tuple[dict[str, Any], list[bytes]]]:
    """Settings and messages that between them reach every kernel."""
    rows = np.random.default_rng(0).normal(size=(_RECORDS, _WIDTH))
    rows[-_RECORDS // 8 :, 0] += 20  # an episode of drift
    rows[::50, 2] = -999  # a marker for no reading
    records = [
        {
            "device": f"d{n % 3}",
            "mode": "ab"[n % 2],
            "sent": n,
            **{f"x{i}": x for i, x in enumerate(row) if not 2 < x < 3},
        }
        for n, row in enumerate(rows.tolist())
    ]
    objects = list(map(msgspec.json.encode, records))
    yield {}, objects
    yield {"half_life": "1h", "sketch_size": 4, "categorical": ["mode"], "target": "x1"}, objects
    yield {"by": ["device", "@key"], "target": "mode"}, objects
    yield {}, [msgspec.json.encode({"payload": text.decode()}) for text in objects[:100]]
    yield {"format": "msgpack"}, list(map(msgspec.msgpack.encode, records))
    yield {"format": "avro"}, [bytes(5) + row[:1].astype("<f8").tobytes() for row in rows]
    for name, dtype in (("f32", "<f4"), ("f64", "<f8")):
        yield {"format": name, "n_features": _WIDTH}, [row.astype(dtype).tobytes() for row in rows]
        yield {"format": name, "n_features": _WIDE}, [row.astype(dtype).tobytes() for row in rows.reshape(-1, _WIDE)]

    readings = [(f"x{n % 4}", _START + n // 4, value) for n, value in enumerate(rows[:, 0].tolist())]
    long = [{"device": "a", "sensor": name, "value": value, "time": time} for name, time, value in readings]
    yield {"metric_field": "sensor", "by": ["device"], "time_field": "time"}, list(map(msgspec.json.encode, long))
    yield {}, [_prometheus(*reading) for reading in readings]
    yield {"format": "otlp"}, [_otlp(*reading) for reading in readings[:400]]


def _prometheus(name: str, time: int, value: float) -> bytes:
    stamp = datetime.fromtimestamp(time, UTC).isoformat()
    return msgspec.json.encode({"name": name, "labels": {"instance": "a"}, "value": str(value), "timestamp": stamp})


def _otlp(name: str, time: int, value: float) -> bytes:
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

    export = MetricsData()
    metric = export.resource_metrics.add().scope_metrics.add().metrics.add(name=name)
    metric.gauge.data_points.add(time_unix_nano=time * 10**9, as_double=value)
    return export.SerializeToString()


def main() -> None:
    for options, values in _streams():
        warm_up(PipelineSettings.model_validate(options), values, _OneSchema([], "avro"))


if __name__ == "__main__":
    main()
