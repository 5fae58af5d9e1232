"""The seeded fault run. `pytest tests/service/runtime/test_faults.py --faults 100` is the long one."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.service import Service
from tests.support.streams import (
    QUICK_FLAGS,
    SHORT_SESSION,
    assert_same_numbers,
    catch_up,
    latest,
    objects,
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


def feed(cluster, topic, done):
    """Send until told to stop. Returns the number of good records, and the bad ones."""
    producer = cluster.producer({"message.timeout.ms": 0})
    pool = objects(planted(5000, 24, groups=3, size=5)[0])
    good, bad = 0, set()
    for index in itertools.count():
        if index % 97 == 0:
            bad.add(value := f"bad {index}".encode())
        else:
            value, good = pool[index * 7 % len(pool)], good + 1
        producer.produce(topic, value, partition=index % PARTITIONS)
        producer.poll(0)
        if index % 20 == 0 and done.wait(0.05):
            break
    assert producer.flush(120) == 0
    return good, bad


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
@pytest.mark.parametrize("sketch_size", [None, 8], ids=["lossless", "shrinking"])
def test_faults_change_no_number(own_cluster, request, sketch_size):
    rng = random.Random(f"{request.config.getoption('--fault-seed')} {sketch_size}")
    cluster = own_cluster(request.config.getoption("--fault-brokers"))
    topic = cluster.create_topic(PARTITIONS)
    cluster.create_topic(name=f"{topic}.state", configs=STATE)
    flags = [*QUICK_FLAGS, *SHORT_SESSION, "--block-size", 64, *(["--sketch-size", 8] if sketch_size else [])]
    deck = [Fleet.add, Fleet.kill, Fleet.freeze, Fleet.add, Fleet.stop, Fleet.kill_broker, Fleet.add, Fleet.kill]
    deck += [Fleet.freeze, Fleet.add, Fleet.kill, Fleet.stop]
    count = request.config.getoption("--faults")
    faults = rng.sample(list(itertools.islice(itertools.cycle(deck), count)), count)
    done = threading.Event()

    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed, cluster, topic, done)
        fleet = Fleet(cluster, topic, flags, rng, stack)
        try:
            fleet.add()
            fleet.add()
            for fault in faults:
                fleet.settle()
                fault(fleet)
        finally:
            done.set()
        good, bad = feeding.result()
        ends = {str(partition): end for partition, end in cluster.end_offsets(topic).items()}

        def covering(name):
            result = latest(cluster, f"{topic}.{name}", good)
            return result if result and result["offsets"] == ends else None

        final = [fleet.replicas[0].wait_for(lambda n=name: covering(n)) for name in ("importance", "pca")]
        assert [replica.stop() for replica in fleet.replicas] == [0] * len(fleet.replicas)

    calm = catch_up(cluster, topic, output_prefix=f"{topic}-calm", block_size=64, sketch_size=sketch_size)
    for ours, expected in zip(final, calm, strict=True):
        assert_same_numbers(ours, expected)
    assert {letter.value for letter in cluster.read(f"{topic}.dead-letter")} == bad

    # Only a publisher that was evicted without knowing it may get a stale result out.
    published = [result["offsets"] for result in results(cluster, f"{topic}.importance")]
    backwards = sum(any(b[key] < a[key] for key in a) for a, b in itertools.pairwise(published))
    kinds = Counter(fault.__name__ for fault in faults)
    assert backwards <= kinds["freeze"] + kinds["kill_broker"]
    print(f"{dict(kinds)}: {good} records, {len(bad)} bad, {backwards} of {len(published)} results stale")
