"""The connections under every producer, fetcher and request of ours."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import Any

from kafka.errors import KafkaConnectionError, KafkaTimeoutError
from kafka.net.compat import KafkaNetClient
from kafka.net.inet import create_connection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from eigenstream_service.kafka.failures import refusal
from eigenstream_service.kafka.internals.transport import TcpTransport, TlsTransport, connection_error


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    failure: BaseException | None = None

    def __init__(self, net: NetworkSelector, **options: Any) -> None:
        super().__init__(net, **options)
        # The library accepts this option, but does not hand it to the object that asks for metadata.
        self.cluster.config["allow_auto_create_topics"] = False

    async def _build_transport(self, node: Any, timeout_at: float) -> TcpTransport:
        options = self.config
        sock = await create_connection(
            self._net, node.host, node.port, options["socket_options"], options["proxy_url"], timeout_at
        )
        if not self.ssl_enabled:
            return TcpTransport(self._net, sock, node.host)
        transport = TlsTransport(self._net, sock, node.host, ssl_context=options["ssl_context"])
        try:
            # The library's own handshake would wait for ever on a peer that says nothing.
            await self.wait_for(self.call_soon(transport.handshake), (timeout_at - time.monotonic()) * 1000)
        except Exception as error:
            transport.abort()
            raise connection_error(error) from error
        return transport

    async def _connect(self, node: Any, conn: Any, **options: Any) -> None:
        """Remember why a connection failed, which the library only logs, and back off after a failed login."""
        await super()._connect(node, conn, **options | {"reset_backoff_on_connect": False})
        self.failure = conn.init_future.exception
        if self.failure is None and options["reset_backoff_on_connect"]:
            self.reset_backoff(node.node_id)
        elif self.failure and not self.connection_delay(node.node_id):
            self.update_backoff(node.node_id)

    def least_loaded_node(self) -> Any:
        """Go back to the bootstrap servers when no known broker answers: they may all have moved."""
        node = super().least_loaded_node()
        if node is not None:
            return node
        node = random.choice(self.cluster.bootstrap_brokers()).node_id
        return None if self.connection_delay(node) else node


class Client(KafkaNetClient):  # type: ignore[misc]
    """`like` is a client that has already learnt which protocol versions the brokers speak."""

    def __init__(self, like: "Client | None" = None, **options: Any) -> None:
        # The library logs every retry as an error, and whole requests, passwords included, at debug level.
        logging.getLogger("kafka").setLevel(logging.CRITICAL)
        self.loop = NetworkSelector(**options)
        self.manager = _Manager(self.loop, **options)
        super().__init__(self.loop, self.manager)
        if like:
            self.manager.broker_version_data = like.manager.broker_version_data

    def shut_down(self) -> None:
        """Stop the network thread first: the library closes its sockets under it, from the calling thread."""
        self.loop.stop()
        self.close()

    def raise_if_refused(self) -> None:
        """Raise the `UserError` for a login or a certificate that the last attempt to connect failed on."""
        if error := refusal(self.manager.failure):
            raise error

    def heard_within(self, seconds: float) -> bool:
        """Whether some broker is connected and has sent something this recently."""
        transports = [each.transport for each in list(self.manager._conns.values()) if each.connected]
        return any(each and time.monotonic() - each.last_read < seconds for each in transports)

    def call(self, function: Callable[..., Any], *arguments: Any, timeout: float) -> Any:
        """Run a function on the network thread, and wait for its result or for the future that it returns."""
        try:
            future = self.manager.call_soon(function, *arguments)
        except RuntimeError:
            raise KafkaConnectionError("the client is closed") from None
        if not finishes(future, timeout):
            raise KafkaTimeoutError("no answer")
        if future.exception:
            raise future.exception
        return future.value


def finishes(future: Any, timeout: float) -> bool:
    """Wait for one of the library's futures to succeed or fail."""
    if not future.is_done:
        done = threading.Event()
        future.add_both(lambda _: done.set())
        done.wait(timeout)
    return bool(future.is_done)


class ProducerClient(Client):
    def connection_delay(self, node_id: Any) -> float:
        """The producer takes these seconds for milliseconds, and so spins while a broker is away."""
        return max(10.0, min(200.0, 1000 * float(super().connection_delay(node_id))))

    @staticmethod
    def outlive(producer: Any, refusals: tuple[type[Exception], ...]) -> None:
        """Let these fail only their own batch. The producer would fail all others with it, even some that landed."""
        manager = producer._transaction_manager
        classify = manager.classify_batch_error

        def spare_the_rest(error: Any, *arguments: Any, **options: Any) -> Any:
            refused = issubclass(error if isinstance(error, type) else type(error), refusals)
            return manager.ERROR_CLASS_RETRIABLE if refused else classify(error, *arguments, **options)

        manager.classify_batch_error = spare_the_rest

    @staticmethod
    def abandon(producer: Any) -> None:
        """Close a producer now. Its own `close` first flushes, and raises if the broker is away."""
        producer._closed = True
        producer._unregister_cleanup()
        producer._sender.force_close()
