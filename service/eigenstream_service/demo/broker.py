"""A broker inside this process: librdkafka's mock cluster, which speaks Kafka's protocol on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

from eigenstream_service.errors import UserError

# The newest protocol on which kafka-python and the mock cluster agree.
CLIENT_OPTION = "api_version=2.3"


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Yield its HOST:PORT. It creates topics on first use, and keeps the last 5 MiB of each partition."""
    try:
        from confluent_kafka import Producer
    except ModuleNotFoundError:
        raise UserError(
            "the demo's embedded broker needs confluent-kafka: add it, as with `pip install confluent-kafka`"
        ) from None
    # The cluster lives as long as the client that owns it.
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = owner.list_topics(timeout=10).brokers.values()
    yield f"{broker.host}:{broker.port}"
