"""Keep fetches in flight on the network thread, and queue their bytes for the caller.

The library's `Fetcher` still handles sessions, leaders, epochs and errors. `KafkaConsumer.poll` is not used:
it builds an object for each record, and asks for more only when it is called.
"""

import threading
from collections import deque
from dataclasses import dataclass
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.consumer.subscription_state import SubscriptionState
from kafka.errors import LogTruncationError, OffsetOutOfRangeError, UnknownBrokerIdError
from kafka.net.wakeup_notifier import WakeupNotifier

from eigenstream_service.kafka.batches.fetch import Fetch
from eigenstream_service.kafka.internals.client import Client
from eigenstream_service.kafka.internals.transport import padded

# No more is asked for while this much waits in the queue.
READ_AHEAD_BYTES = 8 << 20
_RETRY_SECONDS = 0.1
# A reader that has caught up lets records gather this long: a fetch of five costs as much as one of five hundred.
_LINGER_SECONDS = 0.04


@dataclass(frozen=True, slots=True)
class Gap:
    """The log does not hold `offset`. `cut_at` is where a new leader's log parts from what was read."""

    partition: int
    offset: int
    cut_at: int | None = None


class RawFetcher(Fetcher):  # type: ignore[misc]
    """The public methods are for one calling thread. Everything else runs on the network thread."""

    def __init__(self, client: Client, topic: str, arrived: threading.Event, **options: Any) -> None:
        super().__init__(client, SubscriptionState("none"), isolation_level="read_committed", **options)
        self.end_offsets_seen: dict[int, int] = {}
        self._topic, self._arrived = topic, arrived
        self._queue: deque[Fetch | Gap] = deque()
        self._bytes_in = self._bytes_out = 0
        self._troubled = False
        self._wakeup = WakeupNotifier(client.loop)
        self._running = client.manager.call_soon(self._keep_fetching).add_errback(lambda _: arrived.set())

    def take(self) -> Fetch | Gap | None:
        if self._running.exception:
            raise self._running.exception
        if not self._queue:
            return None
        item = self._queue.popleft()
        if isinstance(item, Fetch):
            self._bytes_out += len(item.data)
            if 0 <= READ_AHEAD_BYTES - (self._bytes_in - self._bytes_out) <= len(item.data):
                self._wakeup.notify()
        return item

    def seek(self, offsets: dict[int, int | None]) -> None:
        """Read these partitions from these offsets, or not at all for None. Their queued bytes are dropped."""
        self._net.run(self._seek, offsets)
        self._wakeup.notify()

    def _seek(self, offsets: dict[int, int | None]) -> None:
        self._queue = deque(item for item in self._queue if item.partition not in offsets)
        self._bytes_in = self._bytes_out + sum(len(i.data) for i in self._queue if isinstance(i, Fetch))
        kept = {each for each in self._subscriptions.assigned_partitions() if each.partition not in offsets}
        added = {TopicPartition(self._topic, p): offset for p, offset in offsets.items() if offset is not None}
        self._subscriptions.assign_from_user(kept | added.keys())
        for partition, offset in added.items():
            self._subscriptions.seek(partition, offset)
            self._subscriptions.resume(partition)

    async def _keep_fetching(self) -> None:
        while True:
            before = self._bytes_in
            self.fetched_records()
            self._check_for_truncation()
            if self._troubled:  # an error comes back at once, so asking again at once would spin
                self._troubled = False
                await self._net.sleep(_RETRY_SECONDS)
                continue
            if self._bytes_in > before and self._caught_up():
                await self._net.sleep(_LINGER_SECONDS)
            if self._bytes_in - self._bytes_out <= READ_AHEAD_BYTES:
                await self._ask()
            # A partition whose leader is unknown or away has no response to wake us.
            waiting = len(self._nodes_with_pending_fetch_requests) < len(self._leaders())
            await self._wakeup(_RETRY_SECONDS if waiting else 1)

    def _caught_up(self) -> bool:
        return all(
            self._subscriptions.position(each).offset >= self.end_offsets_seen.get(each.partition, 0)
            for each in self._subscriptions.fetchable_partitions()
        )

    def _leaders(self) -> set[int | None]:
        return set(map(self._client.cluster.leader_for_partition, self._subscriptions.assigned_partitions()))

    async def _ask(self) -> None:
        try:
            for future in await self._send_fetches_async():
                future.add_both(lambda _: self._wakeup.notify())
        except UnknownBrokerIdError as error:
            # The library would wait for ever for the answer to the request that it could not send.
            self._clear_pending_fetch_request(error.args[0], None)
            self._client.cluster.request_update()

    def _check_for_truncation(self) -> None:
        self.maybe_validate_positions()
        try:
            self.validate_offsets_if_needed()
        except LogTruncationError as error:
            for partition, cut in error.divergent_offsets.items():
                if self._subscriptions.has_valid_position(partition):
                    self._report_gap(partition, cut.offset if cut else 0)

    def _report_gap(self, partition: TopicPartition, cut_at: int | None = None) -> None:
        self._subscriptions.pause(partition)
        self._queue.append(Gap(partition.partition, self._subscriptions.position(partition).offset, cut_at))
        self._arrived.set()

    def _handle_fetch_error(self, node_id: int, exception: BaseException) -> None:
        self._troubled = True
        super()._handle_fetch_error(node_id, exception)

    def _parse_fetched_data(self, completed: Any) -> None:
        partition, answer = completed.topic_partition, completed.partition_data
        self._troubled |= answer.error_code != 0
        answer.records = answer.records or b""
        try:
            parsed = super()._parse_fetched_data(completed)
        except OffsetOutOfRangeError:
            return self._report_gap(partition)
        if not answer.error_code:
            self.end_offsets_seen[partition.partition] = answer.last_stable_offset
        if parsed is None:  # an error to retry, or the answer to an offset that we have left
            return None
        parsed.drain()
        if answer.records:
            aborted = ((each.first_offset, each.producer_id) for each in answer.aborted_transactions or ())
            fetch = Fetch(self._topic, partition.partition, completed.fetched_offset, padded(answer.records), aborted)
            position = OffsetAndMetadata(fetch.next_offset, "", fetch.leader_epoch)
            self._subscriptions.assignment[partition].position = position
            # The broker fills a response in the order asked, so the partition just served goes last.
            self._subscriptions.move_partition_to_end(partition)
            self._bytes_in += len(fetch.data)
            self._queue.append(fetch)
            self._arrived.set()
        return None
