"""How soon the service answers: latency, idle cost and start-up."""

import json
import statistics
import time
from argparse import Namespace
from contextlib import closing

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.service.cells import plain
from benchmarks.service.ours import afresh, cpu_seconds, messages_read, started
from benchmarks.service.records import pool
from benchmarks.service.topics import topic_for
from tests.support.broker import Broker, unique_name
from tests.support.service import eigenstream

_CELL = plain("objects", 128)
_RATE = 1000


def latency(broker: Broker, options: Namespace) -> None:
    """From sending a record, at 1,000 a second, to receiving a result that covers it."""
    values, total, parts = pool(_CELL), int(options.seconds * _RATE), _CELL.partitions
    with topic_for(broker, _CELL) as topic, started(_CELL, broker.bootstrap, topic.name) as service:
        topic.fill(1)
        service.wait_for(lambda: service.metric("eigenstream_result_records") == topic.records)
        first = broker.end_offsets(topic.name)
        producer = broker.producer()
        consumer = Consumer(broker.client_config({"group.id": unique_name(), "enable.auto.commit": False}))
        consumer.assign([TopicPartition(f"{topic.name}.importance", 0, OFFSET_BEGINNING)])
        consumer.poll(30)
        sent, seen = np.zeros(total), np.full(total, np.inf)
        begun, count, spent = time.perf_counter(), 0, cpu_seconds(service)
        with closing(consumer):
            while np.isinf(seen[-parts:]).any():
                if time.perf_counter() > begun + options.seconds + 60:
                    raise TimeoutError("no result covered the last records")
                while count < min(total, (time.perf_counter() - begun) * _RATE):
                    sent[count] = time.perf_counter()
                    producer.produce(topic.name, values[count % len(values)], partition=count % parts)
                    count += 1
                if message := consumer.poll(0.001):
                    now = time.perf_counter()
                    for partition, offset in json.loads(message.value())["offsets"].items():
                        covered = seen[int(partition) :: parts][: offset - first[int(partition)]]
                        np.minimum(covered, now, out=covered)
        share = (cpu_seconds(service) - spent) / (time.perf_counter() - begun)
    median, p99, worst = np.percentile(seen - sent, [50, 99, 100]) * 1000
    print(f"{total:,} records: median {median:.0f} ms, p99 {p99:.0f} ms, most {worst:.0f} ms; {share:.1%} of a core")


def idle(broker: Broker, options: Namespace) -> None:
    """CPU on a topic that has gone quiet."""
    with topic_for(broker, _CELL) as topic, started(_CELL, broker.bootstrap, topic.name) as service:
        topic.fill(1)
        service.wait_for(lambda: service.metric("eigenstream_result_records") == topic.records)
        before = cpu_seconds(service)
        time.sleep(options.seconds)
        share = (cpu_seconds(service) - before) / options.seconds
    print(f"idle for {options.seconds:.0f} s: {share:.2%} of a core")


def startup(broker: Broker, options: Namespace) -> None:
    """`--help`, and a restart with compiled code cached: until ready, and until it counts a new record."""
    helps, readies, readings = [], [], []
    with topic_for(broker, _CELL) as topic:
        flags = afresh(topic.name)
        for _ in range(options.runs + 1):
            topic.fill(topic.records + 1)
            begun = time.perf_counter()
            eigenstream("--help", check=True)
            helps.append(time.perf_counter() - begun)
            begun = time.perf_counter()
            with started(_CELL, broker.bootstrap, topic.name, *flags) as service:
                service.wait_until_ready()
                readies.append(time.perf_counter() - begun)
                service.wait_for(lambda: messages_read(service))
                readings.append(time.perf_counter() - begun)
                service.stop()
    for label, seconds in (("--help", helps), ("ready", readies), ("first record counted", readings)):
        print(f"{label}: {statistics.median(seconds[1:]):.2f} s")
