"""Ask about a consumer group, from outside it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ACLOperation, MemberToRemove
from kafka.protocol.admin import DescribeGroupsRequest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.connection import Connection, check
from eigenstream_service.kafka.internals.admin import Admin

T = TypeVar("T")

# The first group on a new cluster has to wait for the offsets topic to be made.
_PATIENCE = 12.0


class Groups:
    """The part of a `Cluster` that deals with consumer groups."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def group_is_active(self, group: str) -> bool:
        found = self._describe_group(group)
        return bool(found and found.members)

    def require_group_access(self, group: str) -> None:
        found = self._describe_group(group)
        if found and found.authorized_operations and ACLOperation.READ not in found.authorized_operations:
            raise failures.denied("Read", "group", group)

    def commit(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        """Set the offsets of a group that has no members."""
        wanted = {TopicPartition(topic, index): OffsetAndMetadata(at, "", -1) for index, at in offsets.items()}

        def attempt(admin: Admin, coordinator: int) -> None:
            for error in admin.alter_group_offsets(group, wanted, coordinator).values():
                if error is errors.UnknownMemberIdError:
                    raise UserError(f"group {group} has running members: stop them first")
                if error is errors.TopicAuthorizationFailedError:
                    raise failures.denied("Read", "topic", topic)
                check(error.errno)

        self._at_coordinator(group, attempt, _PATIENCE)

    def leave(self, group: str, member: str, patience: float) -> None:
        """Take a member out. On its own connection this would queue behind an unfinished join."""
        leaving = [MemberToRemove(member)]
        self._at_coordinator(group, lambda admin, node: admin.remove_group_members(group, leaving, node), patience)

    def _describe_group(self, group: str) -> Any:
        if not self._connection.offers(DescribeGroupsRequest):
            return None

        def attempt(admin: Admin, coordinator: int) -> Any:
            # The admin call uses version 6, in which a group that does not exist tells nothing of its ACLs.
            request = DescribeGroupsRequest(groups=[group], include_authorized_operations=True, max_version=5)
            [found] = admin.send(request, coordinator).groups
            check(found.error_code)
            return found

        return self._at_coordinator(group, attempt, _PATIENCE)

    def _at_coordinator(self, group: str, ask: Callable[[Admin, int], T], patience: float) -> T:
        def attempt(admin: Admin) -> T:
            try:
                return ask(admin, admin.coordinator(group))
            except errors.GroupAuthorizationFailedError:
                raise failures.denied("Read", "group", group) from None

        return self._connection.retry(attempt, patience)
