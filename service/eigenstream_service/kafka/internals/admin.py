"""The library's admin client, on our connections and with a deadline. By itself it waits as long as a broker does."""

import time
from collections.abc import Callable
from typing import Any

from kafka import KafkaAdminClient

from eigenstream_service.kafka.internals.client import Client

# Even the last attempt before a deadline gets this long.
_LEAST_SECONDS = 0.2


class _TimedManager:
    """The connection manager, but for `run`, through which every admin call waits."""

    def __init__(self, client: Client, deadline: float) -> None:
        self._client, self._deadline = client, deadline

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client.manager, name)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.call(function, *arguments, timeout=max(_LEAST_SECONDS, self._deadline - time.monotonic()))


class Admin(KafkaAdminClient):  # type: ignore[misc]
    """For one attempt. It owns nothing, and needs no closing. `deadline` is on the monotonic clock."""

    def __init__(self, client: Client, deadline: float) -> None:
        self.config = self.DEFAULT_CONFIG | {"request_timeout_ms": max(1, int(1000 * (deadline - time.monotonic())))}
        self._manager, self._net = _TimedManager(client, deadline), client.loop
        controller = client.cluster.controller
        self._controller_id = controller.node_id if controller else None

    def send(self, request: Any, node: int | None = None) -> Any:
        """The response to a request that no admin call makes."""
        return self._manager.run(self._manager.send, request, node)

    def coordinator(self, group: str) -> int:
        """The group's broker, asked for afresh: the library would remember one that has gone."""
        self._manager.cluster._coordinators.clear()
        return int(self._manager.run(self._find_coordinator_id, group))
