"""The results that were published before this replica took over."""

from contextlib import closing, suppress
from typing import TypeVar

from pydantic import ValidationError

from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.result import Result

R = TypeVar("R", bound=Result)

# More than one, because an evicted publisher may have got a stale result out after its successor's.
_LOOK_BACK = 4


def last_result(cluster: Cluster, topic: str, kind: type[R]) -> R | None:
    """The furthest of the topic's last results."""
    results = []
    with closing(cluster.tail(topic, last=_LOOK_BACK)) as tail:
        for record in tail.catch_up():
            with suppress(ValidationError):
                results.append(kind.model_validate_json(record.value or b""))
    return max(reversed(results), key=lambda result: (result.generation, sum(result.offsets.values())), default=None)
