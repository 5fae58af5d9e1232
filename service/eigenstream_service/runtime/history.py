"""The messages that were published before this replica took over."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from eigenstream_service.analyses.base import WHOLE_STREAM, Analysis
from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.result import Result

M = TypeVar("M", bound=Message)

# More than one, because an evicted publisher may have got a stale result out after its successor's.
_LOOK_BACK = 4


def published(cluster: Cluster, topic: str, kind: type[Analysis[Any]]) -> dict[str, Any]:
    """The latest message of each key on an analysis's topic. What is not such a message is passed over."""
    if not kind.KEYED:
        return {WHOLE_STREAM: result} if (result := last_result(cluster, topic, kind.MESSAGE)) else {}
    with closing(cluster.tail(topic)) as tail:
        values = {(record.key or b"").decode(errors="replace"): record.value for record in tail.catch_up()}
    return dict(_parsed(values, kind.MESSAGE))


def last_result(cluster: Cluster, topic: str, kind: type[Result] = Result) -> Result | None:
    """The furthest of the topic's last results."""
    with closing(cluster.tail(topic, last=_LOOK_BACK)) as tail:
        values = {str(record.offset): record.value for record in tail.catch_up()}
    results = [result for _, result in _parsed(values, kind)]
    return max(reversed(results), key=lambda result: (result.generation, sum(result.offsets.values())), default=None)


def _parsed(values: Mapping[str, bytes | None], kind: type[M]) -> Iterator[tuple[str, M]]:
    for key, value in values.items():
        with suppress(ValidationError):
            yield key, kind.model_validate_json(value or b"")
