"""What the service costs over a long run: memory, checkpoints, replicas and restores."""

import statistics
import time
from argparse import Namespace
from contextlib import ExitStack

from benchmarks.service.cells import plain
from benchmarks.service.ours import afresh, cpu_seconds, messages_read, peak_megabytes, run_ours, started
from benchmarks.service.timing import Job
from benchmarks.service.topics import Topic, topic_for
from tests.support.broker import Broker
from tests.support.service import Service

_PATIENCE = 600


def memory(broker: Broker, options: Namespace) -> None:
    """Peak memory at 128 features for a tenth, half and all of the records, and at ten times the features."""
    for features, counts in ((128, [0.1, 0.5, 1]), (1280, [0.01])):
        with topic_for(broker, plain(options.form, features)) as topic:
            for share in counts:
                topic.fill(options.records * share)
                with started(topic.cell, broker.bootstrap, topic.name, *afresh(topic.name)) as service:
                    _catch_up(topic, service)
                    # A checkpoint's copies belong to the peak, and a short run ends before the first.
                    service.wait_for(lambda: service.metric("eigenstream_checkpoint_bytes_total"))
                    print(f"{topic.cell.label}, {topic.records:,} records: {peak_megabytes(service):.0f} MB")


def checkpoints(broker: Broker, options: Namespace) -> None:
    """Throughput over a whole long topic, with checkpoints at their default interval and with none."""
    settings = {"default checkpoints": (), "no checkpoints": ("--checkpoint-interval", "1d")}
    with topic_for(broker, plain(options.form, 128)) as topic:
        topic.fill(options.records)
        job = Job(topic.cell, broker.bootstrap, topic.name, topic.records, _PATIENCE)
        runs = [[run_ours(job, *flags) for flags in settings.values()] for _ in range(options.runs)]
    rates = []
    for label, own in zip(settings, zip(*runs, strict=True), strict=True):
        rates.append(statistics.median(run.rate for run in own))
        print(f"{topic.cell.label}, {label}: {rates[-1]:,.0f} records a second")
    print(f"with over without: {rates[0] / rates[1]:.1%}")


def replicas(broker: Broker, options: Namespace) -> None:
    """CPU per record with one replica and with two, once the group has settled."""
    costs: dict[int, list[float]] = {1: [], 2: []}
    for _ in range(options.runs):
        for count, own in costs.items():
            own.append(_cpu_per_record(broker, count, options))
    one, two = (statistics.median(own) * 1e6 for own in costs.values())
    print(f"CPU per record: {one:.2f} us with one replica, {two:.2f} us with two ({two / one - 1:+.1%})")


def _cpu_per_record(broker: Broker, count: int, options: Namespace) -> float:
    with topic_for(broker, plain(options.form, 128)) as topic, ExitStack() as stack:
        group = [stack.enter_context(started(topic.cell, broker.bootstrap, topic.name)) for _ in range(count)]
        share = topic.cell.partitions / count
        group[0].wait_for(lambda: all(each.metric("eigenstream_partitions") == share for each in group))
        topic.fill(50_000)
        _catch_up(topic, *group)
        spent, read = sum(map(cpu_seconds, group)), topic.records
        topic.fill(read + options.records)
        _catch_up(topic, *group)
        return (sum(map(cpu_seconds, group)) - spent) / (topic.records - read)


def restore(broker: Broker, options: Namespace) -> None:
    """24 partitions of 768 features that all keep changing: state traffic, memory, and then a restart."""
    with topic_for(broker, plain("f32", 768, partitions=24)) as topic:
        topic.fill(100_000)
        with started(topic.cell, broker.bootstrap, topic.name) as service:
            service.wait_for(lambda: service.metric("eigenstream_checkpoint_bytes_total"), timeout=_PATIENCE)
            begun, writes = time.monotonic(), []
            while (elapsed := time.monotonic() - begun) < options.seconds:
                topic.fill(topic.records + 1)
                time.sleep(1)
                written = service.metric("eigenstream_checkpoint_bytes_total")
                if not writes or written > writes[-1][1]:
                    writes.append((elapsed, written))
            _catch_up(topic, service)
            print(f"peak memory while running: {peak_megabytes(service):.0f} MB")
            service.stop()
        # From one write to another, since the interval stretches to far more than a second.
        if len(writes) > 1:
            (first, before), (last, after) = writes[0], writes[-1]
            print(f"state topic: {(after - before) / (last - first) / 1e6:.2f} MB/s over {last - first:.0f} s")
        else:
            print(f"state topic: one write of {writes[0][1] / 1e6:.0f} MB; give more --seconds for a rate")
        begun = time.monotonic()
        with started(topic.cell, broker.bootstrap, topic.name) as service:
            service.wait_until_ready()
            ready = time.monotonic() - begun
            restoring = service.metric('eigenstream_stage_seconds_total{stage="restore"}')
            peak = peak_megabytes(service)
        print(f"restart: ready in {ready:.1f} s, {restoring:.1f} s of it restoring; peak memory {peak:.0f} MB")


def _catch_up(topic: Topic, *group: Service) -> None:
    group[0].wait_for(lambda: sum(map(messages_read, group)) >= topic.records, "the topic's end", _PATIENCE)
