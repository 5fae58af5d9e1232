"""Each series' latest result, cut down so that tens of thousands fit in memory."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.messages.base import MAX_LISTED
from eigenstream_service.messages.keys import SeriesResult

# How many of the features that drift a table's row has room for.
_NAMED = 3


@dataclass(frozen=True, slots=True)
class SeriesSummary:
    """What the views show of one series.

    Attributes:
        score: Its drift score, or None while it has no baseline.
        features: At most 100 of its `n_features`, most important first.
        shares, means: (len(features),), in the same order.
    """

    key: str
    records: int
    last_seen: float | None
    status: str
    alarm: bool
    score: float | None
    drifting: list[str]
    n_features: int
    features: list[str]
    shares: NDArray[np.float64]
    means: NDArray[np.float64]

    @classmethod
    def of(cls, result: SeriesResult) -> Self:
        shares, drift = np.array(result.importance), result.drift
        best = np.argsort(-shares, kind="stable")[:MAX_LISTED]
        return cls(
            key=result.key,
            records=result.records,
            last_seen=result.last_seen.timestamp() if result.last_seen else None,
            status=result.status,
            alarm=bool(drift and drift.alarm),
            score=drift.score if drift else None,
            drifting=drift.features[:_NAMED] if drift and drift.alarm else [],
            n_features=len(result.features),
            # Series mostly have the same names, and interned ones are stored once.
            features=[sys.intern(result.features[column]) for column in best.tolist()],
            shares=shares[best],
            means=np.array(result.mean, np.float64)[best],
        )

    @property
    def leader(self) -> str | None:
        return self.features[0] if self.status == "ok" and self.features else None


def worst_first(series: Iterable[SeriesSummary]) -> list[SeriesSummary]:
    """Those in an episode, then the rest by drift score, then those with no baseline."""
    return sorted(series, key=lambda each: (not each.alarm, 1 if each.score is None else -each.score, each.key))
