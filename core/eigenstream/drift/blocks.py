"""What happens when a series completes a block: its statistics are tested, and its baseline learns."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import INNER, kernel
from eigenstream.drift import layout as at
from eigenstream.drift import learning, limits
from eigenstream.drift.cusum import advance
from eigenstream.drift.distance import set_score_limit
from eigenstream.drift.layout import BLOCK, CALIBRATING, LANES, OWN_PAST, STATISTICS
from eigenstream.drift.learning import SETTLED, slowness, unproven
from eigenstream.drift.vectors import count, largest, load, maximum, minimum, single, sqrt, store, tile, total, where

_FIRST_LANE = (np.arange(LANES) == 0).astype(np.float32)


@kernel(**INNER)
def _share(c: Any, value: Any, grain: Any, margin: Any) -> Any:
    """A share of a block's records. It is slow as far as its blocks vary more than independent records would."""
    noise = maximum(c.mean * (1 - c.mean), 0) * grain
    slow = maximum(1 - 2 * noise / c.variance, 0)
    return single(value), single(grain), noise, slow * slow * slow * c.variance, single(margin)


@kernel(**INNER)
def _observe(f: Any, c: Any, arrived: Any, presence: Any, statistic: int, temper: int) -> Any:
    """One statistic of the block, as `advance` takes it. `presence` is the CUSUM tile of the missing shares."""
    if statistic == at.MISSING:
        return _share(c, where(arrived & (f.stage > 0), 1 - f.seen * (1 / BLOCK), np.nan), 1 / BLOCK, 0)
    usual, restless = maximum(BLOCK * (1 - presence.mean), 1), learning.is_restless(f, temper)
    # Far fewer values than usual make a noisier mean. The missing share reports that, and the rest stand aside.
    each = where((f.stage >= SETTLED) & (f.seen > 0.25 * usual), 1 / f.seen, np.nan)
    grain = maximum(each, 1 / usual)
    if statistic == at.REPEAT:
        # In a restless series a feature counts as stuck only if it hardly ever repeated a value before.
        return _share(c, f.repeat * each, grain, 0.9 * restless)

    # A tenth of slowness is within its error, and would hide small shifts.
    slow, doubt, size = (
        maximum(1.1 * slowness(f) - 0.1, 0),
        1 + 2 * unproven(f),
        minimum(maximum(f.reach, 4), limits.LEVEL_CLIP),
    )
    # Each has the variance that one normal record would give it, and the most that one record can add.
    if statistic == at.LEVEL:
        value, variance = f.level * each, 1.0
    elif statistic == at.SHAPE:
        value, variance, size = f.shape * each, 0.2, single(1)
    elif statistic == at.SPREAD:
        value, variance, size = f.spread * each, 0.3, single(limits.SPREAD_CLIP)
    else:
        # Slow features agree by chance until the baseline has seen each of them turn many times.
        value, variance, doubt = f.relation / f.related + 0 * each, 0.3, unproven(f)
        # A few records of each block say nothing of whether spikes still come together.
        value, size = where(learning.is_spiky(f), np.nan, value), single(limits.RELATION_STRIDE)
    noise = variance * f.varies * grain * (statistic != at.RELATION)
    wander = variance * maximum(slow * slow * slow, f.swing) * doubt
    # The centre that z is measured from may be three standard errors off.
    margin = where(f.varies > 0, limits.RESTLESS_SHIFT + f.reach, 2 * limits.LEVEL_CLIP)
    return value, size * grain, noise, wander, where(restless, margin, 3 / sqrt(maximum(f.rows, 1)))


@kernel(**INNER)
def _observe_category(c: Any, stream: Any, counts: Any, index: int) -> Any:
    """The shares of sixteen values of a category among the records that have one, and the share that has none."""
    field = index // at.CATEGORY_TILES
    present = BLOCK - counts[field, at.ABSENT]
    stream.arrived[field] |= present > 0
    is_absent = (load(_FIRST_LANE, 0) > 0) & (index % at.CATEGORY_TILES == 0)
    grain = where(is_absent, 1 / BLOCK, 1 / max(present, 1))
    known = (is_absent & (c.count > 0) & (stream.arrived[field] > 0)) | (present > 0)
    return _share(c, where(known, load(counts, index * LANES) * grain, np.nan), grain, 0)


