"""When to publish and when to checkpoint. These are told the time, and never read a clock."""

from collections.abc import Callable
from dataclasses import dataclass, field

Clock = Callable[[], float]
"""Seconds that never go back, like `time.monotonic`."""

CONFIRM_SECONDS = 4.0
"""How long the brokers may acknowledge nothing before a replica reports "not ready". It then waits on."""


@dataclass
class Cadence:
    """Something that is done at most once in an interval."""

    interval: float
    due: float = 0.0

    def done(self, started: float, stretched: float = 0.0) -> None:
        self.due = started + max(self.interval, stretched)


@dataclass
class Rest:
    """Keeps publishing to a tenth of the time, by resting nine times as long as it took."""

    until: float = 0.0
    _costs: dict[str, float] = field(default_factory=dict)

    def after(self, kind: str, now: float, cost: float) -> None:
        # The lesser of two, since a single slow round is usually code being compiled or imported.
        self.until = now + 9 * min(cost, self._costs.get(kind, 0.0))
        self._costs[kind] = cost
