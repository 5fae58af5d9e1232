"""What a stream looked like while it was quiet, and how far a window may stray from that."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.drift.totals import Frame, Part, Totals, measure
from eigenstream.recipe import CHUNK_ROWS
from eigenstream.spectrum import Mask, Spectrum
from eigenstream.summary import Summary

BASELINE_RECORDS = 512
_FEATURE_RECORDS = 200
_PARTITION_RECORDS = 16
_DIRECTIONS = 32
_LEAST_RESIDUAL = 0.01
_STUCK_MOVES = 12
_LARGEST_SCORE = 1e12


def length(summary: Summary) -> float:
    """A summary's records, but no more than 16 for each effective one."""
    return min(summary.weighted_records, 16 * summary.effective_records)


def established(parts: Mapping[int, Part]) -> list[int]:
    """The partitions that have shown enough records to be compared with themselves."""
    return sorted(key for key, part in parts.items() if part.summary.weighted_records >= _PARTITION_RECORDS)


@dataclass(frozen=True)
class Baseline(Frame):
    """Vectors are (m,). Everything is in terms of z, the features standardised by the baseline."""

    partitions: NDArray[np.int64]
    """(partitions,) those that are compared. Others join with the next baseline."""
    shares: Floats
    """(partitions,) of the weight."""
    effective: Floats
    """(partitions,) records."""
    levels: Floats
    """(3, partitions, m): each partition's observed share, mean z squared and mean squared residual."""
    constant: Mask
    slowness: Floats
    """The share of the variance that shows only between chunks of successive records."""
    peak: Floats
    """The largest z squared."""
    move_rate: Floats
    """Changes of value per observed record; zero for a feature that is known to stand still at times."""


def take_baseline(merged: Summary, keep: Mask, parts: Mapping[int, Part]) -> tuple[Baseline, Totals]:
    """The stream so far as a baseline, with its totals as seen from itself."""
    presence = merged.observed / merged.total_weight
    known = keep & (presence * length(merged) >= _FEATURE_RECORDS)
    varying = known & ~merged.constant & (merged.m2 > 0)
    m2 = np.where(varying, merged.m2, merged.total_weight)
    inverse_scale = known / np.sqrt(m2 / merged.total_weight)

    spectrum = Spectrum(merged, varying & (presence >= 0.5), standardise=True)
    _, vectors, _ = spectrum.above_noise(_DIRECTIONS)
    directions = np.zeros((len(vectors), merged.n_features), dtype=np.float32)
    directions[:, spectrum.columns] = vectors

    partitions = established(parts)
    frame = Frame(np.where(known, merged.mean, 0.0), inverse_scale, directions)
    totals, levels = measure(frame, [parts[key] for key in partitions], merged)

    # Differences between partitions are in `levels`; they are not slow movement.
    slow = np.zeros(merged.n_features)
    for key, weight in zip(partitions, totals.weights, strict=True):
        summary, positions = parts[key]
        slow[positions] += (summary.m2 - summary.within) * (weight / (summary.total_weight or 1.0))
    baseline = Baseline(
        **vars(frame),
        partitions=np.array(partitions, dtype=np.int64),
        shares=totals.weights / (totals.weights.sum() or 1.0),
        effective=totals.effective,
        levels=levels.astype(np.float32),
        constant=known & ~varying,
        slowness=np.clip(slow / m2, 0.0, 1.0),
        # The extremes do not age, but no record holds more than the whole of m2.
        peak=np.minimum(_peak(frame, merged), merged.effective_records),
        move_rate=_move_rate(merged) * varying,
    )
    return baseline, totals


