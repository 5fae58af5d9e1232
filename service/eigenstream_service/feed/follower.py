"""Keep a feed up to date from the analyses' topics and the input's end offsets."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from pydantic import ValidationError

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.analyses.base import Analysis
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.feed.feed import Feed
from eigenstream_service.feed.history import depth
from eigenstream_service.kafka import Cluster, Tail
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.result import Result
from eigenstream_service.records import Record
from eigenstream_service.settings.connection import TopicSettings

_POLL_SECONDS = 0.25
_LAG_SECONDS = 1
# Each refusal is a line in the broker's log, so a forbidden topic is asked for less often than a missing one.
_FORBIDDEN_SECONDS = 30
# Reaches past an evicted publisher's last message, or a stray one, to a result that counts.
_LATEST = 3


class Follower:
    """One thread calls `step`. Another may read `feed` while it holds `lock`.

    Args:
        only: Follow the topics of these kinds of message. By default, those of every analysis.
        history: Whether to read earlier results too, for charts.
    """

    def __init__(
        self, cluster: Cluster, settings: TopicSettings, only: tuple[type[Message], ...] = (), history: bool = False
    ) -> None:
        self.feed = Feed()
        self.lock = threading.Lock()
        self._cluster, self._input, self._history = cluster, settings.topic, history
        self._analyses: dict[str, type[Analysis[Any]]] = {
            settings.output_topic(analysis.NAME): analysis
            for analysis in ANALYSES
            if not only or _kind(analysis) in only
        }
        self._tails: dict[str, Tail] = {}
        self._retry_at: dict[str, float] = {}
        self._check_due = 0.0

    def step(self) -> list[Message]:
        """Wait a moment for messages, and return those that are news. An outage is noted in the feed."""
        news: list[Message] = []
        try:
            checking = time.monotonic() >= self._check_due
            if not (checking or self._tails):
                time.sleep(_POLL_SECONDS)
            for topic in self._analyses:
                news += self._read(topic, may_open=checking)
            if checking:
                self._check_due = time.monotonic() + _LAG_SECONDS
                self._measure_lag()
                with self.lock:
                    self.feed.loaded, self.feed.outage = True, None
        except (UnavailableError, UserError) as error:
            with self.lock:
                self.feed.outage = str(error).rstrip(".")
            time.sleep(_POLL_SECONDS)
        return news

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()

    def _read(self, topic: str, may_open: bool) -> list[Message]:
        """The feed lives without an optional topic that it may not read."""
        try:
            if tail := self._tails.get(topic):
                return list(self._take(topic, tail.poll(_POLL_SECONDS / len(self._tails))))
            return self._open(topic) if may_open and time.monotonic() >= self._retry_at.get(topic, 0) else []
        except UserError as error:
            if tail := self._tails.pop(topic, None):
                tail.close()
            if self._analyses[topic].REQUIRED:
                raise
            self._retry_at[topic] = time.monotonic() + _FORBIDDEN_SECONDS
            with self.lock:
                self.feed.forbidden[topic] = _kind(self._analyses[topic]), str(error).rstrip(".")
            return []

    def _open(self, topic: str) -> list[Message]:
        """Read a topic's past: every key's message, or recent results, of which only the latest is news."""
        news: list[Message] = []
        if self._cluster.describe(topic):
            keyed = self._analyses[topic].KEYED
            self._tails[topic] = self._cluster.tail(topic, last=None if keyed else self._backlog(topic))
            news = list(deque(self._take(topic, self._tails[topic].catch_up()), maxlen=None if keyed else 1))
        with self.lock:
            self.feed.forbidden.pop(topic, None)
        return news

    def _backlog(self, topic: str) -> int:
        count = _LATEST
        if self._history:
            with closing(self._cluster.tail(topic, last=_LATEST)) as tail:
                latest = [self._parse(topic, record.value) for record in tail.catch_up() if record.value]
            count = max([count, *(depth(result) for result in latest if isinstance(result, Result))])
        return count

    def _take(self, topic: str, records: Iterable[Record]) -> Iterator[Message]:
        analysis = self._analyses[topic]
        if analysis.KEYED:
            # Most of what compaction has yet to remove is outdated, and need not be parsed.
            records = {record.key: record for record in records}.values()
        for record in records:
            key = (record.key or b"").decode(errors="replace")
            if record.value is None:
                with self.lock:
                    self.feed.results.remove(_kind(analysis), key)
                continue
            message = self._parse(topic, record.value)
            with self.lock:
                (self.feed.unreadable.discard if message else self.feed.unreadable.add)(topic)
                is_news = message and self.feed.take(message, time.time(), key)
            if message and is_news:
                yield message

    def _parse(self, topic: str, value: bytes) -> Message | None:
        try:
            return _kind(self._analyses[topic]).model_validate_json(value)
        except ValidationError:
            return None

    def _measure_lag(self) -> None:
        # A subscriber may be allowed to read the results and not the input. Its lag is then unknown.
        with suppress(UserError):
            ends = self._cluster.offsets(self._input, "latest")
            result = self.feed.results.importance
            all_covered = result and all(str(partition) in result.offsets for partition in ends)
            starts = {} if all_covered else self._cluster.offsets(self._input, "earliest")
            with self.lock:
                self.feed.measure_lag(starts, ends, time.time())


def _kind(analysis: type[Analysis[Any]]) -> type[Message]:
    kind: type[Message] = analysis.MESSAGE
    return kind
