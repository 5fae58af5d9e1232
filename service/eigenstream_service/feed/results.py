"""The latest messages of every analysis, and the history that the charts draw."""

from collections.abc import Callable, Mapping
from heapq import nsmallest
from typing import Any, NamedTuple, Self, TypeVar

from eigenstream_service.feed.history import ShareHistory, Timeline, depth
from eigenstream_service.feed.rankings import rankings
from eigenstream_service.feed.series import SeriesSummary
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.drift import Episode
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.keys import SeriesResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result

T = TypeVar("T")

# With its histograms, an episode takes up to 30 kB.
MAX_EPISODES = 1000


class Alarm(NamedTuple):
    """What is drifting now. `since` is in seconds since the epoch, and `keys` names the series."""

    since: float
    keys: list[str]
    features: list[str]


class Results:
    """One generation's results, from topics or from a file. It holds a bounded amount however long it is fed.

    Attributes:
        shares: By target, and under None for what moves together, each ranking's history.
        episodes, series: By their messages' keys.
    """

    def __init__(self, generation: int = 0) -> None:
        self.generation = generation
        self.importance: ImportanceResult | None = None
        self.pca: PcaResult | None = None
        self.records = Timeline[int]()
        self.shares: dict[str | None, ShareHistory] = {}
        self.drift_scores = Timeline[float]()
        self.episodes: dict[str, Episode] = {}
        self.series: dict[str, SeriesSummary] = {}
        self._snapshot_alarm: Alarm | None = None
        self._derived: dict[type[Message], dict[object, Any]] = {}

    @classmethod
    def of(cls, importance: ImportanceResult, pca: PcaResult, keyed: Mapping[str, Mapping[str, Message]]) -> Self:
        """`keyed` holds each keyed analysis's messages by key."""
        results = cls(importance.generation)
        results.take(importance)
        results.take(pca)
        for messages in keyed.values():
            for key, message in messages.items():
                results.take(message, key)
        return results

    def take(self, message: Message, key: str = "") -> bool:
        """Keep a message, unless it goes backwards, as an evicted publisher's last one may."""
        match message:
            case ImportanceResult() if _follows(message, self.importance):
                self._take_importance(message)
            case PcaResult() if _follows(message, self.pca):
                self._take_pca(message)
            case Episode():
                self.episodes[key] = message
                # Trimming in bulk keeps a burst of episodes from costing a sort each.
                if len(self.episodes) > 2 * MAX_EPISODES:
                    self.episodes = dict(self._most_urgent())
            case SeriesResult():
                self.series[key] = SeriesSummary.of(message)
            case _:
                return False
        self._derived.pop(type(message), None)
        return True

    def remove(self, kind: type[Message], key: str) -> None:
        """Apply a tombstone from the topic of this kind of message."""
        if kind is Episode:
            self.episodes.pop(key, None)
        elif kind is SeriesResult:
            self.series.pop(key, None)
        self._derived.pop(kind, None)

    def cached(self, kind: type[Message], derive: Callable[["Results"], T]) -> T:
        """`derive(self)`, which is computed again only after the messages of this kind have changed."""
        derived = self._derived.setdefault(kind, {})
        if derive not in derived:
            derived[derive] = derive(self)
        found: T = derived[derive]
        return found

    def alarm(self) -> Alarm | None:
        """Episodes are published at once, so the snapshots' alarm counts only where their topic is missing."""
        if not self.episodes:
            return self._snapshot_alarm
        open_now = sorted((e for e in self.episodes.values() if e.outcome == "open"), key=lambda e: -e.score)
        if not open_now:
            return None
        return Alarm(
            min(episode.started for episode in open_now).timestamp(),
            list(dict.fromkeys(episode.key for episode in open_now if episode.key is not None)),
            list(dict.fromkeys(name for episode in open_now for name in episode.features)),
        )

    def listed_episodes(self) -> list[Episode]:
        """At most `MAX_EPISODES`: the open ones, then the ended ones, each latest first."""
        return [episode for _, episode in self._most_urgent()]

    def _most_urgent(self) -> list[tuple[str, Episode]]:
        def place(item: tuple[str, Episode]) -> tuple[bool, float, int]:
            episode = item[1]
            # Offsets decide where times are equal, as in a file that has none.
            return episode.outcome != "open", -episode.started.timestamp(), -sum(episode.offsets.values())

        return nsmallest(MAX_EPISODES, self.episodes.items(), key=place)

    def _take_importance(self, result: ImportanceResult) -> None:
        self.importance, time, keep = result, result.timestamp.timestamp(), depth(result)
        self.records.add(time, result.records, keep)
        earlier, self.shares = self.shares, {}
        for ranking in rankings(result):
            history = self.shares[ranking.target] = earlier.get(ranking.target) or ShareHistory()
            history.add(time, ranking, keep)

    def _take_pca(self, result: PcaResult) -> None:
        self.pca, time, drift = result, result.timestamp.timestamp(), result.drift
        since = self._snapshot_alarm.since if self._snapshot_alarm else time
        self._snapshot_alarm = Alarm(since, [], drift.features) if drift and drift.alarm else None
        if drift:
            self.drift_scores.add(time, drift.score, depth(result))


def _follows(result: Result, shown: Result | None) -> bool:
    return shown is None or all(result.offsets.get(key, 0) >= offset for key, offset in shown.offsets.items())
