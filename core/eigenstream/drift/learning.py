"""How a tile of features learns its baseline from a block, and what limits follow from that."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream.drift import layout as at
from eigenstream.drift import limits
from eigenstream.drift.cusum import flushed, weight_kept
from eigenstream.drift.layout import BINS, BLOCK, LANES
from eigenstream.drift.vectors import count, load, maximum, minimum, single, sqrt, store, tile, where

LEAST_VALUES = 8
"""A sparse feature collects this many values before they give it a first centre and unit."""
SETTLED, ARMED = 2, 3
"""The stages at which a feature has a baseline, and limits. Each of its first two estimates replaces the one before,
so that an outlier among the first values, which nothing could clip, is forgotten."""
CONSTANT_UNIT = 1e-6
"""The unit of a constant, as a share of its size."""
JUMP_VARIANCE = 1 / (1 - limits.AVERAGE_WEIGHT / 2)
"""The variance of the jumps of independent values of variance 1."""
_FINEST = 1e-3
"""No scale falls below this share of the one that it is measured in."""


@kernel(**INNER)
def slowness(f: Any) -> Any:
    """The share of each feature's variance that its running average follows."""
    return maximum(1 - f.jitter * (1 / JUMP_VARIANCE), 0) * f.varies


@kernel(**INNER)
def unproven(f: Any) -> Any:
    """1 while a feature has turned fewer than about twenty times, and falling as it turns more."""
    return minimum(400 / (f.rows * f.jitter), 1)


@kernel(**INNER)
def is_spiky(f: Any) -> Any:
    return f.reach * f.reach > limits.SPIKY**2 * f.jitter


@kernel(**INNER)
def is_restless(f: Any, temper: int) -> Any:
    return (is_spiky(f) & (temper == at.SLOW)) | (temper == at.RESTLESS)


@kernel(**ENTRY)
def derive_limits(record: Any, strictness: float, temper: int) -> None:
    """Work out what the tests on each record need from the baseline of a tile of features."""
    f = tile(record)
    slow, sd, share = slowness(f), sqrt(f.jitter), 1 / maximum(f.rows, 1)
    settled, varies, restless = f.stage >= SETTLED, f.varies > 0, is_restless(f, temper)
    armed = (f.stage >= ARMED) & (varies | (temper != at.RESTLESS))

    # A short baseline may understate the spread. A flag comes close to its record at every event, and a slow feature
    # that beats its record does so for several records running.
    usual = minimum(limits.JUMP_LIMIT + 5 * slow, limits.SLOW_JUMP_LIMIT) * sd * (1 + BLOCK * share)
    limit = maximum(maximum(usual, f.reach * (1.15 + 0.35 * slow)), where(varies, _FINEST, 1))
    f.jump_limit = where(armed, strictness * (1 + restless) * limit, np.inf)
    swing = sqrt(JUMP_VARIANCE - 1 + slow * (1 + unproven(f)) + 8 * share)
    f.average_limit = where(armed & varies & ~restless, strictness * limits.AVERAGE_LIMIT * swing, np.inf)

    spike = f.reach * (1 / limits.TAIL)
    f.level_weight = settled / maximum(spike, 1)
    f.jump_weight = settled / maximum(maximum(sd, spike), _FINEST)
    # A constant has no spread to clip by. Its first other value is then left out, and its second is learnt.
    f.clip = where(varies, limits.CLIP, where(settled, f.peak, np.inf))


