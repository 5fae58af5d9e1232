"""How far each feature of a window may stray from the baseline."""

import numpy as np

from eigenstream.arrays import Floats
from eigenstream.drift.baseline import Baseline
from eigenstream.drift.totals import Totals
from eigenstream.summary.summary import Summary

_LEAST_RESIDUAL = 0.01
_ORDINARY_PEAK = 25.0  # Five standard deviations.
_STUCK_MOVES = 12
_LARGEST_SCORE = 1e12


def judge(baseline: Baseline, window: Totals, merged: Summary) -> Floats:
    """(m,) each feature's ratio to its limit in the window; above 1 is over the limit."""
    # A feature that the window or the baseline lacks gives 0 / 0, and is not judged.
    with np.errstate(all="ignore"):
        tests = _Comparison(baseline, window, merged)
        spread, relation = tests.spread(), tests.relation()
        # A feature that moves upsets its relatives' residuals as much as its own, but only it fails twice.
        scores = np.where(np.minimum(spread, relation) > 1, spread + relation, np.fmax(spread, relation))
        scores = np.where(baseline.constant, tests.departure(), scores)
        scores[np.isinf(baseline.peak_of(merged))] = _LARGEST_SCORE
        scores = np.minimum(np.nan_to_num(scores), _LARGEST_SCORE) + tests.stillness()
    return np.where(tests.presence > 1e-9, scores, 0.0)


class _Comparison:
    """One window beside the baseline. Each test gives (m,) ratios to a limit."""

    def __init__(self, baseline: Baseline, window: Totals, merged: Summary) -> None:
        self.baseline, self.window = baseline, window
        self.weight = window.weights.sum()
        self.presence = window.observed / self.weight
        self.observations = self.presence * window.records.sum()

        # The baseline's partitions, mixed as in this window, are what a lump of one of them should look like.
        mix = window.weights / self.weight
        self.usual_presence, self.usual_energy, self.usual_residual = baseline.shares @ baseline.levels
        self.mixed_presence, self.mixed_energy, self.mixed_residual = mix @ baseline.levels
        self.rows = 1 / np.sum(mix**2 / window.effective)
        self.baseline_rows = 1 / np.sum(mix**2 / baseline.effective)

        seen = np.maximum(self.presence * self.rows, 1.0)
        baseline_seen = self.baseline_rows * np.minimum(self.mixed_presence, self.usual_presence)
        # The share of the records that may be extreme by chance, and unknown to the baseline by chance.
        self.chance = 4 / seen + 16 / baseline_seen
        # A slow sensor holds one level for a whole window, and a short baseline has seen few of its levels.
        self.room = 2 + 25 * baseline.slowness * (1 + 24 / baseline.samples)
        # Heavy tails keep setting records, so the worst two values do not count beyond the old record.
        self.new_extremes = 2 * np.maximum(baseline.peak_of(merged) - baseline.peak, 0.0) / seen

    def spread(self) -> Floats:
        """The mean z squared: a feature has moved, or varies more."""
        energy = np.maximum(self.window.energy / self.window.observed - self.new_extremes, 0.0)
        expected = np.fmax(self.usual_energy / self.usual_presence, self.mixed_energy / self.mixed_presence)
        ratio: Floats = energy / (expected * self.room + self.baseline.peak * self.chance)
        return ratio

    def relation(self) -> Floats:
        """The mean squared residual: a feature no longer follows its relatives."""
        baseline = self.baseline
        loadings = np.abs(baseline.directions, dtype=float)
        squares = loadings**2
        leverage = squares.sum(axis=0)
        extremes = np.maximum(1 - 2 * leverage, 0.0) * self.new_extremes + squares @ self.new_extremes @ squares
        residual = self.window.residual / self.weight - extremes

        expected = np.maximum(np.maximum(self.usual_residual, self.mixed_residual), _LEAST_RESIDUAL)
        # A few records in which near-copies disagree, or one of them is extreme or missing.
        rare = np.maximum(baseline.peak - _ORDINARY_PEAK, 0.0)
        smooth = (self.usual_presence > 1 - 1e-6) & (baseline.move_rate > 0)
        odd = np.where(smooth, rare, baseline.peak)
        allowed = expected * (self.room + (6 + rare) * self.chance)
        allowed += (1 - leverage) * (4 + np.maximum(odd, squares @ odd @ squares)) * self.chance / 4
        # Directions fit the records that they came from better than later ones.
        allowed += leverage * np.count_nonzero(leverage) / baseline.samples
        # A feature that is missing more or less often than before shifts its relatives' residuals.
        change = np.maximum(np.abs(self.presence - self.mixed_presence) - 1 / np.sqrt(self.rows), 0.0)
        allowed += change + (loadings @ np.sqrt(change) @ loadings) ** 2
        return np.where(leverage > 0, residual / allowed, 0.0)

    def departure(self) -> Floats:
        """For a constant, which has no spread to compare with: the share of records with another value."""
        window = self.window
        # The first is exact for a step to a new level; the second suits noise around the old one.
        stepped = window.deviation / window.energy * (window.deviation / window.observed)
        stepped = np.where(window.energy > 0, stepped, 0.0)
        ratio: Floats = np.fmax(stepped, window.moves / 2 / self.observations) / self.chance
        return ratio

    def stillness(self) -> Floats:
        """Over 1 for a feature that always moved and now does not, and otherwise 0."""
        moves = self.window.moves
        missed = self.baseline.move_rate * self.observations / (_STUCK_MOVES * (1 + moves))
        # Reaching the value at which a sensor sticks takes one move in each partition.
        stuck = (moves <= len(self.window.records)) & (missed > 1)
        return np.where(stuck, np.minimum(missed, 4.0), 0.0)
