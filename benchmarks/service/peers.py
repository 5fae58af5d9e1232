"""The ready-made stacks, and a consumer that only fetches."""

import gc
import tempfile
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np
from confluent_kafka import Consumer
from threadpoolctl import threadpool_limits

from benchmarks.service.models import GramSketch, Incremental, Model, best_setup
from benchmarks.service.parsers import parser
from benchmarks.service.timing import PEERS_WARM_UP, Job, Run, Stopwatch
from benchmarks.service.wire import Link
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
    if name == "fetch":
        return _fetch_only(job)
    consume, kind = {
        "confluent": (_confluent, Incremental),
        "quix": (_quix, Incremental),
        "gram": (_confluent, GramSketch),
    }[name]
    block, threads = best_setup(kind, job.cell.features)
    model: Model = kind(job.cell.features)
    if job.cell.form == "metrics":
        block = min(block, 512)  # or the messages of one block would not fit in the processor's cache
    messages = block * (job.cell.features if job.cell.form == "metrics" else 1)  # that make one block
    parse, watch, read = parser(job.cell), Stopwatch(job, PEERS_WARM_UP), 0

    def fold(values: list[bytes]) -> bool:
        nonlocal read
        model.add(parse(values))
        read += len(values)
        return watch.note(read, time.process_time()) or read + messages > job.records

    # Left on, the cycle collector would cost these loops up to two thirds of their speed.
    gc.disable()
    with threadpool_limits(threads):
        consume(job, messages, fold)
    gc.collect(1)
    strongest = np.argsort(-np.abs(model.first_axis()))[:4]
    if strongest.max() >= job.cell.planted:
        raise RuntimeError(f"{name} missed the planted features of {job.cell.name}")
    return watch.result(f"blocks of {block}, {threads} BLAS thread(s)")


def _fetch_only(job: Job) -> Run:
    """The limit: the bytes arrive, and nothing looks at a record or even at a checksum."""
    watch, offsets = Stopwatch(job, warm_up=0), [0] * job.cell.partitions
    with closing(Link(job.bootstrap, job.topic)) as link:
        while not watch.note(sum(offsets), time.process_time()):
            offsets = link.fetch(offsets)
    return watch.result("one connection")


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
