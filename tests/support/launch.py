"""One plain broker, by whichever means this machine has.

EIGENSTREAM_TEST_BOOTSTRAP=HOST:PORT   use a broker that is already running
EIGENSTREAM_TEST_BROKER=java           do not look for Docker
"""

import os
from contextlib import closing, contextmanager

from tests.support.broker import Broker
from tests.support.java_cluster import QUICK_JVM, JavaCluster, NoKafkaError


@contextmanager
def start_broker(jvm=QUICK_JVM):
    """Yield a `Broker`, or raise `NoKafkaError`."""
    if bootstrap := os.environ.get("EIGENSTREAM_TEST_BOOTSTRAP"):
        with closing(Broker(bootstrap)) as broker:
            yield broker
    elif os.environ.get("EIGENSTREAM_TEST_BROKER") != "java" and _docker_answers():
        with _container() as container, closing(Broker(container.get_bootstrap_server())) as broker:
            yield broker
    else:
        try:
            cluster = JavaCluster(jvm=jvm)
        except NoKafkaError as error:
            raise NoKafkaError(f"no Docker engine answers, and without one {error}") from None
        with cluster:
            yield cluster


def _docker_answers():
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


def _container():
    from testcontainers.community.kafka import KafkaContainer

    return (
        KafkaContainer("confluentinc/cp-kafka:7.6.0")
        .with_kraft()
        .with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS", "1")
        .with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        .with_env("KAFKA_LOG_CLEANER_BACKOFF_MS", "500")
    )