@kernel(**INNER)
def _observe_joint(c: Any, shifts: float, weight: float, temper: int) -> Any:
    """The mean squared shift of `weight` features, in the first lane."""
    value = where((load(_FIRST_LANE, 0) > 0) & (weight >= limits.JOINT_FEATURES), shifts / max(weight, 1), np.nan)
    # A sum of squares is skewed as if it came in steps of twice its variance over its mean.
    step = 2 * c.mean / max(weight, 1)
    grain = maximum(maximum(2 * c.variance / c.mean, step), 1e-4)
    return value, grain, step * c.mean, single(0), c.mean / 10 + (temper == at.RESTLESS)


@kernel(**INNER)
def _tally(tally: Any, c: Any) -> Any:
    """Add a CUSUM tile to the number of alarms, and to the most evidence."""
    return tally[0] + count(c.alarmed > 0), maximum(tally[1], abs(c.evidence))


@kernel(**INNER | {"forceinline": False})
def close_block(
    stream: Any, columns: Any, s: Any, features: Any, cusums: Any, joint: Any, counts: Any, shares: Any, time: float
) -> tuple[int, float]:
    """Test and learn the block that the series `s` has completed. The arrays are its own part of `Baselines`.

    Returns:
        How many tests are in alarm, and the most evidence, which is 1 if the block bore an alarm out.
    """
    mode, age, strictness, temper = stream.mode, s.age, stream.strictness, s.temper
    ages = stream.half_life > 0 and mode == OWN_PAST and s.rows > BLOCK
    fade = 2.0 ** (-max(time - s.block_time, 0.0) / stream.half_life) if ages else 1.0
    s.block_time, learns = time, mode == OWN_PAST and age == 0
    tally, width, spiky = (0, single(0)), 0, 0
    slow_sum = shifts = weights = single(0)

    for index in range(len(features)):
        f, first, own = tile(features[index]), index * STATISTICS, (0, single(0))
        column = tile(columns[index])
        column.arrived = maximum(column.arrived, f.seen > 0)
        for statistic in range(STATISTICS):
            c = tile(cusums[first + statistic])
            observed = _observe(f, c, column.arrived > 0, tile(cusums[first + at.MISSING]), statistic, temper)
            advance(c, observed, statistic in (at.RELATION, at.REPEAT), mode, age, fade, strictness)
            own = _tally(own, c)
        far = count((f.far >= limits.FAR_RECORDS) | (abs(f.average) > f.average_limit))
        tally = tally[0] + own[0] + far, maximum(tally[1], own[1])

        settled, slow, level = f.stage >= SETTLED, slowness(f), tile(cusums[first + at.LEVEL]).previous
        spiky += count(settled & learning.is_spiky(f))
        weight = where(settled & (f.seen > 0) & (f.swing < 1 / BLOCK), (1 - slow) * (1 - slow), 0)
        shifts += weight * minimum(level * level / (BLOCK / f.seen + BLOCK / f.rows), 1)
        slow_sum, weights = slow_sum + settled * slow, weights + weight

        f.collected += f.seen
        f.recent_count += f.seen
        calm = (own[1] < limits.SUSPECT) & (f.far < 1) & (age == 0)
        learning.file_histograms(features[index], calm, learns or mode == CALIBRATING)
        if learns:
            learning.learn(f, tile(cusums[first + at.LEVEL]), tile(cusums[first + at.SPREAD]), calm, fade)
            learning.derive_limits(features[index], strictness, temper)
        learning.start_block(f, calm, learns)
        width += count(f.stage >= SETTLED)

    for index in range(len(shares)):
        c = tile(shares[index])
        advance(c, _observe_category(c, stream, counts, index), False, mode, age, fade, strictness)
        tally = _tally(tally, c)
    for index in range(len(shares)):
        store(counts, index * LANES, load(_FIRST_LANE, 0) * (BLOCK * (index % at.CATEGORY_TILES == 0)))

    if width >= limits.JOINT_FEATURES:
        c = tile(joint)
        if learns and abs(width - s.width) > width / 10:
            # Many new features would tilt the mean over them all.
            c.count = c.mean = c.variance = c.step = c.evidence = c.run = c.run_sum = c.run_squares = 0
        advance(c, _observe_joint(c, total(shifts), total(weights), temper), True, mode, age, fade, strictness)
        tally = _tally(tally, c)

    s.width, s.values = width, s.values + BLOCK * width
    if total(slow_sum) <= limits.SLOW_SERIES * width:
        s.temper = at.INDEPENDENT
    else:
        s.temper = at.RESTLESS if spiky >= max(2, limits.RESTLESS_SHARE * width) else at.SLOW
    if learns or mode == CALIBRATING:
        set_score_limit(s, fade, strictness)
    return tally[0], float(largest(tally[1]))
