"""What a replica does when, and what it does about its own topics."""

import time

import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Writer
from eigenstream_service.runtime import checkpoints
from eigenstream_service.runtime.outputs import GRACE_SECONDS
from eigenstream_service.runtime.replica import Phase
from tests.support.replica import by_hand
from tests.support.streams import QUICK_GROUP, assert_same_numbers, catch_up, latest, results, sample, spread


def committed(broker, topic):
    return sum(broker.committed(f"eigenstream.{topic}", topic).values())


@pytest.fixture
def topic(broker):
    name = broker.create_topic(2)
    spread(broker, name, sample(100), 2)
    return name


def test_results_and_checkpoints_go_by_the_clock(broker, topic):
    with by_hand(broker, topic) as handle:
        assert handle.replica.phase is Phase.JOINING
        handle.read(100)
        assert handle.replica.phase is Phase.READING
        broker.send(topic, sample(5))
        handle.read(105)
        assert (latest(broker, f"{topic}.importance", 105), committed(broker, topic)) == (None, 0)

        handle.now = 4.9
        handle.until(lambda: latest(broker, f"{topic}.importance", 105))
        assert (latest(broker, f"{topic}.pca", 105), committed(broker, topic)) == (None, 0)
        handle.now = 10
        handle.until(lambda: latest(broker, f"{topic}.pca", 105) and committed(broker, topic) == 105)


@pytest.mark.parametrize("by_whom", ["an operator", "the service"])
def test_a_deleted_state_topic_is_filled_again_from_memory(broker, topic, by_whom):
    with by_hand(broker, topic) as handle:
        handle.until(lambda: committed(broker, topic) == 100, seconds_a_turn=5)
        broker.delete_topic(f"{topic}.state")
        handle.until(lambda: handle.replica.outage, seconds_a_turn=5)
        assert handle.replica.outage == f"topic {topic}.state has been deleted"
        if by_whom == "an operator":
            broker.create_topic(name=f"{topic}.state", configs={"cleanup.policy": "compact", "max.message.bytes": 5000})
        else:
            handle.now += GRACE_SECONDS
        handle.until(lambda: not handle.replica.outage)
        broker.send(topic, sample(10, seed=1), 1)
        handle.until(lambda: committed(broker, topic) == 110, seconds_a_turn=5)

    whole = catch_up(broker, topic, output_prefix=f"{topic}-whole")[1]
    for partition in (0, 1):
        broker.delete_records(topic, partition, 50)
    assert_same_numbers(catch_up(broker, topic)[1], whole)


def test_a_rebalance_while_the_state_topic_is_missing_loses_nothing(broker, topic):
    with by_hand(broker, topic, client_option=QUICK_GROUP) as handle:
        handle.until(lambda: committed(broker, topic) == 100, seconds_a_turn=5)
        for partition in (0, 1):
            broker.delete_records(topic, partition, 50)
        broker.delete_topic(f"{topic}.state")
        handle.until(lambda: handle.replica.outage, seconds_a_turn=5)
        broker.add_partitions(topic, 3)
        handle.until(lambda: handle.samples("partitions") == {(): 3})
    assert catch_up(broker, topic)[0]["records"] == 100


def test_topics_that_are_replaced_between_two_looks_are_noticed(broker, topic):
    with by_hand(broker, topic) as handle:
        handle.until(lambda: committed(broker, topic) == 100, seconds_a_turn=10)
        for name in ("state", "pca"):
            broker.delete_topic(f"{topic}.{name}")
            broker.create_topic(name=f"{topic}.{name}", configs={"cleanup.policy": "compact"})
        handle.until(lambda: latest(broker, f"{topic}.pca", 100), seconds_a_turn=10)
    for partition in (0, 1):
        broker.delete_records(topic, partition, 50)
    assert catch_up(broker, topic)[0]["records"] == 100


def test_a_state_topic_made_again_without_compaction_gets_the_state_before_the_service_stops(broker, topic):
    with by_hand(broker, topic) as handle:
        handle.until(lambda: committed(broker, topic) == 100, seconds_a_turn=5)
        broker.delete_topic(f"{topic}.state")
        broker.create_topic(name=f"{topic}.state")
        with pytest.raises(UserError, match=r"set cleanup\.policy=compact"):
            handle.until(lambda: False, seconds_a_turn=5)
    assert {record.key.split(b"/")[1] for record in broker.read(f"{topic}.state")} == {b"origin", b"0", b"1"}


def test_until_caught_up_waits_for_last_writes_that_are_each_slower_than_its_patience(broker, topic, monkeypatch):
    deliver = Writer._deliver
    monkeypatch.setattr(checkpoints, "CONFIRM_SECONDS", 0.01)
    monkeypatch.setattr(Writer, "_deliver", lambda *arguments: (time.sleep(0.1), deliver(*arguments)))

    catch_up(broker, topic)

    assert committed(broker, topic) == 100
    assert len(results(broker, f"{topic}.pca")) <= 2
    assert sum(record.key.startswith(b"eigenstream/1/") for record in broker.read(f"{topic}.state")) == 1
