import socket
import ssl
from contextlib import closing

import pytest
from kafka.errors import KafkaConnectionError

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.internals.client import Client, ProducerClient
from tests.support.broker import unique_name
from tests.support.clients import Follower, connect
from tests.support.java_cluster import free_ports
from tests.support.waiting import wait_for


@pytest.fixture
def server():
    """A socket that accepts connections and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(60)
        yield listening


@pytest.fixture
def client_of(server):
    clients = []

    def start(kind=Client, **options):
        clients.append(kind(bootstrap_servers=f"127.0.0.1:{server.getsockname()[1]}", **options))
        clients[-1].loop.start()
        return clients[-1]

    yield start
    for client in clients:
        client.shut_down()


def attempt(client):
    """Connect once, outside the library's bootstrap loop."""
    return client.manager.run(lambda: [client.manager.get_connection("bootstrap-0", None, True, False).init_future])[0]


def test_reading_or_writing_a_missing_topic_does_not_create_it(broker, cluster):
    missing = unique_name()
    with Follower(cluster, missing, unique_name()) as follower, closing(cluster.writer()) as writer:
        writer.send(missing, b"x")
        with pytest.raises(UserError, match=f"topic {missing} does not exist"):
            writer.confirm(60)
        follower.step()
    assert missing not in broker.topics()


def test_a_tls_handshake_that_is_never_answered_is_given_up(client_of):
    tls = {"security_protocol": "SSL", "ssl_context": ssl.create_default_context()}
    connecting = attempt(client_of(socket_connection_setup_timeout_ms=200, **tls))
    wait_for(lambda: connecting.is_done, "the handshake to time out")
    assert isinstance(connecting.exception, KafkaConnectionError)


def test_a_connection_dropped_during_its_set_up_is_followed_by_a_pause(server, client_of):
    client = client_of(reconnect_backoff_ms=200_000, reconnect_backoff_max_ms=200_000)
    attempt(client)
    server.accept()[0].close()
    wait_for(lambda: client.connection_delay("bootstrap-0") > 0, "a backoff")
    assert isinstance(client.manager.failure, KafkaConnectionError)


def test_the_producer_is_told_to_wait_in_milliseconds(client_of):
    client = client_of(ProducerClient, reconnect_backoff_ms=200_000)
    assert client.connection_delay("bootstrap-0") >= 10
    client.manager.update_backoff("bootstrap-0")
    assert client.connection_delay("bootstrap-0") >= 100


def test_when_every_known_broker_has_moved_the_bootstrap_server_is_asked_again(broker):
    topic = broker.create_topic()
    with connect(broker.bootstrap) as cluster:
        manager = cluster._connection.client.manager

        def move():
            for known in manager.cluster.brokers():
                [known.port] = free_ports(1)
                manager.close(known.node_id)

        manager.run(move)
        assert cluster.describe(topic).partitions == 1
