"""The ready-made stacks. Each is told the layout of its cell in advance, as its author would know it."""

import gc
import io
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain
from operator import itemgetter
from typing import Any

import fastavro
import numpy as np
import orjson
from confluent_kafka import Consumer
from threadpoolctl import threadpool_limits

from benchmarks.service.cells import Cell
from benchmarks.service.models import GramSketch, Incremental, Model, Rows, best_setup
from benchmarks.service.records import avro_schema
from benchmarks.service.timing import Job, Run, Stopwatch
from tests.support.broker import unique_name

# By default librdkafka sleeps for a second whenever its queue is full, which starves a quick consumer.
_FOR_THROUGHPUT = {
    "fetch.queue.backoff.ms": 5,
    "queued.min.messages": 200_000,
    "queued.max.messages.kbytes": 32_768,
    "max.partition.fetch.bytes": 4 * 2**20,
    "fetch.wait.max.ms": 100,
}


def run_peer(name: str, job: Job) -> Run:
    consume, kind = {
        "confluent": (_confluent, Incremental),
        "quix": (_quix, Incremental),
        "gram": (_confluent, GramSketch),
    }[name]
    block, threads = best_setup(kind, job.cell.features)
    model: Model = kind(job.cell.features)
    parse, watch, read = _parser(job.cell), Stopwatch(job), 0

    def fold(values: list[bytes]) -> bool:
        nonlocal read
        model.add(parse(values))
        read += len(values)
        return watch.note(read) or read + block > job.records

    # Left on, the cycle collector would cost these loops up to two thirds of their speed.
    gc.disable()
    with threadpool_limits(threads):
        consume(job, block, fold)
    gc.collect(1)
    strongest = np.argsort(-np.abs(model.first_axis()))[:4]
    if strongest.max() >= job.cell.planted:
        raise RuntimeError(f"{name} missed the planted features of {job.cell.name}")
    return watch.result(f"blocks of {block}, {threads} BLAS thread(s)")


def _confluent(job: Job, block: int, fold: Callable[[list[bytes]], bool]) -> None:
    group = {"bootstrap.servers": job.bootstrap, "group.id": unique_name(), "auto.offset.reset": "earliest"}
    consumer = Consumer(group | _FOR_THROUGHPUT | job.security)
    consumer.subscribe([job.topic])
    while not fold([message.value() for message in consumer.consume(block, 60)]):
        pass
    consumer.close()


def _quix(job: Job, block: int, fold: Callable[[list[bytes]], bool]) -> None:
    from quixstreams import Application
    from quixstreams.kafka.configuration import ConnectionConfig

    waiting: list[bytes] = []

    def take(value: bytes) -> None:
        waiting.append(value)
        if len(waiting) == block:
            if fold(waiting):
                app.stop()
            waiting.clear()

    with tempfile.TemporaryDirectory() as state:
        app = Application(
            ConnectionConfig.from_librdkafka_dict({"bootstrap.servers": job.bootstrap} | job.security),
            consumer_group=unique_name(),
            auto_offset_reset="earliest",
            consumer_extra_config=_FOR_THROUGHPUT,
            state_dir=state,
            loglevel=None,
        )
        app.dataframe(app.topic(job.topic, value_deserializer="bytes")).update(take)
        app.run()


def _parser(cell: Cell) -> Callable[[list[bytes]], Rows]:
    """From message values to an (n, features) array."""
    names, pick = cell.names, itemgetter(*cell.names)
    schema = fastavro.parse_schema(avro_schema(cell))

    def rows(values: list[bytes]) -> Iterable[Iterable[Any]]:
        match cell.form:
            case "arrays":
                return map(orjson.loads, values)
            case "avro":
                return (pick(fastavro.schemaless_reader(io.BytesIO(v[5:]), schema)) for v in values)
            case "nested":
                return (orjson.loads(value)["item"]["embedding"] for value in values)
            case "absent":
                return (map(orjson.loads(value).get, names) for value in values)
            case "bad":
                return map(pick, filter(None, map(_loads_or_none, values)))
            case "orders":
                return map(pick, map(orjson.loads, values))
            case "mixed":
                return (list(orjson.loads(value).values())[3:] for value in values)
        return (orjson.loads(value).values() for value in values)

    def parse(values: list[bytes]) -> Rows:
        if cell.form == "f32":
            return np.frombuffer(bytearray().join(values), "<f4").reshape(-1, cell.features)
        block = np.fromiter(chain.from_iterable(rows(values)), np.float64).reshape(-1, cell.features)
        if cell.form in ("nulls", "absent"):
            return np.where(np.isnan(block), np.nanmean(block, axis=0), block)
        return block

    return parse


def _loads_or_none(value: bytes) -> Any:
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        return None
