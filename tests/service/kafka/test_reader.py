import random
import time

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from eigenstream_service.kafka import Assigned, Fetched, OutOfRange
from eigenstream_service.records import Record
from tests.support.broker import unique_name
from tests.support.clients import Follower, connect
from tests.support.record_batches import CODECS
from tests.support.waiting import wait_for


def ordinary_read(broker, topic, offset=0):
    """What kafka-python's own consumer gives for partition 0."""
    partition, records = TopicPartition(topic, 0), []
    with KafkaConsumer(bootstrap_servers=broker.bootstrap, isolation_level="read_committed") as consumer:
        consumer.assign([partition])
        consumer.seek(partition, offset)
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            records += consumer.poll(100, 100_000).get(partition, [])
    return [Record(r.offset, r.timestamp, r.value, r.key, tuple(r.headers)) for r in records]


def raw_read(cluster, topic, offset=0):
    with Follower(cluster, topic, offset=offset) as follower:
        return follower.read_to(cluster.offsets(topic, "latest"))


def values(count, seed=0):
    rng = random.Random(seed)
    return [rng.choice((None, b"", b"%d " % index * rng.randrange(300))) for index in range(count)]


@pytest.mark.parametrize("codec", CODECS)
def test_records_of_two_producers_match_the_ordinary_consumers(broker, cluster, codec):
    topic = broker.create_topic()
    producer = broker.producer({"compression.type": codec, "batch.num.messages": 70})
    broker.send(topic, values(500), key=b"k", headers=[("a", b"1"), ("b", None)], producer=producer)
    compression = None if codec == "none" else codec
    with KafkaProducer(bootstrap_servers=broker.bootstrap, compression_type=compression, linger_ms=20) as other:
        for value in values(500, seed=1):
            other.send(topic, value, key=b"", timestamp_ms=1234)
    records = raw_read(cluster, topic)
    assert len(records) == 1000
    assert records == ordinary_read(broker, topic) == broker.read(topic)
    assert raw_read(cluster, topic, offset=33) == records[33:]


def test_batches_that_the_broker_compressed_and_stamped_match_the_ordinary_consumers(broker, cluster):
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        topic = broker.create_topic(configs={"compression.type": codec, "message.timestamp.type": "LogAppendTime"})
        broker.send(topic, values(2000), timestamp=5)
        assert raw_read(cluster, topic) == broker.read(topic)


def test_only_committed_transactions_are_delivered(broker, cluster):
    topic = broker.create_topic()
    first, second = (
        broker.producer({"transactional.id": unique_name(), "compression.type": c}) for c in ("none", "lz4")
    )
    for producer in (first, second):
        producer.init_transactions()
    for turn in range(4):
        first.begin_transaction()
        second.begin_transaction()
        for name, producer in (("first", first), ("second", second), ("first", first)):
            broker.send(topic, [f"{name} {turn} " * 20] * 3, producer=producer)
        broker.send(topic, [b"plain"])
        (first.commit_transaction if turn % 2 else first.abort_transaction)()
        (second.commit_transaction if turn < 2 else second.abort_transaction)()
    first.begin_transaction()
    broker.send(topic, [b"still open"], producer=first)
    wait_for(lambda: cluster.offsets(topic, "latest") == {0: 4 * 12}, "the markers")
    expected = ordinary_read(broker, topic)
    assert len(expected) == 2 * 6 + 2 * 3 + 4
    assert raw_read(cluster, topic) == expected
    assert raw_read(cluster, topic, offset=1) == ordinary_read(broker, topic, offset=1)
    # One batch to a fetch: each response must say for itself which transactions were aborted.
    with connect(broker.bootstrap, "max.partition.fetch.bytes=1") as trickling:
        assert raw_read(trickling, topic) == expected
    first.abort_transaction()


