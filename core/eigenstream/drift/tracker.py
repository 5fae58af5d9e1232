"""Windows, alarms, and when the baseline moves on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from eigenstream.answers.spectrum import Indices, Mask
from eigenstream.drift.baseline import BASELINE_RECORDS, established, length, take_baseline
from eigenstream.drift.limits import judge
from eigenstream.drift.state import State, read, write
from eigenstream.drift.totals import Part, measure
from eigenstream.summary.summary import Summary

WINDOW_RECORDS = 64
_OUTGROWN = 1.5
# A window lighter than this share of the stream is lost in the rounding of the totals.
_LIGHTEST_WINDOW = 1e-9


@dataclass(frozen=True)
class DriftReport:
    """The verdict on one window."""

    alarm: bool
    """Whether one feature was stuck or over its limit in this window and in the one before."""
    score: float
    """The worst feature's ratio to its limit; above 1 is over the limit."""
    features: list[int]
    """The columns that are stuck or over their limit, worst first."""
    records: int
    """How many records of positive weight the window holds."""


class DriftTracker:
    """Follows a growing summary, and judges what it has gained each time against an earlier state of it."""

    def __init__(self) -> None:
        self._state: State | None = None

    @property
    def due(self) -> int:
        """How many records the stream must hold before `update` can have anything new to say."""
        return BASELINE_RECORDS if self._state is None else self._state.records + WINDOW_RECORDS

    @property
    def report(self) -> DriftReport | None:
        """The verdict on the last window that closed."""
        state = self._state
        if state is None or not state.window_records:
            return None
        over = np.flatnonzero(state.scores > 1)
        worst_first = over[np.argsort(-state.scores[over], kind="stable")]
        score = float(state.scores.max(initial=0.0))
        return DriftReport(state.alarm, score, worst_first.tolist(), state.window_records)

    def update(self, summary: Summary, keep: Mask, parts: Mapping[int, Part] | None = None) -> DriftReport | None:
        """Close a window if `summary` has gained 64 records since the last one, and give the latest report.

        `keep` (m,) marks the columns to watch. If `summary` is a merge, `parts` are its partitions: with
        them, a run of records from one unusual partition is not taken for drift.
        """
        if summary.weighted_records < self.due or not summary.n_features:
            return self.report
        parts = parts or {0: Part(summary, np.arange(summary.n_features))}
        state = self._state
        if state is None or self._close_window(state, summary, keep, parts):
            self._advance(summary, keep, parts)
        return self.report

    def reindexed(self, positions: Indices, n_features: int) -> "DriftTracker":
        """A tracker whose column `positions[j]` is this one's column j. Other columns are new."""
        tracker = DriftTracker()
        tracker._state = self._state and self._state.reindexed(positions, n_features)
        return tracker

    def to_bytes(self) -> bytes:
        """Everything that a restored tracker needs to give the same reports."""
        return write(self._state)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "DriftTracker":
        """Restore a tracker. Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
        tracker = cls()
        tracker._state = read(data)
        return tracker

    def _close_window(self, state: State, summary: Summary, keep: Mask, parts: Mapping[int, Part]) -> bool:
        """Judge the window if there is one. True if the baseline should now advance."""
        partitions = state.baseline.partitions.tolist()
        if not all(key in parts for key in partitions):
            return False
        unit, time = _reckoning(summary)
        fade = state.unit / unit * 2.0 ** (min(state.time - time, 0.0) / (summary.config.half_life or 1.0))
        # A feature can stray so far that its z squared overflows. It then gets the highest score.
        with np.errstate(over="ignore", invalid="ignore"):
            totals, _ = measure(state.baseline, [parts[key] for key in partitions], summary)
            window = totals.since(state.mark, fade)
        if np.any(window.records < 0):
            # After a restart, a partition may be behind what had been seen of it.
            return False

        baseline_weight = state.baseline_weight * fade
        outgrown = summary.total_weight >= _OUTGROWN * baseline_weight
        too_light = window.weights.sum() <= _LIGHTEST_WINDOW * totals.weights.sum()
        if window.records.sum() < WINDOW_RECORDS or too_light:
            return established(parts) != partitions and (outgrown or not np.any(state.scores > 1))

        scores = (judge(state.baseline, window, summary) * keep).astype(np.float32)
        over, was_over = scores > 1, state.scores > 1
        self._state = State(
            baseline=state.baseline,
            baseline_weight=baseline_weight,
            mark=totals,
            unit=unit,
            time=time,
            records=summary.weighted_records,
            scores=scores,
            alarm=bool(np.any(over & was_over)),
            window_records=int(window.records.sum()),
        )
        # One large window can outgrow the baseline, but the alarm still needs its second look.
        return not over.any() or bool(outgrown and was_over.any())

    def _advance(self, summary: Summary, keep: Mask, parts: Mapping[int, Part]) -> None:
        if length(summary) < BASELINE_RECORDS:
            return
        baseline, mark = take_baseline(summary, keep, parts)
        last, (unit, time) = self._state, _reckoning(summary)
        self._state = State(
            baseline=baseline,
            baseline_weight=summary.total_weight,
            mark=mark,
            unit=unit,
            time=time,
            records=summary.weighted_records,
            scores=last.scores if last else np.zeros(summary.n_features, dtype=np.float32),
            alarm=last.alarm if last else False,
            window_records=last.window_records if last else 0,
        )


def _reckoning(summary: Summary) -> tuple[float, float]:
    """The unit of a summary's weights, and the time to which they are aged."""
    return summary.absolute_weight / summary.total_weight or 1.0, summary.newest or 0.0
