"""Write records in order, and know when all of them are safe."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from kafka import KafkaProducer, errors

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.internals.client import ProducerClient, finishes
from eigenstream_service.kafka.link import Link
from eigenstream_service.kafka.topics import Topics

logger = logging.getLogger(__name__)

_ROUND_RECORDS = 5000
_RECORD_OVERHEAD = 200  # roughly what Python spends on keeping one
_STEP = 1.0  # seconds between looks at why a write is stuck
_FIXED = {
    "acks": -1,
    "enable_idempotence": True,
    # Retrying under the same sequence numbers is what keeps an outage from repeating records.
    "delivery_timeout_ms": 2**31 - 1,
    "max_block_ms": 1000 * _STEP,
    "max_request_size": 100 << 20,  # the topic's own limit decides
    "metrics_enabled": False,
}


class _Message(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes]]
    partition: int | None
    timestamp: int | None
    size: int


class Writer:
    """Safe to share between threads. A record stays queued until every in-sync replica has it.

    The library's producer blocks on metadata, and reports a failure only to whoever holds the record's future.
    So a thread hands it the queue one round at a time, and starts again from the first record that failed.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self.pending_bytes = 0
        self._queue: deque[_Message] = deque()
        self._acknowledged = 0
        self._changed = threading.Condition()
        self._closed = False
        self._failure: Exception | None = None
        self._producer = self._new_producer()
        self._thread = threading.Thread(target=self._run, name="kafka-writer", daemon=True)
        self._thread.start()

    def send(
        self,
        topic: str,
        value: bytes | None,
        key: bytes | None = None,
        headers: Iterable[tuple[str, bytes | None]] = (),
        timestamp: int | None = None,
        partition: int | None = None,
    ) -> None:
        """Queue a record, without waiting. The caller keeps `pending_bytes` within bounds.

        The library cannot send a null header value, or a null value without a key: those go out empty.
        """
        if self._failure:
            raise self._failure
        pairs = [(name, content or b"") for name, content in headers]
        size = _RECORD_OVERHEAD + len(value or b"") + len(key or b"") + sum(len(pair[1]) for pair in pairs)
        value = b"" if value is None and key is None else value
        timestamp = None if timestamp is None or timestamp < 0 else int(timestamp)
        with self._changed:
            self._queue.append(_Message(topic, value, key, pairs, partition, timestamp, size))
            self.pending_bytes += size
            if len(self._queue) == 1:
                self._changed.notify_all()

    def confirm(self, timeout: float) -> None:
        """Return once everything sent so far is acknowledged. After an `UnavailableError`, call it again."""
        with self._changed:
            goal = self._acknowledged + len(self._queue)
            if not self._changed.wait_for(lambda: self._acknowledged >= goal or self._failure, timeout):
                raise UnavailableError(f"Kafka has not acknowledged a write to topic {self._queue[0].topic}")
            if self._failure:
                raise self._failure

    def close(self) -> None:
        """Stop at once. What `confirm` has not covered may be lost."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(0.3)

    def _new_producer(self) -> KafkaProducer:
        def new_client(**options: Any) -> ProducerClient:
            self._client = ProducerClient(self._link.client, **options)
            return self._client

        options = {key: value for key, value in self._link.options.items() if key in KafkaProducer.DEFAULT_CONFIG}
        return KafkaProducer(**options | _FIXED, kafka_client=new_client)

    def _run(self) -> None:
        try:
            while messages := self._next_round():
                self._deliver(messages)
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()
        finally:
            self._client.abandon(self._producer)

    def _next_round(self) -> list[_Message]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            return [] if self._closed else list(islice(self._queue, _ROUND_RECORDS))

    def _deliver(self, messages: list[_Message]) -> None:
        futures = []
        try:
            for message in messages:
                futures.append(self._producer.send(*message[:-1]))
        except errors.KafkaTimeoutError:  # no metadata for the topic
            self._look_for_cause(message.topic)
        except errors.KafkaError as error:
            raise failures.refusal(error) or _explain(error, message) from None
        for index, future in enumerate(futures):
            # The producer's flush() would raise if it had to split a batch that the broker found too large.
            while not self._closed and not finishes(future, _STEP):
                self._look_for_cause(messages[index].topic)
            if not future.succeeded():
                self._settle(messages[:index])
                return self._recover(future.exception, messages[index]) if future.is_done else None
        return self._settle(messages[: len(futures)])

    def _settle(self, messages: list[_Message]) -> None:
        with self._changed:
            for _ in messages:
                self.pending_bytes -= self._queue.popleft().size
            self._acknowledged += len(messages)
            self._changed.notify_all()

    def _look_for_cause(self, topic: str) -> None:
        """The producer retries a refused login, a withdrawn ACL and a deleted topic in silence, for ever."""
        self._client.raise_if_refused()
        if self._client.heard_within(2 * _STEP) and not self._closed:
            with suppress(UnavailableError):
                Topics(self._link).require(topic)

    def _recover(self, error: Exception, message: _Message) -> None:
        """Start a new producer if this one has only lost its place in the broker's sequence numbers."""
        if not isinstance(error, _LOST_PLACE):
            raise _explain(error, message)
        logger.warning(
            "A write failed and will be sent again.", extra={"topic": message.topic, "cause": failures.describe(error)}
        )
        self._client.abandon(self._producer)
        time.sleep(0.2)
        self._producer = self._new_producer()


_LOST_PLACE = (
    errors.RetriableError,
    errors.OutOfOrderSequenceNumberError,
    errors.UnknownProducerIdError,
    errors.InvalidProducerEpochError,
    errors.UnknownError,
)


def _explain(error: Exception, message: _Message) -> UserError:
    if isinstance(error, (errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError)):
        return failures.denied("Write", "topic", message.topic)
    if isinstance(error, (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)):
        return UserError(
            f"a message of about {message.size:,} bytes is too large for topic {message.topic}: "
            "raise the topic's max.message.bytes, and its segment.bytes if that is smaller"
        )
    return UserError(f"topic {message.topic} refuses a write: {failures.describe(error)}")
