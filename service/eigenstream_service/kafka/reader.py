"""Read a topic's committed records as whole batches, alone or as a member of a group."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import numpy as np
from kafka import errors

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.batches.layout import find_batches
from eigenstream_service.kafka.batches.unpack import PIECE_BYTES, Unpacker
from eigenstream_service.kafka.connection import Connection
from eigenstream_service.kafka.events import Assigned, Event, Fetched, Lost, OutOfRange
from eigenstream_service.kafka.groups import Groups
from eigenstream_service.kafka.internals.client import Client
from eigenstream_service.kafka.internals.fetcher import Gap, RawFetcher
from eigenstream_service.kafka.internals.membership import Alone, Member
from eigenstream_service.kafka.topics import Topics
from eigenstream_service.records import Oversized

_LONGEST_WAIT = 0.2  # between looks at `stopping` and at the group
_SILENCE = 10.0


class Reader:
    """For one thread, except `healthy`. Fetches run ahead on a thread of their own, by a bounded amount.

    `on_revoke` is called inside `poll`, with the partitions about to be given up, before the group moves them.
    """

    def __init__(
        self,
        connection: Connection,
        topic: str,
        group: str | None,
        stopping: threading.Event,
        on_revoke: Callable[[set[int]], None],
    ) -> None:
        # Compile now, or the network thread would stop sending heartbeats to do it.
        find_batches(np.frombuffer(b"", np.uint8), 0)
        self._connection, self._topic, self._group = connection, topic, group
        self._stopping, self._on_revoke = stopping, on_revoke
        self._news = threading.Event()
        self._client = Client(connection.client, **connection.options)
        self._client.loop.start()
        self._fetcher = RawFetcher(self._client, topic, self._news, **connection.options)
        self._membership = (
            Alone(self._client, topic, self._news)
            if group is None
            else Member(self._client, topic, self._news, group_id=group, **connection.options)
        )
        self._unpacker = Unpacker()
        self._unpacking: Iterator[Fetched | Oversized] = iter(())
        self._unpacking_from: int | None = None
        self._gaps: dict[int, Gap] = {}
        self._owned: set[int] | None = None
        self._starts: dict[int, int | None] = {}
        self._delivered: dict[int, int] = {}
        self._paused = False

    @property
    def healthy(self) -> bool:
        """Whether we have joined, and a broker answers."""
        return self._owned is not None and self._client.heard_within(_SILENCE)

    def poll(self, timeout: float) -> list[Event]:
        """A few megabytes of records at most, as soon as there are any. It never waits for a rebalance."""
        deadline = time.monotonic() + timeout
        while True:
            self._news.clear()
            self._client.raise_if_refused()
            try:
                events = self._follow_group() or self._read()
            except errors.KafkaError as error:
                raise self._explain(error) from None
            left = deadline - time.monotonic()
            if events or left <= 0 or self._stopping.is_set():
                return events
            self._news.wait(min(left, _LONGEST_WAIT))

    def start(self, partition: int, offset: int) -> None:
        """Read one of our partitions from this offset, from the next poll on."""
        self._starts[partition] = self._delivered[partition] = offset
        self._gaps.pop(partition, None)
        if partition == self._unpacking_from:
            self._unpacking = iter(())

    def stop(self, partition: int) -> None:
        """Read no more of one of our partitions, until it is started again."""
        self.start(partition, 0)
        self._starts[partition] = None
        del self._delivered[partition]

    def pause(self, paused: bool) -> None:
        """Deliver no records for now. Keep polling, to stay in the group."""
        self._paused = paused

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Tell the group how far we are, for lag tools. It does not wait, and a failure is not reported."""
        if offsets:
            self._membership.commit(dict(offsets))

    def lag(self) -> dict[int, int]:
        """Offsets between what `poll` has delivered and the committed end, as of the last fetch."""
        ends = self._fetcher.end_offsets_seen
        return {
            partition: max(0, ends[partition] - at) for partition, at in self._delivered.items() if partition in ends
        }

    def close(self) -> None:
        """Leave the group, without calling `on_revoke`."""
        if self._client.manager.closed:
            return
        member = self._membership.finish(timeout=0.7)
        self._client.shut_down()
        if member and self._group:
            with suppress(UnavailableError, UserError):  # the session then times out instead
                Groups(self._connection).leave(self._group, member, patience=1.0)

    def _follow_group(self) -> list[Event]:
        if not self._membership.must_join():
            return []
        if owned := self._owned:
            evicted = self._membership.evicted
            if not evicted:
                self._on_revoke(set(owned))
            self._fetcher.seek(dict.fromkeys(owned))
            self._unpacking, self._gaps, self._starts, self._delivered = iter(()), {}, {}, {}
            self._owned = None
            if evicted:
                return [Lost(owned)]
        self._owned = None if self._stopping.is_set() else self._membership.join()
        return [] if self._owned is None else [Assigned(set(self._owned))]

    def _read(self) -> list[Event]:
        if self._topic in self._client.cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError()
        # All at once: a fetch for the first partition alone might wait at the broker and hold up the rest.
        if self._starts:
            self._fetcher.seek(self._starts)
            self._starts = {}
        events: list[Event] = []
        size = 0
        while size < PIECE_BYTES and not self._paused:
            if event := next(self._unpacking, None):
                events.append(event)
                covered = event.batch if isinstance(event, Fetched) else event
                self._delivered[event.partition] = covered.next_offset
                size += len(event.batch.data) if isinstance(event, Fetched) else PIECE_BYTES
            elif (item := self._fetcher.take()) is None:
                break
            elif isinstance(item, Gap):
                self._gaps[item.partition] = item
            else:
                self._unpacking, self._unpacking_from = self._unpacker.unpack(item), item.partition
        return events + self._measure_gaps() if self._gaps else events

    def _measure_gaps(self) -> list[Event]:
        topics = Topics(self._connection)
        try:
            earliest, latest = topics.offsets(self._topic, "earliest"), topics.offsets(self._topic, "latest")
        except UnavailableError:
            return []
        gaps, self._gaps = self._gaps, {}
        return [
            OutOfRange(at, gap.offset, earliest.get(at, 0), latest.get(at, 0) if gap.cut_at is None else gap.cut_at)
            for at, gap in gaps.items()
        ]

    def _explain(self, error: errors.KafkaError) -> UserError:
        if isinstance(error, errors.TopicAuthorizationFailedError):
            return failures.denied("Read", "topic", self._topic)
        if isinstance(error, errors.GroupAuthorizationFailedError):
            return failures.denied("Read", "group", str(self._group))
        if isinstance(error, errors.InvalidSessionTimeoutError):
            return UserError(
                f"the broker does not allow a session of {self._connection.options['session_timeout_ms']} ms: "
                "set -X session.timeout.ms within its group.min.session.timeout.ms and its maximum"
            )
        if isinstance(error, errors.InconsistentGroupProtocolError):
            return UserError(f"group {self._group} is in use by another kind of consumer: choose another --group")
        return failures.refusal(error) or UserError(f"cannot read topic {self._topic}: {failures.describe(error)}")
