import gc
import time
import tracemalloc
import weakref

import pytest
from kafka.errors import UnknownBrokerIdError

from eigenstream_service.kafka import Fetched
from eigenstream_service.kafka.internals.fetcher import READ_AHEAD_BYTES
from tests.support.clients import Follower, connect

MIB = 1 << 20


@pytest.fixture(scope="module")
def backlog(broker):
    """24 partitions of 2.5 MiB each."""
    topic = broker.create_topic(24)
    for partition in range(24):
        broker.send(topic, [bytes(MIB // 4)] * 10, partition)
    return topic


def watch_requests(follower, monkeypatch, fail_first=False):
    manager, fetches = follower.reader._client.manager, []
    send = manager.send

    def watched(request, node_id=None, **options):
        if request.name == "FetchRequest":
            fetches.append(request)
            if fail_first and len(fetches) == 1:
                raise UnknownBrokerIdError(node_id)
        return send(request, node_id, **options)

    monkeypatch.setattr(manager, "send", watched)
    return fetches


def test_fetching_runs_ahead_of_the_caller_by_a_bounded_amount_and_copies_nothing(cluster, backlog):
    with Follower(cluster, backlog) as follower:
        follower.reader.pause(True)
        tracemalloc.start()
        follower.until(lambda: tracemalloc.get_traced_memory()[0] > READ_AHEAD_BYTES)
        follower.step(0.5)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert held < READ_AHEAD_BYTES + cluster.config.options["fetch_max_bytes"] + 4 * MIB
        assert peak < held + MIB


def test_every_partition_is_served_before_any_is_finished(cluster, backlog):
    with Follower(cluster, backlog) as follower:
        follower.until(lambda: len(follower.records) == 24)
        assert len({event.partition for event in follower.seen(Fetched)[:32]}) == 24


def test_a_fetch_is_freed_with_its_last_batch_and_without_the_garbage_collector(cluster, backlog):
    gc.disable()
    try:
        with Follower(cluster, backlog) as follower:
            first = follower.until(lambda: follower.seen(Fetched))[0]
            frame = weakref.ref(first.batch.data.base)
            del first
            follower.read_to(dict.fromkeys(range(24), 10))
            follower.events.clear()
            assert frame() is None
    finally:
        gc.enable()


def test_a_fetch_that_could_not_be_sent_is_sent_again(broker, cluster, monkeypatch):
    topic = broker.create_topic()
    broker.send(topic, [b"x"])
    with Follower(cluster, topic) as follower:
        watch_requests(follower, monkeypatch, fail_first=True)
        assert len(follower.read_to({0: 1})) == 1


def test_an_error_that_comes_back_at_once_is_not_asked_for_in_a_spin(broker, monkeypatch):
    topic = broker.create_topic()
    with connect(broker.bootstrap, "metadata.max.age.ms=200000") as cluster, Follower(cluster, topic) as follower:
        follower.until(lambda: follower.owned)
        fetches = watch_requests(follower, monkeypatch)
        follower.until(lambda: fetches)
        # With stale metadata the reader keeps asking for the deleted partition.
        monkeypatch.setattr(follower.reader._client.cluster, "request_update", lambda: None)
        started = time.monotonic()
        broker.delete_topic(topic)
        follower.until(lambda: len(fetches) > 10)
        assert len(fetches) < 20 * (time.monotonic() - started)


def test_a_trickle_of_records_is_fetched_many_at_a_time(broker, cluster, monkeypatch):
    topic, producer = broker.create_topic(), broker.producer({"linger.ms": 0})
    with Follower(cluster, topic) as follower:
        follower.until(lambda: follower.owned)
        fetches, started = watch_requests(follower, monkeypatch), time.monotonic()
        for _ in range(200):
            broker.send(topic, [b"[1]"], producer=producer)
            follower.step(0)
        follower.read_to({0: 200})
        assert len(fetches) < 3 + 30 * (time.monotonic() - started)
