"""The way in: one connection for questions, and the makers of readers and writers."""

import threading
from collections.abc import Callable
from typing import Self

from eigenstream_service.kafka.config import ClientConfig, load_config
from eigenstream_service.kafka.connection import Connection
from eigenstream_service.kafka.groups import Groups
from eigenstream_service.kafka.reader import Reader
from eigenstream_service.kafka.tail import Tail
from eigenstream_service.kafka.topics import Topics
from eigenstream_service.kafka.writer import Writer
from eigenstream_service.settings.connection import ConnectionSettings


class Cluster(Topics, Groups):
    """Safe to share between threads. Close what it makes before closing it."""

    def __init__(self, config: ClientConfig) -> None:
        self.config = config
        self._connection = Connection(config.options)

    @classmethod
    def connect(cls, settings: ConnectionSettings) -> Self:
        return cls(load_config(settings))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def writer(self, persistent: bool = False) -> Writer:
        return Writer(self._connection, persistent)

    def tail(self, topic: str, last: int | None = None) -> Tail:
        return Tail(self._connection, topic, last)

    def reader(
        self, topic: str, group: str | None, stopping: threading.Event, on_revoke: Callable[[set[int]], None]
    ) -> Reader:
        return Reader(self._connection, topic, group, stopping, on_revoke)
