"""The seeded fault run. `pytest tests/service/runtime/test_faults.py -s --faults 100` is the long one."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.service import Service, eigenstream
from tests.support.sketches import assert_within_bound, reordered, wide_rows
from tests.support.streams import (
    QUICK_FLAGS,
    SHORT_SESSION,
    SINGLE_PRECISION,
    assert_same_numbers,
    keyed,
    planted,
    results,
)

PARTITIONS = 6
FROZEN_SECONDS = 4
# Small pieces and short segments, so that checkpoints are split and compaction runs throughout.
STATE = {
    "cleanup.policy": "compact",
    "segment.ms": 1000,
    "min.cleanable.dirty.ratio": 0.01,
    "delete.retention.ms": 1000,
    "max.message.bytes": 16_384,
}
# Rows repeat after a prime number, so that every partition gets each of them.
POOL = 4999
# In every period x5 is far off for a while. The first period is a backlog, so even a short run has an episode.
PERIOD, SHIFTED = 8400, range(6600, 7200)


class Stream:
    """Row after row, each of which goes to the partition of its number."""

    flags, rows_a_second = (), 400

    def __init__(self):
        self.pool = self.make_pool()

    def make_pool(self):
        return planted(POOL, 24, groups=3, size=5)[0]

    def row(self, index):
        row = self.pool[index * 7 % POOL].copy()
        row[5] += 8 * self.pool[:, 5].std() * (index % PERIOD in SHIFTED)
        return row

    def messages(self, index):
        return [json.dumps(self.record(index))]

    def record(self, index):
        return {f"x{j}": value for j, value in enumerate(self.row(index).tolist())}


class Sketched(Stream):
    flags, rows_a_second = ("--sketch-size", 8), 100

    def make_pool(self):
        return wide_rows(POOL)

    def messages(self, index):
        return reordered(self.row(index)[None], index % PARTITIONS)


class ByDevice(Stream):
    """Each device's records are spread over two partitions."""

    flags = ("--by", "device")

    def record(self, index):
        return super().record(index) | {"device": f"d{index % 12 // 2}"}


class Joined(Stream):
    flags, rows_a_second = ("--by", "device", "--metric-field", "sensor", "--value-field", "value"), 100

    def make_pool(self):
        return planted(POOL, 6, groups=1, size=3)[0]

    def messages(self, index):
        device = f"d{index % PARTITIONS}"
        return [json.dumps({"device": device, "sensor": k, "value": v}) for k, v in self.record(index).items()]


STREAMS = {"lossless": Stream, "sketch": Sketched, "by": ByDevice, "joined": Joined}


