import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import Producer

from eigenstream_service.errors import UserError
from tests.support.broker import unique_name
from tests.support.clients import Follower, connect
from tests.support.java_cluster import free_ports

HASTY = "bootstrap.timeout.ms=700"


def test_a_closed_port_is_named():
    [port] = free_ports(1)
    with pytest.raises(UserError, match=rf"cannot reach Kafka at 127.0.0.1:{port} \(.*ECONNREFUSED"):
        connect(f"127.0.0.1:{port}", HASTY)


def test_a_server_that_says_nothing_is_named():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UserError, match="Kafka at 127"):
        connect(f"127.0.0.1:{silent.getsockname()[1]}", HASTY)


def test_a_server_that_is_not_kafka_is_named():
    def answer(server):
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            connection.recv(1000)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, args=[server], daemon=True).start()
        with pytest.raises(UserError, match="not plain Kafka"):
            connect(f"127.0.0.1:{server.getsockname()[1]}")


def test_one_live_server_in_the_list_is_enough(broker):
    dead = ",".join(f"127.0.0.1:{port}" for port in free_ports(3))
    with connect(f"{dead}, PLAINTEXT://{broker.bootstrap}") as cluster:
        assert cluster.describe(unique_name()) is None


def test_a_missing_topic_is_named_and_not_created(broker, cluster):
    missing = unique_name()
    assert cluster.describe(missing) is None
    assert cluster.topic_config(missing) == {}
    with pytest.raises(UserError, match=f"topic {missing} does not exist"):
        cluster.offsets(missing, "latest")
    assert missing not in broker.topics()


def test_a_recreated_topic_has_another_id(broker, cluster):
    topic = broker.create_topic(3)
    before = cluster.require(topic)
    broker.delete_topic(topic)
    broker.create_topic(3, name=topic)
    after = cluster.require(topic)
    assert before.partitions == after.partitions == 3
    assert None is not before.id != after.id


def test_replicas_that_create_a_topic_at_once_all_get_it_with_its_settings(cluster):
    topic = unique_name()
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: cluster.ensure_topic(topic, 2, {"cleanup.policy": "compact"}), range(8)))
    assert [info.partitions for info in made] == [2]
    assert cluster.ensure_topic(topic, 5, {}).partitions == 2
    config = cluster.topic_config(topic)
    assert config["cleanup.policy"] == "compact"
    assert int(config["max.message.bytes"]) > 0  # a default


def test_a_setting_that_the_broker_refuses_is_quoted(cluster):
    with pytest.raises(UserError, match=r"cannot create topic .*cleanup\.policy"):
        cluster.ensure_topic(unique_name(), 1, {"cleanup.policy": "never"})


def test_offsets_by_time_fall_back_to_the_end(broker, cluster):
    topic = broker.create_topic(2, {"retention.ms": -1})
    for stamp in (1000, 2000, 3000):
        broker.send(topic, [b"x"], timestamp=stamp)
    broker.send(topic, [b"x"], partition=1, timestamp=1000)
    assert cluster.offsets(topic, "earliest") == {0: 0, 1: 0}
    assert cluster.offsets(topic, "latest") == {0: 3, 1: 1}
    assert cluster.offsets(topic, 1500) == {0: 1, 1: 1}


def test_offsets_can_be_set_only_while_the_group_is_idle(broker, cluster):
    topic, group = broker.create_topic(2), unique_name()
    assert not cluster.group_is_active(group)
    cluster.commit(group, topic, {0: 5, 1: 6})
    assert broker.committed(group, topic) == {0: 5, 1: 6}
    with Follower(cluster, topic, group) as follower:
        follower.until(lambda: follower.owned)
        with pytest.raises(UserError, match="running members"):
            cluster.commit(group, topic, {0: 0})


def test_the_demos_embedded_broker_serves_all_of_it():
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [embedded] = host.list_topics(timeout=60).brokers.values()
    with connect(f"{embedded.host}:{embedded.port}", "api_version=2.3") as cluster:
        assert cluster.ensure_topic("t", 1, {}).id is None
        assert cluster.topic_config("t") == {}
        cluster.require_topic_access("t", "Read", "Write")
        cluster.require_group_access("g")
        with closing(cluster.writer()) as writer, Follower(cluster, "t", "g") as follower:
            writer.send("t", b"x", partition=2)
            writer.confirm(60)
            assert [record.value for record in follower.read_to({2: 1})] == [b"x"]
