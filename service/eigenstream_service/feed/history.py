"""Recent results, cut down to what the charts need."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.messages.importance import ImportanceResult

MAX_POINTS = 600
# 16 MB of float32: the full 600 results up to 6,990 features, and 128 of them at 32,768.
MAX_SHARES = 2**22
# Other replicas' records reach a result a checkpoint at a time, so a shorter window would show their rhythm.
RATE_SECONDS = 10


class _Point(NamedTuple):
    time: float
    records: int
    shares: NDArray[np.float32]


class History:
    """The importance results of one generation. Shares stay aligned to the latest result's features."""

    def __init__(self) -> None:
        self.features: list[str] = []
        self.columns: dict[str, int] = {}
        self._points: deque[_Point] = deque()

    def add(self, result: ImportanceResult) -> None:
        if result.features != self.features:
            self._realign(result.features)
        time = result.timestamp.timestamp()
        # A new publisher's clock may be behind the old one's, and a chart's times must rise.
        while self._points and self._points[-1].time >= time:
            self._points.pop()
        shares = np.array(result.importance, np.float32)
        if result.status != "ok":
            shares.fill(np.nan)
        self._points.append(_Point(time, result.records, shares))
        self._trim(len(shares))

    def times(self) -> NDArray[np.float64]:
        """(points,) seconds since the epoch, rising."""
        return np.array([point.time for point in self._points])

    def shares(self, columns: Sequence[int]) -> NDArray[np.float32]:
        """(columns, points); NaN where a feature was absent or there was no ranking."""
        picked = np.array(columns, np.intp)
        rows = np.array([point.shares[picked] for point in self._points], np.float32)
        return rows.reshape(len(self._points), len(picked)).T

    def rates(self) -> NDArray[np.float64]:
        """(points,) records a second leading up to each point; NaN for the first."""
        times, records = self.times(), np.array([point.records for point in self._points], np.float64)
        since = np.maximum(0, np.searchsorted(times, times - RATE_SECONDS, side="right") - 1)
        with np.errstate(invalid="ignore"):
            rates: NDArray[np.float64] = np.maximum(0, records - records[since]) / (times - times[since])
        return rates

    def fallen(self, count: int) -> list[int]:
        """The columns that lost most, among those that now hold under half of what they once did."""
        sample = list(self._points)[:: len(self._points) // 32 + 1]
        peak, now = np.fmax.reduce([point.shares for point in sample]), self._points[-1].shares
        # Noise halves all the time; only a feature that once held more than an equal share has a story.
        candidates = np.flatnonzero((now < peak / 2) & (peak * len(peak) > 1))
        worst: list[int] = candidates[np.argsort((now - peak)[candidates])[:count]].tolist()
        return worst

    def _realign(self, features: list[str]) -> None:
        self._trim(len(features))
        # An unknown name gets -1, which picks the NaN appended below.
        sources = np.array([self.columns.get(name, -1) for name in features], np.intp)
        self._points = deque(
            point._replace(shares=np.append(point.shares, np.float32(np.nan))[sources]) for point in self._points
        )
        self.features, self.columns = features, {name: index for index, name in enumerate(features)}

    def _trim(self, width: int) -> None:
        while len(self._points) > min(MAX_POINTS, MAX_SHARES // max(1, width)):
            self._points.popleft()