def feed(cluster, topic, stream, done):
    """Send until told to stop. Returns the number of rows, and the bad messages."""
    producer, bad = cluster.producer({"message.timeout.ms": 0}), set()
    start = int(time.time() - 86_400) * 1000
    for index in itertools.count():
        place = {"partition": index % PARTITIONS, "timestamp": start + 1000 * (index // PARTITIONS)}
        for value in stream.messages(index):
            producer.produce(topic, value, **place)
        if index % 97 == 0:
            bad.add(value := f"bad {index}".encode())
            producer.produce(topic, value, **place)
        producer.poll(0)
        if index >= PERIOD and index % 20 == 0 and done.wait(20 / stream.rows_a_second):
            break
    assert producer.flush(120) == 0
    return index + 1, bad


class Fleet:
    """One to three replicas, and the things that go wrong for them."""

    def __init__(self, cluster, topic, flags, rng, stack):
        self.cluster, self.topic, self.flags, self.rng, self.stack = cluster, topic, flags, rng, stack
        self.replicas = []

    def add(self):
        if len(self.replicas) == 3:
            self.stop()
        self.replicas.append(self.stack.enter_context(Service(self.cluster.bootstrap, self.topic, *self.flags)))
        self.replicas[-1].wait_for(lambda: "Started." in self.replicas[-1].output)

    def kill(self):
        self._take().kill()
        self._refill()

    def stop(self):
        replica = self._take()
        assert replica.stop() == 0, replica.output
        self._refill()

    def freeze(self):
        replica = self.rng.choice(self.replicas)
        replica.freeze()
        time.sleep(FROZEN_SECONDS)
        replica.thaw()

    def kill_broker(self):
        led = self.rng.choice([self.topic, f"{self.topic}.state", "__consumer_offsets"])
        node = max(1, self.cluster.leaders(led).get(0, 1))
        self.cluster.kill(node)
        time.sleep(self.rng.uniform(0, 2))
        self.cluster.start(node)

    def settle(self):
        """Mostly let the replicas get back to work; sometimes let the next fault hit a rebalance."""
        for replica in self.replicas:
            assert replica.process.poll() is None, replica.output
        if self.rng.random() < 0.7:
            for replica in self.replicas:
                replica.wait_until_ready()
        time.sleep(self.rng.uniform(0, 1))

    def _take(self):
        return self.replicas.pop(self.rng.randrange(len(self.replicas)))

    def _refill(self):
        if not self.replicas:
            self.add()


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", STREAMS)
def test_faults_change_no_number_and_no_episode(own_cluster, request, name):
    rng, stream = random.Random(f"{request.config.getoption('--fault-seed')} {name}"), STREAMS[name]()
    cluster = own_cluster(request.config.getoption("--fault-brokers"))
    topic = cluster.create_topic(PARTITIONS)
    cluster.create_topic(name=f"{topic}.state", configs=STATE)
    shaping = ["--block-size", 64, *stream.flags]
    deck = [Fleet.add, Fleet.kill, Fleet.freeze, Fleet.add, Fleet.stop, Fleet.kill_broker, Fleet.add, Fleet.kill]
    deck += [Fleet.freeze, Fleet.add, Fleet.kill, Fleet.stop]
    # Each stream cuts the deck elsewhere, so that short runs meet every kind of fault between them.
    count, cut = request.config.getoption("--faults"), 3 * list(STREAMS).index(name)
    faults = rng.sample(list(itertools.islice(itertools.cycle(deck), cut, cut + count)), count)
    done = threading.Event()

    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed, cluster, topic, stream, done)
        flags = [*QUICK_FLAGS, *SHORT_SESSION, "--checkpoint-bandwidth", "10MB/s", *shaping]
        fleet = Fleet(cluster, topic, flags, rng, stack)
        try:
            fleet.add()
            fleet.add()
            for fault in faults:
                fleet.settle()
                fault(fleet)
        finally:
            done.set()
        rows, bad = feeding.result()
        ends = {str(partition): end for partition, end in cluster.end_offsets(topic).items()}

        def covering(output):
            found = cluster.read(f"{topic}.{output}", last=1)
            return result if found and (result := json.loads(found[-1].value))["offsets"] == ends else None

        final = [fleet.replicas[0].wait_for(lambda n=output: covering(n)) for output in ("importance", "pca")]
        assert [replica.stop() for replica in fleet.replicas] == [0] * len(fleet.replicas)

    calm = ["--bootstrap-server", cluster.bootstrap, "--topic", topic, "--output-prefix", "calm", "--until-caught-up"]
    assert eigenstream("run", *calm, "--http-address", "127.0.0.1:0", *shaping).returncode == 0
    for ours, output in zip(final, ("importance", "pca"), strict=True):
        assert ours["records"] == rows
        assert_same_numbers(ours, results(cluster, f"calm.{output}")[-1])
    if name == "sketch":
        assert_within_bound(final[1], np.array([stream.row(index) for index in range(rows)]))
    assert {letter.value for letter in cluster.read(f"{topic}.dead-letter")} == bad

    episodes, expected = (settled(keyed(cluster, f"{prefix}.drift")) for prefix in (topic, "calm"))
    assert_same_numbers(episodes, expected, SINGLE_PRECISION)
    assert any(episode["features"][0] == "x5" for episode in episodes.values())
    series = keyed(cluster, f"{topic}.keys")
    assert len(series) == 6 * ("--by" in shaping)
    for key, result in keyed(cluster, "calm.keys").items():
        assert_same_numbers(series[key], result)

    # Only a publisher that was evicted without knowing it may get a stale result out.
    published = [result["offsets"] for result in results(cluster, f"{topic}.importance")]
    backwards = sum(any(b[key] < a[key] for key in a) for a, b in itertools.pairwise(published))
    kinds = Counter(fault.__name__ for fault in faults)
    assert backwards <= kinds["freeze"] + kinds["kill_broker"]
    counts = f"{rows} rows, {len(bad)} bad, {len(episodes)} episodes"
    print(f"{name} {dict(kinds)}: {counts}, {backwards} of {len(published)} results stale")


def settled(episodes):
    """An open episode is published only when it has news, so its worst score so far depends on when that was."""
    lasting = ("key", "outcome", "started", "offsets", "features")
    return {
        name: {field: each[field] for field in lasting} | {"features": sorted(each["features"])}
        if each["outcome"] == "open"
        else each
        for name, each in episodes.items()
    }
