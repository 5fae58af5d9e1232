"""Running sums of a stream as seen from a baseline.

They are linear in the records, so a window is the difference of two of them, and no earlier
summary has to be kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream.answers.spectrum import Indices
from eigenstream.arrays import Floats
from eigenstream.summary.summary import Summary

# What is left of a difference after rounding, as a share of the sums behind it.
_ROUNDING = 1e-12


class Part(NamedTuple):
    """One partition's summary. Its column j is column `positions[j]` of the merged summary."""

    summary: Summary
    positions: Indices


@dataclass(frozen=True)
class Frame:
    """A record x is seen as z = (x - mean) * inverse_scale, and as what `directions` leave of z."""

    mean: Floats
    inverse_scale: Floats
    """(m,), zero for a feature that the baseline knows too little about."""
    directions: NDArray[np.float32]
    """(k, m) orthonormal rows, rounded to float32 so that they are cheap to save."""

    def peak_of(self, summary: Summary) -> Floats:
        """(m,) the largest z squared of any of the summary's records."""
        reach = np.maximum(summary.maximum - self.mean, self.mean - summary.minimum)
        peak: Floats = (reach * self.inverse_scale) ** 2
        return peak


@dataclass(frozen=True)
class Totals:
    """Weighted sums over some partitions, aged as in their merge. Vectors are (m,) unless marked."""

    records: Floats
    """(partitions,) the records of positive weight."""
    weights: Floats
    """(partitions,)"""
    effective: Floats
    """(partitions,) what the records amount to after weights and ageing."""
    observed: Floats
    deviation: Floats
    """The sum of z."""
    energy: Floats
    """The sum of z squared."""
    residual: Floats
    """The sum of squares of what the directions leave of z."""
    moves: Floats

    def since(self, earlier: "Totals", fade: float) -> "Totals":
        """The records added after `earlier`, whose weights have since been multiplied by `fade`."""

        def gained(now: Floats, then: Floats) -> Floats:
            return np.maximum(now * (1 - _ROUNDING) - fade * then, 0.0)

        records, weights = self.records - earlier.records, gained(self.weights, earlier.weights)
        squares = self.weights**2 / self.effective - (fade * earlier.weights) ** 2 / earlier.effective
        effective = np.divide(weights**2, squares, out=np.ones_like(squares), where=squares > 0)
        return Totals(
            records=records,
            weights=weights,
            effective=np.clip(effective, 1.0, np.maximum(records, 1.0)),
            observed=gained(self.observed, earlier.observed),
            deviation=self.deviation - fade * earlier.deviation,
            energy=gained(self.energy, earlier.energy),
            residual=gained(self.residual, earlier.residual),
            moves=self.moves - earlier.moves,
        )


def measure(frame: Frame, parts: Sequence[Part], merged: Summary) -> tuple[Totals, Floats]:
    """The parts' totals, and each part's observed, energy and residual per unit of its weight (3, parts, m).

    Each part is measured on its own sketch: the error of merging shrinking sketches grows with the
    whole stream, and would not cancel between two snapshots.
    """
    sums = np.zeros((5, len(frame.mean)))
    levels = np.zeros((3, len(parts), len(frame.mean)))
    weights = np.zeros(len(parts))
    for index, part in enumerate(parts):
        summary = part.summary
        fade = merged.discount(summary)
        observed, deviation, energy, residual = _measure_part(frame, part)
        sums[:4] += fade * np.array([observed, deviation, energy, residual])
        sums[4, part.positions] += summary.moves
        levels[:, index] = np.array([observed, energy, residual]) / (summary.total_weight or 1.0)
        weights[index] = fade * summary.total_weight
    records = np.array([part.summary.weighted_records for part in parts], dtype=float)
    effective = np.array([max(part.summary.effective_records, 1.0) for part in parts])
    return Totals(records, weights, effective, *sums), levels


def _measure_part(frame: Frame, part: Part) -> tuple[Floats, Floats, Floats, Floats]:
    summary, positions = part
    inverse = frame.inverse_scale[positions]
    shift = np.where(summary.observed > 0, summary.mean - frame.mean[positions], 0.0) * inverse
    observed, deviation, energy = np.zeros((3, len(frame.mean)))
    observed[positions] = summary.observed
    deviation[positions] = summary.observed * shift
    energy[positions] = summary.m2 * inverse * inverse + summary.observed * shift**2

    # With U the directions and S the scatter of z, the residual is diag(S - 2 U'US + U'USU'U).
    directions = frame.directions.astype(float)
    local = directions[:, positions]
    offset = np.sqrt(summary.observed) * shift
    cross = _times_scatter(local * inverse, summary) * inverse + np.outer(local @ offset, offset)
    residual = energy + np.einsum("km,km->m", (cross @ local.T) @ directions, directions)
    residual[positions] -= 2 * np.einsum("km,km->m", local, cross)
    return observed, deviation, energy, residual


def _times_scatter(rows: Floats, summary: Summary) -> Floats:
    """rows (k, m) times the summary's scatter. What a sketch lost is known exactly on the diagonal."""
    if summary.lossless:
        return rows @ summary.gram
    factor = summary.factor
    lost = summary.m2 - np.einsum("lm,lm->m", factor, factor)
    product: Floats = (rows @ factor.T) @ factor + rows * lost
    return product
