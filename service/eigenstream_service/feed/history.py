"""Recent results, cut down to what the charts need."""

from collections import deque
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.feed.rankings import Ranking
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result

T = TypeVar("T")

MAX_POINTS = 600
# This bounds both what is kept (16 MB of float32) and what is read back from Kafka at a start (about 150 MB).
MAX_NUMBERS = 2**22
# Other replicas' records reach a result a checkpoint at a time, so a shorter window would show their rhythm.
RATE_SECONDS = 10
# Over less time than this, a rate mostly shows how the records happened to be batched.
_SHORTEST_RATE_SECONDS = 2


def depth(result: Result) -> int:
    """How many results of this size make up a history.

    A live view keeps this many and a new one reads this many back, so both show the same. Importance gets the full
    600 up to 6,990 features, and 128 at 32,768.
    """
    vectors = 3 + len(result.components) if isinstance(result, PcaResult) else 1
    return max(1, min(MAX_POINTS, MAX_NUMBERS // max(1, vectors * len(result.features))))


class Timeline(Generic[T]):
    """The latest values of something, with their times in seconds since the epoch, rising."""

    def __init__(self) -> None:
        self.times: deque[float] = deque()
        self.values: deque[T] = deque()

    def add(self, time: float, value: T, keep: int = MAX_POINTS) -> None:
        # A new publisher's clock may be behind the old one's, and a chart's times must rise.
        while self.times and self.times[-1] >= time:
            self.times.pop()
            self.values.pop()
        self.times.append(time)
        self.values.append(value)
        self.trim(keep)

    def trim(self, keep: int) -> None:
        while len(self.times) > keep:
            self.times.popleft()
            self.values.popleft()


def rates(records: Timeline[int]) -> NDArray[np.float64]:
    """(points,) records a second leading up to each point, or NaN where it is too early to say."""
    times, counts = np.array(records.times), np.array(records.values, np.float64)
    since = np.searchsorted(times, times - RATE_SECONDS, side="right") - 1
    # What follows a stream's first result is the backlog from while the service started, so no window holds it.
    since = np.minimum(np.maximum(1, since), np.arange(len(times)))
    seconds = times - times[since]
    found: NDArray[np.float64] = np.maximum(0, counts - counts[since]) / np.where(
        seconds < _SHORTEST_RATE_SECONDS, np.nan, seconds
    )
    return found


class ShareHistory:
    """One ranking over time. Shares stay aligned to the latest result's features."""

    def __init__(self) -> None:
        self.features: Sequence[str] = []
        self.columns: dict[str, int] = {}
        self.points = Timeline[NDArray[np.float32]]()

    def add(self, time: float, ranking: Ranking, keep: int = MAX_POINTS) -> None:
        if ranking.features != self.features:
            self.points.trim(keep)
            self._realign(ranking.features)
        shares = np.array(ranking.shares, np.float32)
        if not ranking.meaningful:
            shares.fill(np.nan)
        self.points.add(time, shares, keep)

    def shares(self, names: Sequence[str]) -> NDArray[np.float32]:
        """(names, points); NaN where a feature was absent or there was no ranking."""
        picked = np.array([self.columns[name] for name in names], np.intp)
        rows = np.array([shares[picked] for shares in self.points.values], np.float32)
        return rows.reshape(len(self.points.times), len(picked)).T

    def notable(self, leading: int = 5, fallen: int = 3) -> list[str]:
        """The leaders, then the features that lost most among those that hold under half of what they once did."""
        points = list(self.points.values)
        peak, now = np.fmax.reduce(points[:: len(points) // 32 + 1]), points[-1]
        if np.isnan(now).all():
            return []
        # Noise halves all the time; only a feature that once held more than an equal share is worth a line.
        halved = np.flatnonzero((now < peak / 2) & (peak * len(peak) > 1))
        columns = [*np.argsort(-now, kind="stable")[:leading], *halved[np.argsort((now - peak)[halved])[:fallen]]]
        return [self.features[column] for column in dict.fromkeys(columns)]

    def _realign(self, features: Sequence[str]) -> None:
        # An unknown name gets -1, which picks the NaN appended below.
        sources = np.array([self.columns.get(name, -1) for name in features], np.intp)
        self.points.values = deque(np.append(shares, np.float32(np.nan))[sources] for shares in self.points.values)
        self.features, self.columns = features, {name: index for index, name in enumerate(features)}
