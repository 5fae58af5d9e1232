"""Ask about a consumer group, from outside it."""

from collections.abc import Mapping
from typing import Any

from kafka import errors
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.consumer import LeaveGroupRequest, OffsetCommitRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.link import Ask, Link, check
from eigenstream_service.kafka.topics import lacks

# The first group on a new cluster has to wait for the offsets topic to be made.
_PATIENCE = 12.0


class Groups:
    def __init__(self, link: Link) -> None:
        self._link = link

    def group_is_active(self, group: str) -> bool:
        found = self._describe_group(group)
        return bool(found and found.members)

    def require_group_access(self, group: str) -> None:
        found = self._describe_group(group)
        if found and lacks(found.authorized_operations, "Read"):
            raise failures.denied("Read", "group", group)

    def commit(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        """Set the offsets of a group that has no members."""
        entry = OffsetCommitRequest.OffsetCommitRequestTopic.OffsetCommitRequestPartition
        partitions = [entry(partition_index=index, committed_offset=at) for index, at in offsets.items()]

        def attempt(ask: Ask) -> None:
            request = OffsetCommitRequest(group_id=group, topics=[(topic, partitions)], max_version=8)
            for answer in ask(request, _coordinator(ask, group)).topics[0].partitions:
                if answer.error_code == errors.UnknownMemberIdError.errno:
                    raise UserError(f"group {group} has running members: stop them first")
                if answer.error_code == errors.TopicAuthorizationFailedError.errno:
                    raise failures.denied("Read", "topic", topic)
                _check(answer.error_code, group)

        if partitions:
            self._link.retry(attempt, _PATIENCE)

    def leave(self, group: str, member: str, patience: float) -> None:
        """Take a member out. On its own connection this would queue behind an unfinished join."""
        identity = LeaveGroupRequest.MemberIdentity(member_id=member)
        request = LeaveGroupRequest(group_id=group, member_id=member, members=[identity])
        self._link.retry(lambda ask: ask(request, _coordinator(ask, group)), patience)

    def _describe_group(self, group: str) -> Any:
        if not self._link.offers(DescribeGroupsRequest):
            return None

        def attempt(ask: Ask) -> Any:
            # From version 6 on, a group that does not exist is an error that tells nothing of its ACLs.
            request = DescribeGroupsRequest(groups=[group], include_authorized_operations=True, max_version=5)
            [found] = ask(request, _coordinator(ask, group)).groups
            _check(found.error_code, group)
            return found

        return self._link.retry(attempt, _PATIENCE)


def _coordinator(ask: Ask, group: str) -> int:
    answer = ask(FindCoordinatorRequest(key=group, key_type=0, max_version=3))
    _check(answer.error_code, group)
    return int(answer.node_id)


def _check(code: int, group: str) -> None:
    if code == errors.GroupAuthorizationFailedError.errno:
        raise failures.denied("Read", "group", group)
    check(code)
