"""Ask about topics, and create them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from kafka.protocol.metadata import MetadataRequest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.connection import Connection, check
from eigenstream_service.kafka.internals.admin import Admin

Preferences = Mapping[str, Sequence[object]]
"""Topic settings that can be done without, each with its values from best to worst."""

_NONE: Preferences = MappingProxyType({})
_CREATION_PATIENCE = 15.0
# Brokers before this release have no default replication for a client to ask for. Three copies is the usual choice.
_DEFAULT_REPLICATION_SINCE, _USUAL_REPLICATION = (2, 4), 3


@dataclass(frozen=True, slots=True)
class TopicInfo:
    """`id` changes when a topic is deleted and created again. Brokers before Kafka 2.8 give None."""

    id: str | None
    partitions: int


class Topics:
    """The part of a `Cluster` that deals with topics."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def describe(self, topic: str) -> TopicInfo | None:
        """None if the topic does not exist. Asking never creates it."""
        found = self._connection.retry(lambda admin: _metadata(admin, topic))
        return found and TopicInfo(found.get("topic_id") and str(found["topic_id"]), len(found["partitions"]))

    def require(self, topic: str) -> TopicInfo:
        # A broker may hear of a new topic a moment after the client that created it.
        for delay in (0, 0.2, 0.5):
            time.sleep(delay)
            if info := self.describe(topic):
                return info
        raise failures.MissingTopicError(topic)

    def ensure_topic(
        self, name: str, partitions: int, configs: Mapping[str, object], preferences: Preferences = _NONE
    ) -> TopicInfo:
        """Create the topic unless it exists, with the broker's default replication."""
        # Describing comes first because a user who may not create topics is refused even for one that exists.
        if info := self.describe(name):
            return info
        if self._connection.offers(CreateTopicsRequest):
            self.create_topic(name, partitions, configs, preferences)
        else:  # such a broker, like the demo's, makes a topic when it is first asked for
            request = MetadataRequest(topics=[MetadataRequest.MetadataRequestTopic(name=name)])
            self._connection.retry(lambda admin: admin.send(request))

        def wait_for_leaders(admin: Admin) -> None:
            found = _metadata(admin, name)
            if found is None or any(each["leader_id"] < 0 for each in found["partitions"]):
                raise errors.LeaderNotAvailableError(f"topic {name} has no leader yet")

        self._connection.retry(wait_for_leaders, _CREATION_PATIENCE)
        return self.require(name)

    def create_topic(
        self,
        name: str,
        partitions: int,
        configs: Mapping[str, object],
        preferences: Preferences = _NONE,
        dry_run: bool = False,
    ) -> None:
        """Create it with `configs`, and as much of `preferences` as the cluster's policy allows.

        Raises a `UserError` if the cluster refuses. With `dry_run` it only says whether it would.
        """
        best = {key: values[0] for key, values in preferences.items()}
        refusal = self._create(name, partitions, {**configs, **best}, dry_run)
        if refusal and preferences:
            # Each vendor words its refusal differently, so the cluster is asked about one setting at a time.
            allowed = dict(configs)
            for key, values in preferences.items():
                trials = (allowed | {key: value} for value in values)
                allowed = next((each for each in trials if not self._create(name, partitions, each, True)), allowed)
            refusal = self._create(name, partitions, allowed, dry_run)
        if refusal:
            raise UserError(f"cannot create topic {name}: {refusal}")

    def topic_config(self, name: str) -> dict[str, str]:
        """The settings that the server shows, defaults included. Empty if the topic is missing or we may not ask."""
        if not self._connection.offers(DescribeConfigsRequest):
            return {}
        wanted = [ConfigResource("topic", name)]
        found = self._connection.retry(lambda admin: admin.describe_configs(wanted, config_filter="all"))["topic"][name]
        return {key: setting["value"] for key, setting in found.items() if setting["value"] is not None}

    def require_topic_access(self, topic: str, *operations: str) -> None:
        """Raise a `UserError` that names the first of "Read" and "Write" that the broker says we lack."""
        found = self._connection.retry(lambda admin: _metadata(admin, topic))
        # A broker that does not report what is allowed gives None, or nothing at all.
        allowed = found and found.get("authorized_operations")
        for operation in operations:
            if allowed and operation.upper() not in allowed:
                raise failures.denied(operation, "topic", topic)

    def offsets(self, topic: str, at: Literal["earliest", "latest"] | int) -> dict[int, int]:
        """Each partition's first offset, its committed end, or its first offset from a time in milliseconds."""
        position = OffsetSpec[at.upper()] if isinstance(at, str) else max(0, at)
        # The end is read first: a record that arrives in between must not be passed over.
        ends = {} if isinstance(at, str) else self.offsets(topic, "latest")

        def attempt(admin: Admin) -> Any:
            wanted = {TopicPartition(topic, index): position for index in range(self.require(topic).partitions)}
            return admin.list_partition_offsets(wanted, "read_committed")

        found = sorted((each.partition, answer.offset) for each, answer in self._connection.retry(attempt).items())
        return {index: offset if offset >= 0 else ends.get(index, 0) for index, offset in found}

    def _create(self, name: str, partitions: int, configs: Mapping[str, object], dry_run: bool) -> str | None:
        """Why the cluster refuses these settings, or None if it does not."""
        client = self._connection.client
        has_default = client.manager.broker_version >= _DEFAULT_REPLICATION_SINCE
        topic = {
            "num_partitions": partitions,
            "replication_factor": -1 if has_default else min(_USUAL_REPLICATION, len(client.cluster.brokers())),
            "configs": {key: str(value) for key, value in configs.items()},
        }

        def attempt(admin: Admin) -> str | None:
            [result] = admin.create_topics({name: topic}, validate_only=dry_run, raise_errors=False)["topics"]
            error = errors.for_code(result["error_code"])
            if error is errors.TopicAuthorizationFailedError:
                lack = failures.denied("Create", "topic", name)
                raise UserError(f"topic {name} does not exist, and {lack}: grant it, or create the topic")
            if issubclass(error, errors.RetriableError):
                raise error()
            refused = error not in (errors.NoError, errors.TopicAlreadyExistsError)
            return str(result.get("error_message") or error.message) if refused else None

        return self._connection.retry(attempt, _CREATION_PATIENCE)


def _metadata(admin: Admin, topic: str) -> Any:
    [found] = admin.describe_topics([topic])
    if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
        return None
    if found["error_code"] == errors.TopicAuthorizationFailedError.errno:
        raise UserError(f"this user has no ACL on topic {topic}: grant Read to read it, and Write to write to it")
    check(found["error_code"])
    return found
