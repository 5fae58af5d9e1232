"""Write records in order, and know when all of them are safe."""

import logging
import threading
import time
from bisect import bisect
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any

from kafka import KafkaProducer, errors

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.connection import Connection
from eigenstream_service.kafka.internals.client import ProducerClient, finishes
from eigenstream_service.kafka.internals.packed import Packed, send_packed
from eigenstream_service.kafka.topics import Topics

logger = logging.getLogger(__name__)

# The producer copies what it is handed, so it gets no more than this at once.
_ROUND_RECORDS, _ROUND_BYTES = 5000, 16 << 20
_RECORD_OVERHEAD = 200  # roughly what Python spends on keeping one
_STEP = 1.0  # seconds between looks at why a write is stuck
_FIXED = {
    "acks": -1,
    "enable_idempotence": True,
    # Retrying under the same sequence numbers is what keeps an outage from repeating records.
    "delivery_timeout_ms": 2**31 - 1,
    "max_block_ms": 1000 * _STEP,
    "metrics_enabled": False,
}
# After these, the producer has only lost its place in the broker's sequence numbers, and a new one will do.
_LOST_PLACE = (
    errors.RetriableError,
    errors.OutOfOrderSequenceNumberError,
    errors.UnknownProducerIdError,
    errors.InvalidProducerEpochError,
    errors.UnknownError,
)
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
# A timestamp out of range gives the first for one record of a batch, and the second for several.
_INVALID = (errors.InvalidTimestampError, errors.InvalidRecordError)


@dataclass(slots=True)
class _Message:
    topic: str
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes]]
    partition: int | None
    timestamp: int | None
    restamp: bool
    size: int
    written: bool = False