def test_gaps_left_by_compaction_match_the_ordinary_consumers(broker, cluster):
    eager = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0.01}
    topic, producer = broker.create_topic(configs=eager), broker.producer({"batch.num.messages": 25})
    for index in range(300):
        producer.produce(topic, b"%d" % index, b"kept %d" % index if index % 7 == 3 else b"replaced")
    producer.flush()

    def compacted():
        broker.send(topic, [b"roll"], key=unique_name())
        return len(broker.read(topic)) < 300

    wait_for(compacted, "compaction", interval=0.2)
    records = [record for record in raw_read(cluster, topic) if record.offset < 300]
    assert [record.offset for record in records] == [*range(3, 300, 7), 299]
    assert records == ordinary_read(broker, topic)[: len(records)]
    assert raw_read(cluster, topic, offset=4)[0].offset == 10


def test_a_record_larger_than_a_fetch_arrives_whole(broker, cluster):
    topic = broker.create_topic(configs={"max.message.bytes": 40 << 20})
    sent = [b"small", random.Random(0).randbytes(30 << 20), b"small"]
    broker.send(topic, sent)
    assert [record.value for record in raw_read(cluster, topic)] == sent


def test_nothing_is_delivered_before_start_or_during_a_pause(broker, cluster):
    topic = broker.create_topic()
    broker.send(topic, [b"a", b"b", b"c"])
    with Follower(cluster, topic) as follower:
        reader = follower.reader
        assert reader.poll(60) == [Assigned({0})]
        assert reader.poll(0.2) == []
        reader.pause(True)
        reader.start(0, 1)
        follower.until(lambda: reader.lag() == {0: 2})
        assert not follower.records
        reader.pause(False)
        assert [record.value for record in follower.read_to({0: 3})] == [b"b", b"c"]
        assert reader.lag() == {0: 0}


def test_starting_again_drops_what_was_fetched_ahead(broker, cluster):
    topic = broker.create_topic()
    broker.send(topic, values(10))
    with Follower(cluster, topic) as follower:
        follower.reader.pause(True)
        follower.until(lambda: follower.reader.lag() == {0: 10})
        follower.reader.start(0, 8)
        follower.reader.pause(False)
        assert [record.offset for record in follower.read_to({0: 10})] == [8, 9]


def test_a_new_record_does_not_wait_for_the_poll_or_the_fetch_to_time_out(broker):
    topic = broker.create_topic(2)
    slow = ("fetch.max.wait.ms=200000", "request.timeout.ms=250000")
    with connect(broker.bootstrap, *slow) as cluster, Follower(cluster, topic) as follower:
        follower.until(lambda: follower.owned)
        follower.step()
        for count in range(1, 4):
            broker.send(topic, [b"x"], partition=1)
            follower.read_to({1: count})
        assert len(follower.seen(Fetched)) == 3


@pytest.mark.parametrize("offset", [2, 99], ids=["retention passed it", "past the end"])
def test_an_offset_outside_the_log_is_reported_and_never_jumped(broker, cluster, offset):
    topic = broker.create_topic()
    broker.send(topic, values(10))
    broker.delete_records(topic, 0, before=6)
    with Follower(cluster, topic, offset=offset) as follower:
        follower.until(lambda: follower.seen(OutOfRange))
        follower.step(0.3)
        assert follower.events[1:] == [OutOfRange(0, offset, 6, 10)]
        follower.reader.start(0, 6)
        assert [record.offset for record in follower.read_to({0: 10})] == [6, 7, 8, 9]


def test_added_partitions_are_assigned_without_a_group(broker):
    topic = broker.create_topic()
    with connect(broker.bootstrap, "metadata.max.age.ms=200") as cluster, Follower(cluster, topic) as follower:
        follower.until(lambda: follower.owned == {0})
        broker.add_partitions(topic, 3)
        follower.until(lambda: follower.owned == {0, 1, 2})
        assert follower.revoked == [{0}]


def test_a_stop_ends_a_long_poll(broker, cluster):
    with Follower(cluster, broker.create_topic()) as follower:
        follower.until(lambda: follower.owned)
        follower.stopping.set()
        started = time.monotonic()
        assert follower.reader.poll(200) == []
        assert time.monotonic() - started < 100
