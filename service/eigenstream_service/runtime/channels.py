"""A channel: one analysis, and the topic that it publishes to."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from math import inf
from typing import Any

from eigenstream_service.analyses.base import Analysis
from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster, Writer
from eigenstream_service.messages.base import Message
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.runtime.history import published
from eigenstream_service.runtime.outputs import MESSAGE_BYTES, Outputs, OutputTopic, analysis_topic
from eigenstream_service.runtime.pacing import CONFIRM_SECONDS, Cadence
from eigenstream_service.settings.service import RunSettings

log = logging.getLogger(__name__)

RETRY_SECONDS = 60.0
"""How often an optional topic that could not be used is tried again, so that a new ACL needs no restart."""
# An analysis is not asked for more while this much of its messages waits to be written.
_PENDING_BYTES = 32 * 2**20


class Channel(ABC):
    """Asks one analysis for its messages, and writes them.

    Attributes:
        offsets: What the stream covered when the analysis was last asked.
    """

    def __init__(
        self, kind: type[Analysis[Any]], settings: RunSettings, cluster: Cluster, metrics: Metrics, generation: int
    ) -> None:
        self._kind, self._settings, self._cluster, self._metrics = kind, settings, cluster, metrics
        self._topic = analysis_topic(kind, settings)
        self._analysis = kind(settings, generation)
        self.name, self.cadence = kind.NAME, Cadence(getattr(settings, kind.INTERVAL))
        self.offsets: dict[str, int] | None = None

    def outdated(self, offsets: dict[str, int]) -> bool:
        """Whether the stream has moved since it was last asked, or it left some keys for later."""
        return offsets != self.offsets or self._analysis.behind

    @abstractmethod
    def publish(self, stream: MergedStream, now: float, last: bool) -> None:
        """With `last`, nothing is left for a later call."""

    def _resume(self) -> Mapping[str, Any]:
        """Start the analysis afresh from what its topic holds."""
        previous, generation = published(self._cluster, self._topic.name, self._kind), self._analysis.generation
        self._analysis = self._kind(self._settings, generation)
        self._analysis.resume(previous)
        if self._kind.KEYED:
            self._metrics.results.resume(self.name, previous, generation)
        return previous

    def _ask(self, stream: MergedStream, last: bool) -> Mapping[str, Message | None]:
        messages = self._analysis.all_messages(stream) if last else self._analysis.messages(stream)
        self._metrics.results.note(self.name, messages)
        return messages

    def _send(self, writer: Writer, key: str, value: bytes | None) -> None:
        name = key if self._kind.KEYED else self._settings.topic
        writer.send(self._topic.name, value, key=name.encode(errors="replace"), partition=0)


class RequiredChannel(Channel):
    """Its messages go through the checkpoints' writer, and a refusal stops the service."""

    def start(self, writer: Writer) -> Mapping[str, Any]:
        """Returns the latest message of each key that the topic holds."""
        self._writer = writer
        return self._resume()

    def publish(self, stream: MergedStream, now: float, last: bool) -> None:
        for key, message in self._ask(stream, last).items():
            self._send(self._writer, key, _encoded(message))


class OptionalChannel(Channel):
    """It has a writer of its own, so that nothing about its topic can stop the service.

    Without the topic the analysis still runs, for the metrics and the log. Once the topic opens, it gets all that
    it has missed.
    """

    _writer: Writer | None = None
    _topic_id: str | None = None
    _retry_at = -inf

    def start(self, outputs: Outputs, now: float) -> None:
        self._outputs = outputs
        self._needed = self._kind.wanted(self._settings)
        if self._needed:
            self.poll(now)
        else:
            # An earlier run's topic may hold keys that are to be deleted.
            with suppress(UserError):
                if self._cluster.describe(self._topic.name):
                    self._open()

    def publish(self, stream: MergedStream, now: float, last: bool) -> None:
        with self._blocked_by_refusal(now):
            if self._writer and self._cluster.require(self._topic.name).id != self._topic_id:
                self.close()
                self._open()
        self.poll(now)
        if self._writer and self._writer.pending_bytes > _PENDING_BYTES:
            self.confirm(now)
        messages = self._ask(stream, last)
        if messages and not (self._needed or self._writer):
            self._needed = True
            return self.publish(stream, now, last)
        with self._blocked_by_refusal(now):
            if self._writer:
                self._send_all(self._writer, messages)
        return None

    def poll(self, now: float) -> None:
        """Notice a write that failed, and try a blocked topic again, even while no records come."""
        with self._blocked_by_refusal(now):
            if self._writer:
                self._writer.raise_if_failed()
            elif self._needed and now >= self._retry_at:
                self._open()

    def confirm(self, now: float) -> None:
        """Wait until its messages are acknowledged."""
        with self._blocked_by_refusal(now):
            if self._writer:
                self._writer.confirm(CONFIRM_SECONDS)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    def _open(self) -> None:
        self._topic_id = self._outputs.open(self._topic).id
        self._resume()
        self._writer, self.offsets = self._cluster.writer(), None
        self._metrics.results.blocked[self._topic.name] = False

    def _send_all(self, writer: Writer, messages: Mapping[str, Message | None]) -> None:
        room = self._outputs.room(self._topic.name, unknown=MESSAGE_BYTES[0])
        values = {key: _encoded(message) for key, message in messages.items()}
        fitting = {key: value for key, value in values.items() if len(value or b"") <= room}
        for key, value in fitting.items():
            self._send(writer, key, value)
        if left_out := len(values) - len(fitting):
            advice = "Messages are too large for their topic, and are left out: raise its max.message.bytes."
            log.warning(advice, extra={"topic": self._topic.name, "messages": left_out})

    @contextmanager
    def _blocked_by_refusal(self, now: float) -> Iterator[None]:
        """Go on without the topic if the cluster refuses it."""
        try:
            yield
        except UserError as error:
            self.close()
            self._needed = True
            self._retry_at, blocked = now + RETRY_SECONDS, self._metrics.results.blocked
            if not blocked.get(self._topic.name):
                log.warning(going_without(self._topic, error), extra={"topic": self._topic.name})
            blocked[self._topic.name] = True


def going_without(topic: OutputTopic, error: UserError) -> str:
    """What to tell a user about an optional topic that cannot be used."""
    return (
        f"Going without {topic.name} ({error}). To have it, grant {' and '.join(topic.operations)} on that topic, "
        f"and either grant Create or make it with cleanup.policy={topic.policy}."
    )


def _encoded(message: Message | None) -> bytes | None:
    return None if message is None else message.model_dump_json().encode()
