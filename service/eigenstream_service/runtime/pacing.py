"""When to publish and when to checkpoint. These are told the time, and never read a clock."""

from dataclasses import dataclass, field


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
