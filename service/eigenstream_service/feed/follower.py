"""Keep a board up to date from the result topics and the input's end offsets."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import ValidationError

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.feed.board import Board
from eigenstream_service.feed.history import MAX_POINTS
from eigenstream_service.messages import ImportanceResult, PcaResult, Result
from eigenstream_service.records import Record
from eigenstream_service.settings.connection import TopicSettings

if TYPE_CHECKING:
    from eigenstream_service.kafka import Cluster, Tail

_POLL_SECONDS = 0.25
_LAG_SECONDS = 1
# How much of each topic's past is read at the start, at most.
_BACKLOG_BYTES = 8_000_000


class Follower:
    """One thread calls `step`. Another may read `board` while it holds `lock`."""

    def __init__(
        self,
        cluster: "Cluster",
        settings: TopicSettings,
        backlog: int = MAX_POINTS,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.board = Board()
        self.lock = threading.Lock()
        self._cluster, self._input, self._backlog, self._clock = cluster, settings.topic, backlog, clock
        self._models: dict[str, type[Result]] = {
            settings.importance_topic: ImportanceResult,
            settings.pca_topic: PcaResult,
        }
        self._tails: dict[str, Tail] = {}
        self._checked_at = 0.0

    def step(self) -> list[Result]:
        """Wait a moment for results, and return those that the board took. An outage goes on the board."""
        taken: list[Result] = []
        try:
            for topic, tail in self._tails.items():
                taken += self._take(topic, tail.poll(_POLL_SECONDS / 2))
            if not self._tails:
                time.sleep(_POLL_SECONDS if self._checked_at else 0)
            if abs(self._clock() - self._checked_at) >= _LAG_SECONDS:
                self._checked_at = self._clock()
                for topic in self._models.keys() - self._tails.keys():
                    taken += self._open(topic)
                self._measure_lag()
                with self.lock:
                    self.board.loaded, self.board.outage = True, None
        except (UnavailableError, UserError) as error:
            with self.lock:
                self.board.outage = str(error).rstrip(".")
            time.sleep(_POLL_SECONDS)
        return taken

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()

    def _open(self, topic: str) -> list[Result]:
        """Start a little in the past, so that the charts have something to show at once."""
        if self._cluster.describe(topic) is None:
            return []
        tail, recent = self._last(topic, 1)
        size = max((len(record.value or b"") for record in recent), default=0)
        if size and (count := min(self._backlog, _BACKLOG_BYTES // size)) > 1:
            tail.close()
            tail, recent = self._last(topic, count)
        self._tails[topic] = tail
        return self._take(topic, recent)

    def _last(self, topic: str, count: int) -> tuple["Tail", list[Record]]:
        tail = self._cluster.tail(topic, last=count)
        try:
            return tail, sorted(tail.catch_up(), key=lambda record: record.timestamp)
        except BaseException:
            tail.close()
            raise

    def _take(self, topic: str, records: list[Record]) -> list[Result]:
        taken = []
        for value in (record.value for record in records if record.value is not None):
            try:
                result = self._models[topic].model_validate_json(value)
            except ValidationError:
                with self.lock:
                    self.board.unreadable.add(topic)
                continue
            with self.lock:
                self.board.unreadable.discard(topic)
                if self.board.take(result, self._clock()):
                    taken.append(result)
        return taken

    def _measure_lag(self) -> None:
        # A subscriber may be allowed to read the results and not the input. Its lag is then unknown.
        with suppress(UserError):
            ends = self._cluster.offsets(self._input, "latest")
            result = self.board.importance
            all_covered = result and all(str(partition) in result.offsets for partition in ends)
            starts = {} if all_covered else self._cluster.offsets(self._input, "earliest")
            with self.lock:
                self.board.measure_lag(starts, ends, self._clock())
