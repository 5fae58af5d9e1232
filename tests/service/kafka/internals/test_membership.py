from contextlib import closing

import pytest
from confluent_kafka import Consumer
from kafka.errors import RebalanceInProgressError

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Assigned, Lost
from tests.support.broker import unique_name
from tests.support.clients import Follower, connect
from tests.support.waiting import wait_for

# Sessions outlast the tests' patience, so that nothing here passes merely because one timed out.
BRISK = ("session.timeout.ms=200000", "heartbeat.interval.ms=100", "metadata.max.age.ms=200")


@pytest.fixture(scope="module")
def cluster(broker):
    with connect(broker.bootstrap, *BRISK) as connected:
        yield connected


@pytest.fixture
def group():
    return unique_name("g")


def test_members_share_the_partitions_and_take_over_from_one_that_leaves(broker, cluster, group):
    topic = broker.create_topic(4)
    with Follower(cluster, topic, group) as first:
        assert not first.reader.healthy
        first.until(lambda: first.owned == {0, 1, 2, 3})
        assert first.reader.healthy
        assert cluster.group_is_active(group)
        with Follower(cluster, topic, group) as second:
            first.until(lambda: second.owned and first.owned | second.owned > first.owned, second)
            assert first.revoked[0] == {0, 1, 2, 3}
            assert len(first.owned) == len(second.owned) == 2
        first.until(lambda: first.owned == {0, 1, 2, 3})
    wait_for(lambda: not cluster.group_is_active(group), "the group to empty")


def test_a_join_that_ends_between_two_polls_is_kept(broker, cluster, group):
    with Follower(cluster, broker.create_topic(), group) as follower:
        events = wait_for(lambda: follower.reader.poll(0), "the assignment", interval=0.3)
        assert events == [Assigned({0})]
        assert follower.reader._membership._coordinator.group_metadata().generation_id == 1


def test_a_rejoin_for_added_partitions_that_is_interrupted_still_ends(broker, cluster, group, monkeypatch):
    topic = broker.create_topic()
    with Follower(cluster, topic, group) as follower:
        follower.until(lambda: follower.owned)
        coordinator = follower.reader._membership._coordinator
        assign = coordinator._perform_assignment

        def interrupted(*arguments):
            monkeypatch.undo()
            assign(*arguments)
            raise RebalanceInProgressError()

        monkeypatch.setattr(coordinator, "_perform_assignment", interrupted)
        broker.add_partitions(topic, 2)
        follower.until(lambda: follower.owned == {0, 1})
        assert coordinator.stable()


def test_revoking_may_write_and_read_and_comes_before_the_next_owner(broker, cluster, group):
    topic, state = broker.create_topic(2), broker.create_topic()
    with closing(cluster.writer()) as writer, closing(cluster.tail(state)) as tail:

        def save(partitions):
            writer.send(state, b"%d saved" % len(partitions))
            writer.confirm(60)
            saved.extend(record.value for record in tail.catch_up())
            first.reader.commit({0: 7})
            second.step(0.3)
            assert second.owned is None

        saved = []
        with Follower(cluster, topic, group, on_revoke=save) as first:
            first.until(lambda: first.owned)
            with Follower(cluster, topic, group) as second:
                second.until(lambda: second.owned, first)
    assert saved == [b"2 saved"]
    assert broker.committed(group, topic) == {0: 7}


def test_nothing_fetched_before_a_revoke_is_delivered_after_it(broker, cluster, group):
    topic = broker.create_topic()
    broker.send(topic, [b"early"])
    with Follower(cluster, topic, group) as follower:
        follower.reader.pause(True)
        follower.until(lambda: follower.reader.lag() == {0: 1})
        broker.add_partitions(topic, 2)
        assert wait_for(lambda: follower.reader.poll(0.1)) == [Assigned({0, 1})]
        follower.reader.pause(False)
        assert follower.reader.poll(0.3) == []


def test_an_error_while_revoking_comes_out_of_poll(broker, cluster, group):
    topic = broker.create_topic()
    with Follower(cluster, topic, group, on_revoke=lambda _: 1 / 0) as follower:
        follower.until(lambda: follower.owned)
        broker.add_partitions(topic, 2)
        with pytest.raises(ZeroDivisionError):
            follower.until(lambda: False)


def test_an_evicted_member_loses_its_partitions_unsaved_and_joins_again(broker, group):
    topic = broker.create_topic(2)
    with (
        connect(broker.bootstrap, *BRISK, "max.poll.interval.ms=1500") as cluster,
        Follower(cluster, topic, group) as follower,
    ):
        follower.until(lambda: follower.owned)
        wait_for(lambda: follower.reader._membership.evicted, "the eviction")
        follower.until(lambda: len(follower.events) >= 3)
        assert follower.events[:3] == [Assigned({0, 1}), Lost({0, 1}), Assigned({0, 1})]
        assert follower.revoked == []


def test_closing_in_the_middle_of_a_rebalance_leaves_the_group(broker, cluster, group):
    topic = broker.create_topic(2)
    with Follower(cluster, topic, group) as stalled:
        stalled.until(lambda: stalled.owned)
        with Follower(cluster, topic, group) as joining:
            joining.until(lambda: len(cluster._describe_group(group).members) == 2)
            assert not joining.reader.healthy
        wait_for(lambda: len(cluster._describe_group(group).members) == 1, "the joining member to leave")


def test_a_commit_just_before_closing_is_kept(broker, cluster, group):
    topic = broker.create_topic(2)
    with Follower(cluster, topic, group) as follower:
        follower.until(lambda: follower.owned)
        follower.reader.commit({0: 3, 1: 4})
    wait_for(lambda: broker.committed(group, topic) == {0: 3, 1: 4}, "the commit")


def test_a_group_of_other_consumers_is_named(broker, cluster, group):
    topic = broker.create_topic()
    strategy = {"group.id": group, "partition.assignment.strategy": "cooperative-sticky"}
    with closing(Consumer(broker.client_config(strategy))) as other:
        other.subscribe([topic])
        wait_for(lambda: other.poll(0.05) or other.assignment())
        with Follower(cluster, topic, group) as follower, pytest.raises(UserError, match="another --group"):
            follower.until(lambda: False)


def test_a_session_that_the_broker_does_not_allow_is_named(broker, group):
    with (
        connect(broker.bootstrap, "session.timeout.ms=100") as cluster,
        Follower(cluster, broker.create_topic(), group) as follower,
        pytest.raises(UserError, match=r"session\.timeout\.ms"),
    ):
        follower.until(lambda: False)
