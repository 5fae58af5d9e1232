"""Single requests to a cluster, from any thread, with retries and a deadline."""

import random
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from kafka import errors
from kafka.protocol.metadata import ApiVersionsRequest

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka import failures
from eigenstream_service.kafka.internals.admin import Admin
from eigenstream_service.kafka.internals.client import Client

T = TypeVar("T")

PATIENCE = 4.0
_OLDEST_BROKER = (2, 1)


class Connection:
    """The connection on which questions are asked. Readers and writers take their options and versions from it."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        """Connect and log in, or raise a `UserError` that says why that cannot be done."""
        self.options = options
        self.client = Client(**options)
        self.client.loop.start()
        try:
            self._api_keys = self._connect(time.monotonic() + options["bootstrap_timeout_ms"] / 1000)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.client.shut_down()

    def offers(self, request_type: Any) -> bool:
        return request_type.API_KEY in self._api_keys

    def retry(self, attempt: Callable[[Admin], T], patience: float = PATIENCE) -> T:
        """Call `attempt` with an admin client until it raises no transient error, for `patience` seconds."""
        deadline = time.monotonic() + patience
        while True:
            try:
                return attempt(Admin(self.client, deadline))
            except failures.TRANSIENT as error:
                self.client.raise_if_refused()
                if self.client.manager.closed or time.monotonic() > deadline:
                    cause = failures.describe(self.client.manager.failure or error)
                    raise UnavailableError(f"Kafka does not answer ({cause})") from None
                self.client.cluster.request_update()
                time.sleep(0.05)
            except errors.KafkaError as error:
                self.client.raise_if_refused()
                raise UserError(f"Kafka refused a request: {failures.describe(error)}") from None

    def _connect(self, deadline: float) -> set[int]:
        manager, servers = self.client.manager, self.options["bootstrap_servers"]
        bootstrap = manager.bootstrap_async()
        while not bootstrap.is_done:
            self.client.raise_if_refused()
            if time.monotonic() > deadline:
                raise failures.unreachable(servers, self.options["security_protocol"], manager.failure)
            time.sleep(0.005)
        if bootstrap.exception or manager.broker_version < _OLDEST_BROKER:
            raise UserError(f"{servers} is not a broker of Kafka 2.1 or later")
        try:
            # This goes to an address that the cluster advertises, which need not be one that we can reach.
            versions = self.retry(
                lambda admin: admin.send(
                    ApiVersionsRequest(max_version=2), random.choice(manager.cluster.brokers()).node_id
                ),
                max(1.0, deadline - time.monotonic()),
            )
        except UnavailableError:
            advertised = ", ".join(f"{each.host}:{each.port}" for each in self.client.cluster.brokers()[:3])
            raise UserError(
                f"{servers} answers, but sends clients on to {advertised}, which cannot be reached from here: "
                "check the brokers' advertised.listeners"
            ) from None
        return {each.api_key for each in versions.api_keys}


def check(code: int, detail: str | None = None) -> None:
    """Raise the error that a response's code stands for."""
    if code:
        raise errors.for_code(code)(*([detail] if detail else []))
