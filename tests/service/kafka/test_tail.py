from contextlib import closing

import pytest

from eigenstream_service.errors import UserError
from tests.support.broker import unique_name
from tests.support.waiting import wait_for


def values(records):
    return [record.value for record in records]


def test_each_catch_up_gives_what_is_new(broker, cluster):
    topic = broker.create_topic()
    with closing(cluster.tail(topic)) as tail:
        assert values(tail.catch_up()) == []
        for batch in ([b"a", None], [b"b"]):
            broker.send(topic, batch, key=b"k")
            assert values(tail.catch_up()) == batch


def test_a_catch_up_that_was_left_half_way_loses_nothing(broker, cluster):
    topic = broker.create_topic()
    broker.send(topic, [b"a", b"b", b"c"])
    with closing(cluster.tail(topic)) as tail:
        assert next(tail.catch_up()).value == b"a"
        assert values(tail.catch_up()) == [b"b", b"c"]


def test_catching_up_ends_although_the_last_offset_is_a_marker(broker, cluster):
    topic, producer = broker.create_topic(), broker.producer({"transactional.id": unique_name()})
    producer.init_transactions()
    producer.begin_transaction()
    broker.send(topic, [b"a"], producer=producer)
    producer.commit_transaction()
    wait_for(lambda: cluster.offsets(topic, "latest") == {0: 2})
    with closing(cluster.tail(topic)) as tail:
        assert values(tail.catch_up()) == [b"a"]


def test_polls_that_never_wait_deliver_the_last_records_of_each_partition(broker, cluster):
    topic, seen = broker.create_topic(2), []
    broker.send(topic, [b"a", b"b", b"c"], partition=0)
    broker.send(topic, [b"d"], partition=1)
    with closing(cluster.tail(topic, last=2)) as tail:
        wait_for(lambda: seen.extend(tail.poll(0)) or len(seen) >= 3)
    assert sorted(values(seen)) == [b"b", b"c", b"d"]


def test_records_deleted_under_it_are_passed_over(broker, cluster):
    topic = broker.create_topic()
    broker.send(topic, [b"a", b"b"])
    with closing(cluster.tail(topic)) as tail:
        broker.delete_records(topic, 0, before=1)
        assert values(tail.catch_up()) == [b"b"]


def test_a_missing_topic_is_named(cluster):
    with pytest.raises(UserError, match="does not exist"):
        cluster.tail(unique_name())
