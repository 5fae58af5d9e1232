"""Keep a board up to date from the result topics and the input's end offsets."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from pydantic import ValidationError

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.feed.board import Board
from eigenstream_service.feed.history import MAX_POINTS
from eigenstream_service.kafka import Cluster, Tail
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result
from eigenstream_service.records import Record
from eigenstream_service.settings.connection import TopicSettings

_POLL_SECONDS = 0.25
_LAG_SECONDS = 1
# How much of each topic's past is read at the start, at most.
_BACKLOG_BYTES = 8_000_000


class Follower:
    """One thread calls `step`. Another may read `board` while it holds `lock`."""

    def __init__(self, cluster: Cluster, settings: TopicSettings) -> None:
        self.board = Board()
        self.lock = threading.Lock()
        self._cluster, self._input = cluster, settings.topic
        self._models: dict[str, type[Result]] = {
            settings.importance_topic: ImportanceResult,
            settings.pca_topic: PcaResult,
        }
        self._tails: dict[str, Tail] = {}
        self._check_due = 0.0

    def step(self) -> list[Result]:
        """Wait a moment for results, and return those that the board took. An outage goes on the board."""
        taken: list[Result] = []
        try:
            for topic, tail in self._tails.items():
                taken += self._take(topic, tail.poll(_POLL_SECONDS / 2))
            if self.board.loaded and not self._tails:
                time.sleep(_POLL_SECONDS)
            if time.monotonic() >= self._check_due:
                self._check_due = time.monotonic() + _LAG_SECONDS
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

    def _open(self, topic: str) -> Iterable[Result]:
        """Start a little in the past, so that the charts have something to show. Only the latest is news."""
        if self._cluster.describe(topic) is None:
            return ()
        with closing(self._cluster.tail(topic, last=2)) as sample:
            size = max((len(record.value or b"") for record in sample.catch_up()), default=0)
        count = max(1, min(MAX_POINTS, _BACKLOG_BYTES // (size + 1)))
        self._tails[topic] = self._cluster.tail(topic, last=count)
        return deque(self._take(topic, self._tails[topic].catch_up()), maxlen=1)

    def _take(self, topic: str, records: Iterable[Record]) -> Iterator[Result]:
        for value in (record.value for record in records if record.value is not None):
            try:
                result = self._models[topic].model_validate_json(value)
            except ValidationError:
                with self.lock:
                    self.board.unreadable.add(topic)
                continue
            with self.lock:
                self.board.unreadable.discard(topic)
                forwards = self.board.take(result, time.time())
            if forwards:
                yield result

    def _measure_lag(self) -> None:
        # A subscriber may be allowed to read the results and not the input. Its lag is then unknown.
        with suppress(UserError):
            ends = self._cluster.offsets(self._input, "latest")
            result = self.board.importance
            all_covered = result and all(str(partition) in result.offsets for partition in ends)
            starts = {} if all_covered else self._cluster.offsets(self._input, "earliest")
            with self.lock:
                self.board.measure_lag(starts, ends, time.time())
