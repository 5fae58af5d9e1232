"""Each test here takes a broker of its own away, so each covers all the clients at once."""

import os
import threading
from contextlib import closing

import pytest

from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import OutOfRange
from tests.support.broker import unique_name
from tests.support.clients import Follower, connect
from tests.support.waiting import wait_for


def test_through_a_broker_restart_nothing_is_lost_repeated_or_silently_cut(own_cluster):
    broker, before = own_cluster(), threading.enumerate()
    topic, damaged = broker.create_topic(), broker.create_topic()
    broker.send(damaged, [b"kept"])
    segment = next(broker.partition_folder(damaged).glob("*.log"))
    kept_bytes = segment.stat().st_size
    broker.send(damaged, [b"lost", b"lost"])
    with (
        connect(broker.bootstrap) as cluster,
        closing(cluster.writer()) as writer,
        closing(cluster.tail(topic)) as tail,
        Follower(cluster, topic, unique_name()) as member,
        Follower(cluster, topic, unique_name()) as leaver,
        Follower(cluster, damaged) as witness,
    ):
        writer.send(topic, b"before")
        member.until(lambda: member.records and leaver.records and witness.positions.get(0) == 3, leaver, witness)
        broker.kill()

        member.until(lambda: not member.reader.healthy)
        writer.send(topic, b"during")
        with pytest.raises(UnavailableError, match=topic):
            writer.confirm(0.5)
        assert writer.pending_bytes > 0
        with pytest.raises(UnavailableError):
            list(tail.catch_up())
        leaver.reader.commit({0: 1})
        leaver.reader.close()
        quitter = cluster.writer()
        quitter.send(topic, b"never")
        quitter.close()

        # The witness looks away while the log is cut back and then grows past where it had read to.
        may_look = threading.Event()
        witness.reader._client.manager.call_soon(may_look.wait)
        try:
            os.truncate(segment, kept_bytes)
            broker.start()
            broker.send(damaged, [b"new"] * 5)
        finally:
            may_look.set()

        writer.send(topic, b"after")
        writer.confirm(90)
        expected = [b"before", b"during", b"after"]
        assert [record.value for record in member.read_to({0: 3})] == expected
        assert [record.value for record in tail.catch_up()] == expected
        member.until(lambda: member.reader.healthy)
        assert witness.until(lambda: witness.seen(OutOfRange)) == [OutOfRange(0, 3, 0, 1)]
        assert len(witness.records[0]) == 3
    wait_for(lambda: not any("eigenstream" in each.name for each in threading.enumerate() if each not in before))


def test_when_a_leader_is_killed_its_partitions_carry_on_elsewhere(own_cluster):
    brokers = own_cluster(3)
    topic = brokers.create_topic(3)
    with (
        connect(brokers.bootstrap) as cluster,
        closing(cluster.writer()) as writer,
        Follower(cluster, topic, unique_name()) as member,
    ):
        member.until(lambda: member.owned)
        for index in range(3000):
            writer.send(topic, b"%d" % index, partition=index % 3)
            if index == 1000:
                writer.confirm(90)
            if index == 1500:
                brokers.kill(brokers.leaders(topic)[0])
        writer.confirm(120)
        records = member.read_to(dict.fromkeys(range(3), 1000))
        assert [int(record.value) for record in records] == [i for p in range(3) for i in range(p, 3000, 3)]
        assert cluster.offsets(topic, "latest") == dict.fromkeys(range(3), 1000)
