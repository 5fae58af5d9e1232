"""A topic's results as they arrive, and whether they keep up with the input."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from eigenstream_service.feed.fields import nothing_usable
from eigenstream_service.feed.history import Timeline, rates
from eigenstream_service.feed.results import Results
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.importance import ImportanceResult

State = Literal["connecting", "disconnected", "unreadable", "waiting", "empty", "live", "idle", "stale"]

# A result is overdue after three of its usual intervals, kept within these bounds.
_OVERDUE_SECONDS = (15.0, 300.0)
# With no lag and no result for this long, the input has gone quiet. Results come each second by default.
_QUIET_SECONDS = 5


class Feed:
    """It is told the time, in seconds since the epoch. A `Follower` fills it.

    Attributes:
        loaded: Whether the topics' past has been read.
        outage: Why Kafka cannot be read.
        unreadable: The topics whose last message was not a result.
        forbidden: For each optional topic that cannot be read, its kind of message and the reason.
    """

    def __init__(self) -> None:
        self.results = Results()
        self.lag: int | None = None
        self.lags = Timeline[int]()
        self.loaded = False
        self.outage: str | None = None
        self.unreadable: set[str] = set()
        self.forbidden: dict[str, tuple[type[Message], str]] = {}
        self._heard_at = self._caught_up_at = 0.0

    def take(self, message: Message, now: float, key: str = "") -> bool:
        """Whether the message is news. One from before a reset is not."""
        generation = getattr(message, "generation", self.results.generation)
        if generation > self.results.generation:
            self.results = Results(generation)
        if generation < self.results.generation or not self.results.take(message, key):
            return False
        if isinstance(message, ImportanceResult):
            # The publisher's clock may differ from ours, so it only dates what came before we looked.
            self._heard_at = now if self.loaded else min(now, message.timestamp.timestamp())
        return True

    def measure_lag(self, starts: Mapping[int, int], ends: Mapping[int, int], now: float) -> None:
        """Compare the input's end offsets with the result's. `starts` stands in where it has none."""
        covered = self.results.importance.offsets if self.results.importance else {}
        self.lag = sum(max(0, end - covered.get(str(key), starts.get(key, 0))) for key, end in ends.items())
        self.lags.add(now, self.lag)
        if not self.lag:
            self._caught_up_at = now

    def age(self, now: float) -> float:
        """Seconds since the last importance result."""
        return max(0, now - self._heard_at)

    def state(self, now: float) -> State:
        result = self.results.importance
        if self.outage:
            return "disconnected"
        if not self.loaded:
            return "connecting"
        if self.unreadable:
            return "unreadable"
        if result is None:
            return "waiting"
        # The service is silent while nothing changes, so silence is a fault only if records are waiting.
        if self.lag != 0 and min(self.age(now), now - self._caught_up_at) > self._overdue_after():
            return "stale"
        if nothing_usable(result):
            return "empty"
        return "idle" if self.lag == 0 and self.age(now) > _QUIET_SECONDS else "live"

    def throughput(self, now: float) -> float | None:
        """Records a second that reach the result, or None while that is unknown."""
        state = self.state(now)
        if state in ("empty", "idle", "stale"):
            return 0
        latest = rates(self.results.records)[-1] if state == "live" else np.nan
        return None if np.isnan(latest) else float(latest)

    def _overdue_after(self) -> float:
        gaps = np.diff(list(self.results.records.times)[-10:])
        return float(np.clip(3 * np.median(gaps) if len(gaps) else 0, *_OVERDUE_SECONDS))
