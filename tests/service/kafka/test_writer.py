import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka.errors import OutOfOrderSequenceNumberError
from kafka.future import Future

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import pack
from eigenstream_service.records import Record


@pytest.fixture
def writer(cluster):
    with closing(cluster.writer()) as opened:
        yield opened


def test_every_field_arrives_and_the_nulls_that_the_library_refuses_arrive_empty(broker, writer):
    topic = broker.create_topic(2, {"retention.ms": -1})
    writer.send(topic, b"v", key=b"k", headers=[("a", b"1"), ("b", None)], timestamp=5, partition=1)
    writer.send(topic, None, key=b"k", timestamp=6, partition=1)
    writer.send(topic, None, timestamp=7, partition=1)
    writer.confirm(60)
    assert writer.pending_bytes == 0
    assert broker.read(topic, partition=1) == [
        Record(0, 5, b"v", b"k", (("a", b"1"), ("b", b""))),
        Record(1, 6, None, b"k"),
        Record(2, 7, b""),
    ]


def test_each_threads_records_arrive_once_and_in_order(broker, writer):
    topic = broker.create_topic()

    def write(key):
        for index in range(4000):
            writer.send(topic, b"%d" % index, key=key)
        writer.confirm(90)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, (b"a", b"b", b"c")))
    records = broker.read(topic)
    for key in (b"a", b"b", b"c"):
        assert [int(record.value) for record in records if record.key == key] == list(range(4000))


def test_the_topics_own_limit_decides_how_large_a_message_may_be(broker, writer):
    roomy, tight = (broker.create_topic(configs={"max.message.bytes": size}) for size in (32 << 20, 2000))
    writer.send(roomy, bytes(31 << 20))
    for _ in range(20):  # together too large, but not one by one
        writer.send(tight, bytes(500))
    writer.confirm(90)
    assert (broker.end_offsets(roomy), broker.end_offsets(tight)) == ({0: 1}, {0: 20})
    writer.send(tight, bytes(3000))
    for _ in range(2):
        with pytest.raises(UserError, match=rf"too large for topic {tight}.*max\.message\.bytes"):
            writer.confirm(60)


def test_a_write_that_the_producer_gives_up_on_is_sent_again_with_all_that_followed(broker, writer):
    topic, send = broker.create_topic(), writer._producer.send
    lost = Future().failure(OutOfOrderSequenceNumberError())
    writer._producer.send = lambda topic, value, *rest: lost if value == b"2" else send(topic, value, *rest)
    for value in (b"1", b"2", b"3"):
        writer.send(topic, value)
    writer.confirm(60)
    written = [record.value for record in broker.read(topic)]
    assert (written[0], written[-2:]) == (b"1", [b"2", b"3"])


def test_a_topic_deleted_under_it_is_named(broker, writer):
    topic = broker.create_topic()
    writer.send(topic, b"x")
    writer.confirm(60)
    broker.delete_topic(topic)
    writer.send(topic, b"y")
    with pytest.raises(UserError, match=f"topic {topic} does not exist"):
        writer.confirm(60)


def test_packed_batches_arrive_as_their_records(broker, writer):
    topic, values = broker.create_topic(configs={"retention.ms": -1}), [b"%d" % index for index in range(500)]
    for packed in pack(values, range(1, 501), most_bytes=1000):
        writer.send(topic, packed)
    writer.confirm(60)
    assert broker.read(topic) == [Record(index, index + 1, value) for index, value in enumerate(values)]


def test_a_refused_timestamp_costs_no_other_record_its_own_however_many_batches_are_under_way(broker, writer):
    strict, other = broker.create_topic(configs={"message.timestamp.before.max.ms": 3_600_000}), broker.create_topic()
    now = int(time.time() * 1000)
    for index in range(3000):
        writer.send(strict, b"%d" % index + b" " * 500, timestamp=now - (now - 1) * (index % 500 == 0), restamp=True)
        writer.send(other, b"%d" % index)
    writer.confirm(60)

    stamps = [(int(record.value), record.timestamp) for record in broker.read(strict)]
    assert sorted(index for index, _ in stamps) == list(range(3000))
    assert {index for index, stamp in stamps if stamp != now} == set(range(0, 3000, 500))
    assert [int(record.value) for record in broker.read(other)] == list(range(3000))


def test_only_records_that_may_be_restamped_and_are_too_old_lose_their_timestamp(broker, writer):
    strict, other = broker.create_topic(configs={"message.timestamp.before.max.ms": 3_600_000}), broker.create_topic()
    now = int(time.time() * 1000)
    for age in (60_000, 30 * 86_400_000, 7_200_000, 5):
        writer.send(strict, b"%d" % age, timestamp=now - age, restamp=True)
        writer.send(other, b"once")
    writer.confirm(60)

    stamps = {int(record.value): record.timestamp for record in broker.read(strict)}
    assert (stamps.pop(60_000), stamps.pop(5)) == (now - 60_000, now - 5)
    assert min(stamps.values()) >= now
    assert broker.end_offsets(strict) == broker.end_offsets(other) == {0: 4}
    writer.send(strict, b"as it is", timestamp=1)
    with pytest.raises(UserError, match=f"topic {strict} refuses a write"):
        writer.confirm(60)
