"""Which partitions are ours: a share of a consumer group's, or all of them."""

import threading
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.consumer.subscription_state import SubscriptionState
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.consumer import ConsumerCoordinator

from eigenstream_service.kafka.failures import TRANSIENT
from eigenstream_service.kafka.internals.client import Client, finishes


class Alone:
    """Every partition, with no group. It "rejoins" when the topic gains partitions."""

    evicted = False

    def __init__(self, client: Client, topic: str, changed: threading.Event) -> None:
        self._client, self._topic, self._changed = client, topic, changed
        self._partitions: set[int] = set()
        client.cluster.add_listener(lambda _: changed.set())
        client.cluster.add_topic(topic)

    def _known(self) -> set[int]:
        return self._client.cluster.partitions_for_topic(self._topic) or set()

    def must_join(self) -> bool:
        return not self._known() <= self._partitions

    def join(self) -> set[int] | None:
        """Start or continue joining, without waiting. Gives our partitions, once, when that has ended."""
        if not self.must_join():
            return None
        self._partitions = self._known()
        return set(self._partitions)

    def commit(self, offsets: dict[int, int]) -> None:
        """There is no group to keep them."""

    def finish(self, timeout: float) -> str | None:
        """Wait for the last commit, and give the member id to leave the group with, if there is one."""
        return None


class Member(Alone):
    """The library's coordinator, with each join run to its end on the network thread.

    `KafkaConsumer.poll` abandons a join when its own time is up. It then throws the result away, or stops
    half-way with heartbeats off, for good. It also calls listeners on the network thread, where they cannot
    wait for a broker; here the caller saves its work first, with heartbeats running, and then calls `join`.
    """

    def __init__(self, client: Client, topic: str, changed: threading.Event, **options: Any) -> None:
        self._subscription = SubscriptionState("none")
        self._subscription.subscribe([topic])
        super().__init__(client, topic, changed)
        fixed = {"api_version": client.manager.broker_version, "assignors": [RangePartitionAssignor]}
        self._coordinator = client.manager.run(
            lambda: ConsumerCoordinator(client, self._subscription, enable_auto_commit=False, **options | fixed)
        )
        self._joining: Any = None
        self._committing: Any = None

    @property
    def evicted(self) -> bool:  # type: ignore[override]
        return bool(self._coordinator._generation.is_lost())

    def must_join(self) -> bool:
        """Calling this also tells the group that we are alive."""
        self._coordinator.poll_heartbeat()
        return self._joining is not None or bool(self._coordinator.need_rejoin())

    def join(self) -> set[int] | None:
        if self._joining is None:
            if self._known():  # a leader without metadata would hand out nothing
                # The library's other reasons to rejoin lapse part-way through, which ends its retries.
                self._coordinator.request_rejoin()
                self._joining = self._client.manager.call_soon(self._coordinator.ensure_active_group_async)
                self._joining.add_both(lambda _: self._changed.set())
            return None
        if not self._joining.is_done:
            return None
        joining, self._joining = self._joining, None
        if joining.failed() and not isinstance(joining.exception, TRANSIENT):
            raise joining.exception
        return {each.partition for each in self._subscription.assigned_partitions()} if joining.value else None

    def commit(self, offsets: dict[int, int]) -> None:
        wanted = {TopicPartition(self._topic, p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}
        self._committing = self._client.manager.call_soon(self._coordinator.commit_offsets_async, wanted)

    def finish(self, timeout: float) -> str | None:
        if self._committing is not None:
            finishes(self._committing, timeout)
        return self._coordinator.group_metadata().member_id or None
