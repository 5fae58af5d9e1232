"""What is told about drift. These structs are also saved, so a field may be added but never renamed."""

from dataclasses import dataclass
from typing import Literal

import msgspec

Kind = Literal["level", "spread", "distribution", "category", "stuck", "missing", "relation", "silent", "joint"]
Outcome = Literal["open", "recovered", "accepted"]

MAX_CHANGES = 100
MAX_HISTOGRAMS = 10
"""How many changes an episode lists, and how many of those have a histogram."""


class Histogram(msgspec.Struct, frozen=True):
    """The shares of records in bins, which lie between `edges` for a number and have `labels` for a category."""

    before: list[float]
    after: list[float]
    edges: list[float] = []
    labels: list[str] = []


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one feature differs from its baseline. docs/drift.md says what `before` and `after` hold for each kind.

    Attributes:
        feature: None for the kinds `silent` and `joint`.
        score: 1, plus the size of the change in standard deviations.
        value: For a category, the value whose share changed most.
    """

    feature: str | None
    kind: Kind
    before: float | None
    after: float | None
    score: float
    value: str | None = None
    histogram: Histogram | None = None


class Place(msgspec.Struct, frozen=True, array_like=True):
    """Where a record is in its stream."""

    offset: int
    time: float


class Episode(msgspec.Struct, frozen=True):
    """A stretch of one series that differs from its baseline.

    Attributes:
        ordinal: How many earlier episodes of the series began on the same day of record time.
        first, alarm, last: The records at which it began and was found, and the last so far that was off.
        score: The worst that any change has had so far.
        changes: Worst first, over the whole episode.
    """

    key: str | None
    ordinal: int
    outcome: Outcome
    first: Place
    alarm: Place
    last: Place
    score: float
    changes: list[Change]

    @property
    def features(self) -> list[str]:
        return [change.feature for change in self.changes if change.feature is not None]


@dataclass(frozen=True)
class DriftReport:
    """How a stream stands after one call of `DriftMonitor.update`."""

    alarm: bool
    """Whether an episode is open, or was found during the call."""
    score: float
    """Below 1, how near the nearest test is to its limit. In an alarm, the score of the worst change."""
    features: list[int]
    """The columns held responsible, worst first."""
    records: int
    """How many records of positive weight have been judged since the last report."""


def combined(earlier: list[Change], later: list[Change]) -> list[Change]:
    """One change for each feature, worst first: its later description."""
    latest = {(change.feature, change.feature or change.kind): change for change in [*earlier, *later]}
    ranked = sorted(latest.values(), key=lambda change: (-change.score, change.feature or ""))
    whole = [change for change in ranked[MAX_CHANGES:] if change.feature is None]
    ranked = ranked[: MAX_CHANGES - len(whole)] + whole
    return ranked[:MAX_HISTOGRAMS] + without_histograms(ranked[MAX_HISTOGRAMS:])


def without_histograms(changes: list[Change]) -> list[Change]:
    return [msgspec.structs.replace(change, histogram=None) if change.histogram else change for change in changes]