class Writer:
    """Safe to share between threads. A record stays queued until every in-sync replica has it.

    The library's producer blocks on metadata, and reports a failure only to whoever holds the record's future.
    So a thread hands it the queue one round at a time, and starts again from the first record that failed.

    Args:
        persistent: For the service's own topics. A write to one that has been deleted waits for it to come back, and
            once a message has been found too large, all are compressed. Otherwise both are errors.
    """

    def __init__(self, connection: Connection, persistent: bool = False) -> None:
        self._connection, self._persistent = connection, persistent
        self.pending_bytes = 0
        self._queue: deque[_Message] = deque()
        self._acknowledged = 0
        self._changed = threading.Condition()
        self._closed = False
        self._failure: Exception | None = None
        self._codec = connection.options["compression_type"]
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
        restamp: bool = False,
    ) -> None:
        """Queue a record, or a `Packed` batch, without waiting. The caller keeps `pending_bytes` within bounds.

        The library cannot send a null header value, or a null value without a key: those go out empty.
        With `restamp`, a record whose timestamp the topic refuses gets the time of sending instead.
        """
        self.raise_if_failed()
        pairs = [(name, content or b"") for name, content in headers]
        size = _RECORD_OVERHEAD + len(value or b"") + len(key or b"") + sum(len(pair[1]) for pair in pairs)
        value = b"" if value is None and key is None else value
        timestamp = None if timestamp is None or timestamp < 0 else int(timestamp)
        with self._changed:
            self._queue.append(_Message(topic, value, key, pairs, partition, timestamp, restamp, size))
            self.pending_bytes += size
            if len(self._queue) == 1:
                self._changed.notify_all()

    def confirm(self, timeout: float) -> None:
        """Return once everything sent so far is acknowledged.

        Raises:
            UnavailableError: Nothing was acknowledged for `timeout` seconds. Call it again.
        """
        with self._changed:
            goal = self._acknowledged + len(self._queue)
            while self._acknowledged < goal and not self._failure:
                if not self._changed.wait(timeout):
                    raise UnavailableError(f"Kafka has not acknowledged a write to topic {self._queue[0].topic}")
        self.raise_if_failed()

    def raise_if_failed(self) -> None:
        """Raise the error that has stopped the writer, if one has."""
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
            self._client = ProducerClient(self._connection.client, **options)
            return self._client

        options = {key: value for key, value in self._connection.options.items() if key in KafkaProducer.DEFAULT_CONFIG}
        options["compression_type"] = self._codec
        producer = KafkaProducer(**options | _FIXED, kafka_client=new_client)
        self._client.outlive(producer, _INVALID + _TOO_LARGE)
        return producer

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
            messages = (
                [] if self._closed else [each for each in islice(self._queue, _ROUND_RECORDS) if not each.written]
            )
        return messages[: 1 + bisect(list(accumulate(each.size for each in messages)), _ROUND_BYTES)]

    def _deliver(self, messages: list[_Message]) -> None:
        futures = []
        try:
            for message in messages:
                futures.append(self._hand_over(message))
        except errors.KafkaTimeoutError:  # no metadata for the topic
            self._look_for_cause(message.topic)
        except errors.KafkaError as error:
            raise failures.refusal(error) or self._explain(error, message) from None
        failed: list[tuple[_Message, Exception]] = []
        for message, future in zip(messages, futures, strict=False):
            if not future.is_done:
                self._drop_written()
            # The producer's flush() would raise if it had to split a batch that the broker found too large.
            while not self._closed and not finishes(future, _STEP):
                self._look_for_cause(message.topic)
            message.written = future.succeeded()
            if future.failed():
                failed.append((message, future.exception))
                # After a lost place, all that follows is sent again, in order. A refusal does not touch the rest.
                if isinstance(failed[0][1], _LOST_PLACE):
                    break
        self._drop_written()
        if failed:
            self._recover(failed)

    def _hand_over(self, message: _Message) -> Any:
        if isinstance(message.value, Packed):
            return send_packed(self._producer, message.topic, message.value)
        return self._producer.send(
            message.topic, message.value, message.key, message.headers, message.partition, message.timestamp
        )

    def _drop_written(self) -> None:
        with self._changed:
            while self._queue and self._queue[0].written:
                self.pending_bytes -= self._queue.popleft().size
                self._acknowledged += 1
                self._changed.notify_all()

    def _look_for_cause(self, topic: str) -> None:
        """The producer retries a refused login, a withdrawn ACL and a deleted topic in silence, for ever."""
        self._client.raise_if_refused()
        if self._client.heard_within(2 * _STEP) and not self._closed:
            with suppress(UnavailableError):
                (Topics(self._connection).describe if self._persistent else Topics(self._connection).require)(topic)

    def _recover(self, failed: list[tuple[_Message, Exception]]) -> None:
        """Start a new producer, if sending again can mend what failed."""
        message, error = failed[0]
        if isinstance(error, _LOST_PLACE):
            cause = failures.describe(error)
            logger.warning("A write failed and will be sent again.", extra={"topic": message.topic, "cause": cause})
            time.sleep(0.2)
        elif isinstance(error, _TOO_LARGE) and self._persistent and not self._codec:
            # A topic's limit applies after compression, which halves a result. Every consumer can read gzip.
            logger.warning("A message is too large, so all are compressed from now on.", extra={"topic": message.topic})
            self._codec = "gzip"
        else:
            self._restamp(failed)
        self._client.abandon(self._producer)
        self._producer = self._new_producer()

    def _restamp(self, failed: list[tuple[_Message, Exception]]) -> None:
        """Take the timestamp off each refused record that allows it. If none does, the refusal stands."""
        # The broker names the records at fault. The rest of their batch fails with a bare KafkaError.
        at_fault = [each for each in failed if isinstance(each[1], _INVALID)]
        stamped = [message for message, _ in at_fault if message.restamp and message.timestamp is not None]
        if not stamped:
            message, error = (at_fault or failed)[0]
            raise self._explain(error, message)
        for message in stamped:
            message.timestamp = None

    def _explain(self, error: Exception, message: _Message) -> UserError:
        if isinstance(error, (errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError)):
            return failures.denied("Write", "topic", message.topic)
        if isinstance(error, _TOO_LARGE):
            limit = "the topic's max.message.bytes, and its segment.bytes if that is smaller"
            if message.size > self._connection.options["max_request_size"]:
                limit = "the client setting max.request.size"
            return UserError(
                f"a message of about {message.size:,} bytes is too large for topic {message.topic}: raise {limit}"
            )
        return UserError(f"topic {message.topic} refuses a write: {failures.describe(error)}")