@kernel(**INNER)
def learn(f: Any, level: Any, spread: Any, calm: Any, fade: float) -> None:
    """Fold the block into the baseline of each calm feature, and restate in the new unit what was in the old.

    `level` and `spread` are the CUSUM tiles of those statistics.
    """
    stage, values, young = f.stage, f.collected, f.stage < SETTLED
    learns = calm & (values >= where(young, LEAST_VALUES, 1))
    rows = minimum(where(young, 0, weight_kept(f.rows, fade, limits.LEAST_MEMORY)) + values, limits.MEMORY)
    rate = 1 / maximum(rows, 1)
    old, shift = 1 - values * rate, where(learns, f.clipped_sum * rate, 0)
    variance = old * f.varies + f.clipped_squares * rate - shift * shift
    jitter = old * f.jitter + f.jump_squares * rate
    # Rounding leaves a trace of variance where every value was the same.
    varies = variance > 1e-5 * shift * shift

    # The limits rest on the second largest jump, so that no single record sets them.
    ages, decay = learns & ~young, fade * (1 - BLOCK / limits.MEMORY)
    reach = where(ages, maximum(f.reach * decay, minimum(f.largest_jump, f.peak)), f.reach)
    peak = where(ages, maximum(f.peak * decay, f.largest_jump), f.peak)

    # The unclipped moments are only reported. They leave out a block whose jump is far beyond any before.
    ordinary = ages & (f.largest_jump <= 2 * maximum(reach, limits.CLIP))
    weight, each = minimum(f.recent_count * rate, 1), 1 / maximum(f.recent_count, 1)
    recent = f.recent_sum * each
    moved = recent - f.mean
    growth = f.recent_squares * each - recent * recent - f.variance + (1 - weight) * moved * moved
    mean = where(ordinary, f.mean + weight * moved, where(young, shift, f.mean))
    full = maximum(where(ordinary, f.variance + weight * growth, where(young, variance, f.variance)), 0)

    # The first estimate may be far off, so the second is taken around an actual value.
    centre = where(learns & young & ((stage < 1) | ~varies), f.previous, f.centre + shift / f.inverse_unit)
    # Clipping would shrink the unit of a rare flag without end.
    unit = maximum(sqrt(variance), reach * _FINEST)
    if count(learns & ~varies):
        constant = CONSTANT_UNIT * where(centre == 0, 1, abs(centre)) * f.inverse_unit
        unit = where(varies, unit, single(minimum(maximum(constant, 1e-30), 1e30)))
    ratio = where(learns, 1 / unit, 1)

    # A spiky feature's statistics are mostly clipped values, which do not move with the unit.
    follows = ages & varies & (f.varies > 0) & ~is_spiky(f)
    level.mean = where(follows, (level.mean - shift) * ratio, level.mean)
    spread.mean = where(follows, spread.mean * ratio, spread.mean)
    f.centre, f.inverse_unit = centre, f.inverse_unit * ratio
    f.average = where(learns & young, 0, flushed((f.average - shift) * ratio))
    f.reach, f.peak, f.mean = reach * ratio, peak * ratio, (mean - shift) * ratio
    f.varies = where(learns, varies, f.varies)
    # As a share of the variance, so that a unit which has been held up does not make a flag seem slow.
    f.jitter = where(learns, where(varies, jitter / variance, 0), f.jitter)
    f.variance = where(learns, where(varies, full * ratio * ratio, 0), f.variance)
    f.swing = flushed(f.swing * where(learns, decay, 1))
    f.rows = where(learns, rows, f.rows)
    f.stage = where(learns, where(rows >= limits.ARMED, ARMED, minimum(stage + 1, SETTLED)), stage)
    f.collected = where(calm & young & ~learns, values, 0)


@kernel(**INNER)
def file_histograms(record: Any, calm: Any, learning: bool) -> None:
    """Move the recent counts of the calm features into their histograms of late and of the baseline."""
    most_recent = most_usual = single(0)
    for first in range(0, BINS * LANES, LANES):
        most_recent = maximum(most_recent, load(record.recent_bins, first))
        most_usual = maximum(most_usual, load(record.usual_bins, first))
    # Halving keeps the counts within their bytes, and the baseline's near to the present centre and unit.
    recent_kept, usual_kept = where(calm, 0, where(most_recent >= 128, 0.5, 1)), where(most_usual >= 2048, 0.5, 1)
    for first in range(0, BINS * LANES, LANES):
        recent = load(record.recent_bins, first)
        moved = where(calm, recent, 0)
        store(record.lately_bins, first, minimum(load(record.lately_bins, first) * (7 / 8) + moved + 0.375, 255))
        store(record.usual_bins, first, load(record.usual_bins, first) * usual_kept + moved * learning)
        store(record.recent_bins, first, recent * recent_kept)


@kernel(**INNER)
def start_block(f: Any, calm: Any, learning: bool) -> None:
    """Clear the sums, but for those that a sparse feature is still collecting, or that describe a suspect one."""
    collecting = (f.collected > 0) & learning
    f.collected, f.jump_squares = where(collecting, f.collected, 0), where(collecting, f.jump_squares, 0)
    f.clipped_sum, f.clipped_squares = where(collecting, f.clipped_sum, 0), where(collecting, f.clipped_squares, 0)
    f.seen = f.related = f.level = f.shape = f.spread = f.relation = f.repeat = 0
    f.largest_jump = where(calm, 0, f.largest_jump)
    # Halving keeps the sums of an endless episode within float32's digits.
    kept = where(f.recent_count > limits.MEMORY, 0.5, 1)
    f.recent_sum, f.recent_squares = where(calm, 0, f.recent_sum * kept), where(calm, 0, f.recent_squares * kept)
    f.recent_count = where(calm, 0, f.recent_count * kept)
