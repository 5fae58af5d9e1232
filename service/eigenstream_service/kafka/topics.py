"""Ask about topics, and create them."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kafka import errors
from kafka.admin import ACLOperation
from kafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from kafka.protocol.consumer import ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.link import Ask, Link, check

_POSITIONS = {"latest": -1, "earliest": -2}
_TOPIC_RESOURCE = 2
_CREATION_PATIENCE = 15.0
_CANNOT_TELL = (errors.TopicAuthorizationFailedError, errors.UnknownTopicOrPartitionError)


@dataclass(frozen=True, slots=True)
class TopicInfo:
    """`id` changes when a topic is deleted and created again. Brokers before Kafka 2.8 give None."""

    id: str | None
    partitions: int


class Topics:
    def __init__(self, link: Link) -> None:
        self._link = link

    def describe(self, topic: str) -> TopicInfo | None:
        """None if the topic does not exist. Asking never creates it."""
        found = self._link.retry(lambda ask: _metadata(ask, topic))
        return found and TopicInfo(found.topic_id and str(found.topic_id), len(found.partitions))

    def require(self, topic: str) -> TopicInfo:
        # A broker may hear of a new topic a moment after the client that created it.
        for delay in (0, 0.2, 0.5):
            time.sleep(delay)
            if info := self.describe(topic):
                return info
        raise UserError(f"topic {topic} does not exist: check the name, or create it")

    def ensure_topic(self, name: str, partitions: int, configs: Mapping[str, object]) -> TopicInfo:
        """Create the topic unless it exists, with the broker's default replication."""
        # Describing comes first because a user who may not create topics is refused even for one that exists.
        if info := self.describe(name):
            return info
        may_ask = self._link.offers(CreateTopicsRequest)
        if may_ask:
            self.create_topic(name, partitions, configs)

        def wait_for_leaders(ask: Ask) -> None:
            # A broker without the request, such as the demo's, makes a topic when it is first asked for.
            found = _metadata(ask, name, create=not may_ask)
            if found is None or any(each.leader_id < 0 for each in found.partitions):
                raise errors.LeaderNotAvailableError(f"topic {name} has no leader yet")

        self._link.retry(wait_for_leaders, _CREATION_PATIENCE)
        return self.require(name)

    def create_topic(self, name: str, partitions: int, configs: Mapping[str, object], dry_run: bool = False) -> None:
        """Raise a `UserError` if the cluster refuses. With `dry_run` it only says whether it would."""
        topic = CreateTopicsRequest.CreatableTopic(
            name=name,
            num_partitions=partitions,
            replication_factor=-1,
            assignments=[],
            configs=[(key, str(value)) for key, value in configs.items()],
        )

        def attempt(ask: Ask) -> None:
            controller = self._link.client.cluster.controller
            request = CreateTopicsRequest(topics=[topic], timeout_ms=10_000, validate_only=dry_run)
            [result] = ask(request, controller.node_id if controller else None).topics
            error = errors.for_code(result.error_code)
            if error is errors.TopicAuthorizationFailedError:
                lack = failures.denied("Create", "topic", name)
                raise UserError(f"topic {name} does not exist, and {lack}: grant it, or create the topic")
            if issubclass(error, errors.RetriableError):
                raise error()
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise UserError(f"cannot create topic {name}: {result.error_message or error.message}")

        self._link.retry(attempt, _CREATION_PATIENCE)

    def topic_config(self, name: str) -> Mapping[str, str] | None:
        """Every setting of the topic, defaults included. None if it is missing, or we cannot ask."""
        if not self._link.offers(DescribeConfigsRequest):
            return None

        def attempt(ask: Ask) -> dict[str, str] | None:
            [result] = ask(DescribeConfigsRequest(resources=[(_TOPIC_RESOURCE, name, None)])).results
            if errors.for_code(result.error_code) in _CANNOT_TELL:
                return None
            check(result.error_code, result.error_message)
            return {each.name: each.value for each in result.configs if each.value is not None}

        return self._link.retry(attempt)

    def require_topic_access(self, topic: str, *operations: str) -> None:
        """Raise a `UserError` that names the first of "Read" and "Write" that the broker says we lack."""
        found = self._link.retry(lambda ask: _metadata(ask, topic, with_acls=True))
        for operation in operations:
            if found and lacks(found.authorized_operations, operation):
                raise failures.denied(operation, "topic", topic)

    def offsets(self, topic: str, at: Literal["earliest", "latest"] | int) -> dict[int, int]:
        """Each partition's first offset, its committed end, or its first offset from a time in milliseconds."""
        position = _POSITIONS[at] if isinstance(at, str) else max(0, at)
        # The end is read first: a record that arrives in between must not be passed over.
        ends = {} if isinstance(at, str) else self.offsets(topic, "latest")
        found = self._link.retry(lambda ask: self._list_offsets(ask, topic, position))
        return {index: offset if offset >= 0 else ends.get(index, 0) for index, offset in sorted(found.items())}

    def _list_offsets(self, ask: Ask, topic: str, position: int) -> dict[int, int]:
        found = _metadata(ask, topic)
        if found is None:
            self.require(topic)
            raise errors.UnknownTopicOrPartitionError()
        by_leader, entry = defaultdict(list), ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
        for each in found.partitions:
            by_leader[each.leader_id].append(entry(partition_index=each.partition_index, timestamp=position))
        offsets = {}
        for leader, wanted in by_leader.items():
            request = ListOffsetsRequest(replica_id=-1, isolation_level=1, topics=[(topic, wanted)], max_version=3)
            for answer in ask(request, leader).topics[0].partitions:
                check(answer.error_code)
                offsets[answer.partition_index] = answer.offset
        return offsets


def lacks(authorized: set[int] | None, operation: str) -> bool:
    """A broker that does not report what is allowed gives None, or nothing at all."""
    return bool(authorized) and ACLOperation[operation.upper()] not in (authorized or ())


def _metadata(ask: Ask, topic: str, create: bool = False, with_acls: bool = False) -> Any:
    request = MetadataRequest(
        topics=[MetadataRequest.MetadataRequestTopic(name=topic)],
        allow_auto_topic_creation=create,
        include_topic_authorized_operations=with_acls,
    )
    [found] = ask(request).topics
    if found.error_code == errors.UnknownTopicOrPartitionError.errno:
        return None
    if found.error_code == errors.TopicAuthorizationFailedError.errno:
        raise UserError(f"this user has no ACL on topic {topic}: grant Read to read it, and Write to write to it")
    check(found.error_code)
    return found
