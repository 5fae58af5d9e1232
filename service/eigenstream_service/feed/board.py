"""What a subscriber knows: the latest results, their history, and whether they keep up with the input."""

from collections import deque
from collections.abc import Mapping
from typing import Literal

import numpy as np

from eigenstream_service.feed.history import MAX_POINTS, History
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result

State = Literal["connecting", "disconnected", "unreadable", "waiting", "live", "idle", "stale"]

# A result is overdue after three of its usual intervals, kept within these bounds.
_PATIENCE_SECONDS = (15.0, 300.0)
_QUIET_SECONDS = 5


class Board:
    """It is told the time, in seconds since the epoch, and holds a bounded amount however long it runs."""

    def __init__(self) -> None:
        self.importance: ImportanceResult | None = None
        self.pca: PcaResult | None = None
        self.history = History()
        self.drift_scores: deque[tuple[float, float]] = deque(maxlen=MAX_POINTS)
        self.last_alarm: PcaResult | None = None
        self.lag: int | None = None
        self.lags: deque[tuple[float, int]] = deque(maxlen=MAX_POINTS)
        self.loaded = False
        self.outage: str | None = None
        self.unreadable: set[str] = set()
        self._generation = 0
        self._heard_at = self._level_at = 0.0

    def take(self, result: Result, now: float) -> bool:
        """Show a result, unless it goes backwards, as an evicted publisher's last one may."""
        if result.generation < self._generation:
            return False
        if result.generation > self._generation:
            self._start_generation(result.generation)
        shown = self.importance if isinstance(result, ImportanceResult) else self.pca
        if shown and any(result.offsets.get(key, 0) < offset for key, offset in shown.offsets.items()):
            return False
        if isinstance(result, ImportanceResult):
            self.importance = result
            self.history.add(result)
            # The publisher's clock may differ from ours, so it only dates what came before we looked.
            self._heard_at = now if self.loaded else min(now, result.timestamp.timestamp())
        elif isinstance(result, PcaResult):
            self._take_pca(result)
        return True

    def measure_lag(self, starts: Mapping[int, int], ends: Mapping[int, int], now: float) -> None:
        """Compare the input's end offsets with the result's. `starts` stands in where it has none."""
        covered = self.importance.offsets if self.importance else {}
        self.lag = sum(max(0, end - covered.get(str(key), starts.get(key, 0))) for key, end in ends.items())
        if not self.lags or now > self.lags[-1][0]:
            self.lags.append((now, self.lag))
        if not self.lag:
            self._level_at = now

    def age(self, now: float) -> float:
        """Seconds since the last importance result."""
        return max(0, now - self._heard_at)

    def state(self, now: float) -> State:
        if self.outage:
            return "disconnected"
        if not self.loaded:
            return "connecting"
        if self.unreadable:
            return "unreadable"
        if self.importance is None:
            return "waiting"
        # The service is silent while nothing changes, so silence is a fault only if records are waiting.
        if self.lag == 0:
            return "idle" if self.age(now) > _QUIET_SECONDS else "live"
        return "stale" if min(self.age(now), now - self._level_at) > self._patience() else "live"

    def throughput(self, now: float) -> float | None:
        """Records a second that reach the result, or None while that is unknown."""
        state = self.state(now)
        if state in ("idle", "stale"):
            return 0
        rates = self.history.rates()
        return float(rates[-1]) if state == "live" and len(rates) > 1 else None

    def _patience(self) -> float:
        gaps = np.diff(self.history.times()[-10:])
        return float(np.clip(3 * np.median(gaps) if len(gaps) else 0, *_PATIENCE_SECONDS))

    def _take_pca(self, result: PcaResult) -> None:
        self.pca, time = result, result.timestamp.timestamp()
        if result.drift and (not self.drift_scores or time > self.drift_scores[-1][0]):
            self.drift_scores.append((time, result.drift.score))
        if result.drift and result.drift.alarm:
            self.last_alarm = result

    def _start_generation(self, generation: int) -> None:
        self._generation = generation
        self.importance = self.pca = self.last_alarm = None
        self.history = History()
        self.drift_scores.clear()
