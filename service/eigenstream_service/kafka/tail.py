"""Follow one of the service's own small topics, record by record."""

import threading
import time
from collections import deque
from collections.abc import Iterator

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka.connection import PATIENCE, Connection
from eigenstream_service.kafka.events import Assigned, Fetched, OutOfRange
from eigenstream_service.kafka.reader import Reader
from eigenstream_service.kafka.topics import Topics
from eigenstream_service.records import Oversized, Record


class Tail:
    """Every partition, with no group, from its start or its `last` offsets. For one thread.

    A topic that does not exist is a `UserError`.
    """

    def __init__(self, connection: Connection, topic: str, last: int | None = None) -> None:
        self._topics, self._topic = Topics(connection), topic
        self._positions = self._topics.offsets(topic, "earliest")
        if last is not None:
            for partition, end in self._topics.offsets(topic, "latest").items():
                self._positions[partition] = max(self._positions.get(partition, 0), end - last)
        self._records: deque[Record] = deque()
        self._reader = Reader(connection, topic, None, threading.Event(), on_revoke=lambda _: None)

    def poll(self, timeout: float) -> list[Record]:
        """The records that have arrived, after waiting up to `timeout` seconds for the first."""
        deadline = time.monotonic() + timeout
        while not self._records and self._receive(deadline - time.monotonic()):
            pass
        records, self._records = list(self._records), deque()
        return records

    def catch_up(self) -> Iterator[Record]:
        """At least every record that was committed before the call, unless an earlier call gave it.

        After an `UnavailableError`, the next call carries on from the same place.
        """
        ends = self._topics.offsets(self._topic, "latest")
        while True:
            while self._records:
                yield self._records.popleft()
            if all(self._positions.get(partition, 0) >= end for partition, end in ends.items()):
                return
            if not self._receive(PATIENCE):
                raise UnavailableError(f"Kafka sends nothing of topic {self._topic}")

    def close(self) -> None:
        self._reader.close()

    def _receive(self, timeout: float) -> bool:
        events = self._reader.poll(timeout)
        for event in events:
            match event:
                case Assigned(partitions):
                    for partition in partitions:
                        self._reader.start(partition, self._positions.setdefault(partition, 0))
                case Fetched(partition, batch):
                    self._records.extend(map(batch.record, range(len(batch))))
                    self._positions[partition] = batch.next_offset
                case OutOfRange(partition, _, earliest, _):  # retention has moved on, or the topic is new
                    self._positions[partition] = earliest
                    self._reader.start(partition, earliest)
                case Oversized(_, offset, _, detail):
                    raise UserError(f"cannot read offset {offset} of topic {self._topic}: {detail}")
        return bool(events)