def judge(baseline: Baseline, window: Totals, merged: Summary) -> Floats:
    """(m,) each feature's ratio to its limit in the window; above 1 is over the limit."""
    weight = window.weights.sum()
    mix = window.weights / weight
    rows = 1 / np.sum(mix**2 / window.effective)
    # The baseline's partitions in the window's proportions: what a lump of one partition should look like.
    baseline_rows = 1 / np.sum(mix**2 / baseline.effective)
    usual_presence, usual_energy, usual_residual = baseline.shares @ baseline.levels
    mixed_presence, mixed_energy, mixed_residual = mix @ baseline.levels
    presence = window.observed / weight

    with np.errstate(all="ignore"):
        room = 2 + 25 * baseline.slowness
        seen = np.maximum(presence * rows, 1.0)
        baseline_seen = baseline_rows * np.minimum(mixed_presence, usual_presence)
        chance = 4 / seen + 16 / baseline_seen
        # A long window meets records more extreme than a short baseline ever did.
        new_extremes = 2 * np.maximum(_peak(baseline, merged) - baseline.peak, 0.0) / seen
        energy = window.energy / window.observed
        expected = np.fmax(usual_energy / usual_presence, mixed_energy / mixed_presence)
        spread = np.maximum(energy - new_extremes, 0.0) / (expected * room + baseline.peak * chance)

        expected = np.maximum(np.maximum(usual_residual, mixed_residual), _LEAST_RESIDUAL)
        allowed = expected * (room + 4 * baseline.peak / rows)
        allowed += _residual_slack(baseline, presence - mixed_presence, rows, baseline_rows)
        relation = np.where(baseline.directions.any(axis=0), window.residual / weight / allowed, 0.0)

        # A constant has no spread to compare with, so count the records in which it was something else.
        observations = presence * window.records.sum()
        astray = np.fmax(window.deviation / window.energy * (window.deviation / window.observed), 0.0)
        astray = np.fmax(astray, window.moves / 2 / observations)
        scores = np.where(baseline.constant, astray / chance, np.fmax(spread, relation))

        # Reaching the value at which a sensor sticks takes one move in each partition.
        stillness = baseline.move_rate * observations / (_STUCK_MOVES * (1 + window.moves))
        stuck = (window.moves <= len(mix)) & (stillness > 1)
        scores = np.nan_to_num(scores) + np.where(stuck, np.minimum(stillness, 4.0), 0.0)
    return np.where(presence > 1e-9, np.minimum(scores, _LARGEST_SCORE), 0.0)


def _residual_slack(baseline: Baseline, presence_change: Floats, rows: float, baseline_rows: float) -> Floats:
    """(m,) mean squared residual that arises without any relation having changed."""
    loadings = np.abs(baseline.directions, dtype=float)
    leverage = np.einsum("km,km->m", loadings, loadings)
    # One record in which near-copies disagree, or one of them is missing.
    odd_record = np.maximum(baseline.peak, 8.0) * (0.7 / rows + 2 / baseline_rows)
    # Directions fit the records that they came from better than later ones.
    overfit = leverage * np.count_nonzero(leverage) / baseline.effective.sum()
    # A feature that is missing more or less often than before shifts its relatives' residuals.
    change = np.maximum(np.abs(presence_change) - 1 / np.sqrt(rows), 0.0)
    gaps = change + (loadings @ np.sqrt(change) @ loadings) ** 2
    slack: Floats = odd_record + overfit + gaps
    return slack


def _move_rate(summary: Summary) -> Floats:
    records = summary.weighted_records
    rate: Floats = summary.moves / np.maximum(records * summary.observed / summary.total_weight, 1.0)
    restless = summary.flat <= records / CHUNK_ROWS / 1000
    if summary.recipe.block_rows(summary.n_features) < CHUNK_ROWS:
        # Such blocks hold no whole chunk, so only a feature that always moves is known never to rest.
        restless &= rate > 0.99
    return rate * restless


def _peak(frame: Frame, summary: Summary) -> Floats:
    seen = summary.observed > 0
    reach = np.where(seen, np.maximum(summary.maximum - frame.mean, frame.mean - summary.minimum), 0.0)
    peak: Floats = (reach * frame.inverse_scale) ** 2
    return peak
