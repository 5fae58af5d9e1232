"""What happens when a series completes a block: its statistics are tested, and its baseline learns."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream.drift import layout as at
from eigenstream.drift import limits
from eigenstream.drift.cusum import advance
from eigenstream.drift.layout import BINS, BLOCK, CALIBRATING, LANES, OWN_PAST, STATISTICS

F = np.float32
LEAST_VALUES = 8
"""A sparse feature collects this many values before they give it a first centre and unit."""
SETTLED = 2
"""The stage at which a feature has a baseline. Each of its first two estimates replaces the one before, so that an
outlier among the first values, which nothing could clip, is forgotten."""
CONSTANT_UNIT = 1e-6
"""The unit of a constant, as a share of its size."""
JUMP_VARIANCE = 1 / (1 - limits.AVERAGE_WEIGHT / 2)
"""The variance of the jumps of independent values of variance 1."""


@kernel(**INNER)
def slowness(f: Any, lane: int) -> Any:
    """The share of a feature's variance that its running average follows."""
    return max(F(1) - f.jitter[lane] * F(1 / JUMP_VARIANCE), F(0)) * f.varies[lane]


@kernel(**INNER)
def _unproven(f: Any, lane: int) -> Any:
    """1 while a feature has turned fewer than about twenty times, and falling as it turns more."""
    return min(F(400) / (f.rows[lane] * f.jitter[lane] + F(1e-6)), F(1))


@kernel(**INNER)
def _is_spiky(f: Any, lane: int) -> Any:
    return f.reach[lane] * f.reach[lane] > F(limits.SPIKY**2) * f.jitter[lane]


@kernel(**INNER)
def _is_restless(f: Any, lane: int, temper: int) -> Any:
    return (temper == at.RESTLESS) | ((temper == at.SLOW) & _is_spiky(f, lane))


@kernel(**ENTRY)
def derive_limits(f: Any, strictness: float, temper: int) -> None:
    """Work out what the tests on each record need from the baseline of the feature tile `f`."""
    for lane in range(LANES):
        rows, reach, slow = f.rows[lane], f.reach[lane], slowness(f, lane)
        sd, settled = np.sqrt(f.jitter[lane]), f.stage[lane] >= F(SETTLED)
        usual = min(F(limits.JUMP_LIMIT) + F(5) * slow, F(limits.SLOW_JUMP_LIMIT)) * sd
        # A short baseline may understate the spread, and a slow feature beats its record for several records running.
        limit = max(usual * (F(1) + F(32) / max(rows, F(1))), reach * (F(1) + F(0.5) * slow))
        armed = (f.stage[lane] > F(SETTLED)) & ((f.varies[lane] > F(0)) | (temper != at.RESTLESS))
        f.jump_limit[lane] = (
            F(strictness)
            * (F(2) if _is_restless(f, lane, temper) else F(1))
            * max(limit, F(1e-3), F(1) - f.varies[lane])
            if armed
            else F(np.inf)
        )
        # A short baseline may have understated the slow variance.
        swing = np.sqrt(F(JUMP_VARIANCE - 1) + slow * (F(1) + _unproven(f, lane)) + F(8) / max(rows, F(1)))
        watched = armed & (f.varies[lane] > F(0)) & (not _is_restless(f, lane, temper))
        f.average_limit[lane] = F(strictness * limits.AVERAGE_LIMIT) * swing if watched else F(np.inf)
        spike = reach * F(1 / limits.TAIL)
        f.level_weight[lane] = F(1) / max(F(1), spike) if settled else F(0)
        f.jump_weight[lane] = F(1) / max(sd, spike, F(1e-3)) if settled else F(0)
        # A constant has no spread to clip by. Its first other value is then left out, and its second is learnt.
        clip = F(limits.CLIP) if f.varies[lane] > F(0) else f.peak[lane]
        f.clip[lane] = clip if settled | (f.varies[lane] > F(0)) else F(np.inf)


@kernel(**INNER)
def _observe(f: Any, presence: Any, statistic: int, temper: int, o: Any) -> None:
    """Fill `o` with one statistic of the block. `presence` is the CUSUM tile of the missing shares."""
    zero, one = F(0), F(1)
    # The variance of one record's contribution, were it normal, and the range of that contribution.
    variance = F(1.0 if statistic == at.LEVEL else 0.2 if statistic == at.SHAPE else 0.3)
    bounded = (statistic == at.SHAPE) | (statistic == at.REPEAT)
    largest = F(1.0 if bounded else limits.SPREAD_CLIP if statistic == at.SPREAD else limits.LEVEL_CLIP)
    for lane in range(LANES):
        seen, rows, slow = f.seen[lane], max(f.rows[lane], one), slowness(f, lane)
        usual = max(F(BLOCK) * (one - presence.mean[lane]), one)
        size = min(max(f.reach[lane], F(4)), largest)
        # Fewer values than usual make a noisier mean. The missing share reports that, and the rest stand aside.
        judged = (f.stage[lane] >= F(SETTLED)) & (seen > F(0.25) * usual)
        o.value[lane] = f.totals[statistic, lane] / seen if judged else F(np.nan)
        o.grain[lane] = size / min(usual, max(seen, one))
        o.noise[lane] = zero if statistic == at.RELATION else variance * f.varies[lane] / usual
        # Slow features agree by chance until the baseline has seen each of them turn many times.
        doubt = _unproven(f, lane) if statistic == at.RELATION else one + F(2) * _unproven(f, lane)
        o.wander[lane] = zero if statistic == at.REPEAT else variance * max(slow * slow * slow, f.swing[lane]) * doubt
        shift = F(limits.RESTLESS_SHIFT) + f.reach[lane] if f.varies[lane] > zero else F(2 * limits.LEVEL_CLIP)
        o.margin[lane] = (
            (F(0.9) if statistic == at.REPEAT else shift)
            if _is_restless(f, lane, temper)
            else zero
            if statistic == at.REPEAT
            else F(3) / np.sqrt(rows)
        )


@kernel(**INNER)
def _bound_share(c: Any, o: Any) -> None:
    """Give a share the slow variance that its blocks show by varying more than independent records would."""
    for lane in range(LANES):
        mean, variance = c.mean[lane], c.variance[lane]
        slow = max(F(1) - F(2) * mean * (F(1) - mean) * o.grain[lane] / (variance + F(1e-12)), F(0))
        o.noise[lane], o.wander[lane] = mean * (F(1) - mean) * o.grain[lane], slow * slow * slow * variance


@kernel(**INNER)
def _tally(c: Any) -> tuple[int, int, int]:
    """A CUSUM tile's alarms, those of them that the last block bore out, and its most evidence in thousandths."""
    alarms, hot, most = np.int32(0), np.int32(0), np.int32(0)
    for lane in range(LANES):
        size = np.int32(abs(c.evidence[lane]) * F(1000))
        alarms = np.int32(alarms + (c.alarmed[lane] > F(0)))
        hot = np.int32(hot + (size >= 1000))
        most = max(most, size)
    return int(alarms), int(hot), int(most)


@kernel(**INNER)
def _file_histograms(f: Any, calm: Any, learning: bool) -> None:
    """Move the recent counts of the calm features into their histograms of late and of the baseline."""
    most_recent, most_usual = 0, 0
    for b in range(BINS):
        for lane in range(LANES):
            recent = f.recent_bins[b, lane]
            moved = recent if calm.value[lane] > F(0) else np.uint8(0)
            lately = f.lately_bins[b, lane]
            f.lately_bins[b, lane] = min(lately - ((lately + 4) >> 3) + min(moved, BLOCK), 255)
            f.usual_bins[b, lane] += moved if learning else np.uint8(0)
            f.recent_bins[b, lane] = recent - moved
            most_recent |= recent
            most_usual |= f.usual_bins[b, lane]
    if (most_recent >= 128) | (most_usual >= 2048):
        for lane in range(LANES):
            recent_shift, usual_shift = 0, 0
            for b in range(BINS):
                recent_shift |= f.recent_bins[b, lane] >> 7
                usual_shift |= f.usual_bins[b, lane] >= 2048
            for b in range(BINS):
                f.recent_bins[b, lane] >>= recent_shift
                f.usual_bins[b, lane] >>= usual_shift


@kernel(**INNER)
def _learn(f: Any, calm: Any, fade: float) -> None:
    """Fold the block into the baseline of each calm feature, and restate in the new unit what was in the old."""
    zero, one = F(0), F(1)
    for lane in range(LANES):
        stage, count = f.stage[lane], f.collected[lane]
        young = stage < F(SETTLED)
        learns = (calm.value[lane] > zero) & (count >= (F(LEAST_VALUES) if young else one))
        rows = f.rows[lane]
        rows = zero if young else max(min(rows, F(limits.LEAST_MEMORY)), rows * F(fade))
        rows = min(rows + count, F(limits.MEMORY))
        rate = one / max(rows, one)
        old = one - count * rate
        shift = f.clipped_sum[lane] * rate
        variance = old * f.varies[lane] + f.clipped_squares[lane] * rate - shift * shift
        jitter = old * f.jitter[lane] + f.jump_squares[lane] * rate

        # The limits rest on the second largest jump, so that no single record sets them.
        largest, decay = f.largest_jump[lane], F(fade * (1 - BLOCK / limits.MEMORY))
        reach = f.reach[lane] if young else max(f.reach[lane] * decay, min(largest, f.peak[lane]))
        peak = f.peak[lane] if young else max(f.peak[lane] * decay, largest)
        # The unclipped moments are only reported. They leave out a block whose jump is far beyond any before.
        ordinary = (not young) & (largest <= F(2) * max(reach, F(limits.CLIP)))
        weight = min(f.recent_count[lane] * rate, one) if ordinary else zero
        recent = one / max(f.recent_count[lane], one)
        mean = shift if young else f.mean[lane]
        moved = f.recent_sum[lane] * recent - mean
        spread = f.recent_squares[lane] * recent - (f.recent_sum[lane] * recent) ** 2
        full = variance if young else f.variance[lane]
        full = full + weight * (spread - full + (one - weight) * moved * moved) if ordinary else full
        mean += weight * moved

        # Rounding leaves a trace of variance where every value was the same.
        varies = variance > F(1e-5) * shift * shift
        inverse = f.inverse_unit[lane]
        centre = f.centre[lane] + shift / inverse
        # The first estimate may be far off, so the second is taken around an actual value.
        restart = (stage == zero) | (young & (not varies))
        centre = f.previous[lane] if restart else centre
        constant = 1 / (CONSTANT_UNIT * (abs(centre) if centre != 0 else 1.0) * inverse)
        # Clipping would shrink the unit of a rare flag without end.
        ratio = F(1 / max(np.sqrt(variance), reach * F(1e-3)) if varies else min(max(constant, 1e-30), 1e30))
        ratio = ratio if learns else one

        f.centre[lane] = centre if learns else f.centre[lane]
        f.inverse_unit[lane] = inverse * ratio
        f.average[lane] = (zero if young else (f.average[lane] - shift) * ratio) if learns else f.average[lane]
        f.varies[lane] = (one if varies else zero) if learns else f.varies[lane]
        f.jitter[lane] = (jitter * ratio * ratio if varies else zero) if learns else f.jitter[lane]
        f.reach[lane] = reach * ratio if learns else f.reach[lane]
        f.peak[lane] = peak * ratio if learns else f.peak[lane]
        f.mean[lane] = (mean - shift) * ratio if learns else f.mean[lane]
        f.variance[lane] = (max(full, zero) * ratio * ratio if varies else zero) if learns else f.variance[lane]
        f.swing[lane] *= decay if learns else one
        f.rows[lane] = rows if learns else f.rows[lane]
        ready = F(SETTLED + 1) if rows >= F(limits.ARMED) else min(stage + one, F(SETTLED))
        f.stage[lane] = ready if learns else stage
        f.collected[lane] = count if young & (not learns) & (calm.value[lane] > zero) else zero


@kernel(**INNER)
def _clear(f: Any, calm: Any, learning: bool) -> None:
    zero = F(0)
    for lane in range(LANES):
        collecting = learning & (f.collected[lane] > zero)
        f.collected[lane] = f.collected[lane] if collecting else zero
        f.clipped_sum[lane] = f.clipped_sum[lane] if collecting else zero
        f.clipped_squares[lane] = f.clipped_squares[lane] if collecting else zero
        f.jump_squares[lane] = f.jump_squares[lane] if collecting else zero
        f.seen[lane] = zero
        f.largest_jump[lane] = zero if calm.value[lane] > zero else f.largest_jump[lane]
        # Halving keeps the sums of an endless episode within float32's digits.
        kept = zero if calm.value[lane] > zero else F(0.5) if f.recent_count[lane] > F(limits.MEMORY) else F(1)
        f.recent_sum[lane] *= kept
        f.recent_squares[lane] *= kept
        f.recent_count[lane] *= kept
    for statistic in range(at.MISSING):
        for lane in range(LANES):
            f.totals[statistic, lane] = zero


@kernel(**ENTRY)
def score_limit(usual: float, scored: float, strictness: float) -> float:
    """The limit of the vector test. It is wider at first, since a high quantile of few scores is likely too low."""
    return strictness * limits.VECTOR_LIMIT * (1 + limits.ARMED / 2 / scored) * usual


@kernel(**INNER)
def _set_score_limit(s: Any, fade: float, strictness: float) -> None:
    """Read the usual score of the vector test off the series' histogram of scores, which then ages."""
    total = 0.0
    for b in range(at.SCORE_BINS):
        total += s.scores[b]
    above, b = total * (1 - limits.USUAL_SHARE), at.SCORE_BINS - 1
    while b > 0 and s.scores[b] <= above:
        above -= s.scores[b]
        b -= 1
    within = 1 - above / max(s.scores[b], 1e-9)
    s.usual_score = 2.0 ** ((b >> 3) - 8) * (1 + ((b & 7) + within) / 8)
    s.score_limit = score_limit(s.usual_score, s.scored, strictness) if s.scored >= limits.ARMED else 0.0
    # Early scores came from a poorer baseline, so a score's weight grows with the records before it.
    kept = F(max(fade, 1 - BLOCK / limits.LEAST_MEMORY) * (1 - BLOCK / min(s.scored + 2 * BLOCK, limits.MEMORY)))
    for b in range(at.SCORE_BINS):
        s.scores[b] = s.scores[b] * kept if s.scores[b] > F(1e-6) else F(0)


@kernel(**ENTRY)
def close_block(
    stream: Any, s: Any, features: Any, cusums: Any, joint: Any, counts: Any, shares: Any, o: Any, time: float
) -> tuple[int, int, int]:
    """Test and learn the block that the series `s` has completed.

    Args:
        features, cusums: (tiles,) and (tiles * STATISTICS,), the series' numbers.
        joint: The CUSUM tile whose first lane watches all numbers together.
        counts, shares: (fields, CATEGORY_LANES) and (fields * CATEGORY_TILES,), its categories.
        o: An observation to work in.

    Returns:
        How many tests are in alarm, how many of those the block bore out, and the most evidence in thousandths.
    """
    mode, age, strictness = stream.mode, s.age, stream.strictness
    elapsed = max(time - s.block_time, 0.0) if s.rows > BLOCK else 0.0
    fade = 2.0 ** (-elapsed / stream.half_life) if stream.half_life > 0 and mode == OWN_PAST else 1.0
    s.block_time = time
    learning = (mode == OWN_PAST) & (age == 0)
    alarms = hot = most = width = spiky = 0
    slow_sum = shift_sum = weight_sum = 0.0

    for tile in range(len(features)):
        f, first = features[tile], tile * STATISTICS
        for statistic in range(STATISTICS):
            c = cusums[first + statistic]
            if statistic == at.MISSING:
                for lane in range(LANES):
                    o.value[lane] = F(1) - f.seen[lane] * F(1 / BLOCK) if f.stage[lane] > F(0) else F(np.nan)
                    o.grain[lane], o.margin[lane] = F(1 / BLOCK), F(0)
            else:
                _observe(f, cusums[first + at.MISSING], statistic, s.temper, o)
            if statistic >= at.REPEAT:
                _bound_share(c, o)
            advance(c, o, (statistic == at.RELATION) | (statistic == at.REPEAT), mode, age, fade, strictness)
            found = _tally(c)
            alarms, hot, most = alarms + found[0], hot + found[1], max(most, found[2])

        level = cusums[first + at.LEVEL]
        for lane in range(LANES):
            if f.stage[lane] >= F(SETTLED):
                slow = slowness(f, lane)
                width += 1
                slow_sum += slow
                spiky += _is_spiky(f, lane)
                alarms += (f.far[lane] >= F(limits.FAR_RECORDS)) | (abs(f.average[lane]) > f.average_limit[lane])
                if f.seen[lane] > F(0) and f.swing[lane] < F(1 / BLOCK):
                    weight, error = (F(1) - slow) ** 2, F(1) / f.seen[lane] + F(1) / f.rows[lane]
                    shift_sum += weight * min(level.previous[lane] ** 2 / (F(BLOCK) * error), F(1))
                    weight_sum += weight
        for lane in range(LANES):
            f.collected[lane] += f.seen[lane]
            f.recent_count[lane] += f.seen[lane]
            o.value[lane] = F(1) if (age == 0) & (f.far[lane] < F(1)) else F(0)
        for statistic in range(STATISTICS):
            c = cusums[first + statistic]
            for lane in range(LANES):
                o.value[lane] = o.value[lane] if abs(c.evidence[lane]) < F(limits.SUSPECT) else F(0)
        _file_histograms(f, o, learning | (mode == CALIBRATING))
        if learning:
            _learn(f, o, fade)
            derive_limits(f, strictness, s.temper)
        _clear(f, o, learning)

    for tile in range(len(shares) + 1):
        if tile < len(shares):
            c, field, first = shares[tile], tile // at.CATEGORY_TILES, tile % at.CATEGORY_TILES * LANES
            present = F(BLOCK - counts[field, at.ABSENT])
            for lane in range(LANES):
                o.value[lane] = F(counts[field, first + lane]) / present
                o.grain[lane], o.margin[lane] = F(1) / max(present, F(1)), F(0)
            if first == 0:
                begun = present > 0 or c.count[at.ABSENT] > 0
                o.value[at.ABSENT] = F(1) - present * F(1 / BLOCK) if begun else F(np.nan)
                o.grain[at.ABSENT] = F(1 / BLOCK)
            _bound_share(c, o)
        else:
            c = joint
            for lane in range(LANES):
                o.value[lane], o.grain[lane], o.wander[lane], o.margin[lane] = (
                    F(np.nan),
                    F(1),
                    F(0),
                    F(s.temper == at.RESTLESS),
                )
                o.noise[lane] = F(0)
            if weight_sum >= limits.JOINT_FEATURES:
                o.value[0] = shift_sum / weight_sum
                # A sum of squares is skewed as if it came in steps of twice its variance over its mean.
                o.grain[0] = max(2 * c.variance[0] / max(c.mean[0], 1e-6), 2 * c.mean[0] / weight_sum, 1e-4)
                o.noise[0] = 2 * c.mean[0] ** 2 / weight_sum
                o.margin[0] += c.mean[0] / 10
        advance(c, o, tile == len(shares), mode, age, fade, strictness)
        found = _tally(c)
        alarms, hot, most = alarms + found[0], hot + found[1], max(most, found[2])
    for field in range(len(counts)):
        for lane in range(at.CATEGORY_LANES):
            counts[field, lane] = 0
        counts[field, at.ABSENT] = BLOCK

    if width != s.width and learning:
        # The first blocks of a new feature would tilt the mean over features.
        joint.count[0] = joint.evidence[0] = joint.run[0] = joint.run_sum[0] = joint.run_squares[0] = F(0)
        joint.mean[0] = joint.variance[0] = joint.step[0] = F(0)
    s.width, s.slowness = width, slow_sum / max(width, 1)
    if s.slowness <= limits.SLOW_SERIES:
        s.temper = at.INDEPENDENT
    else:
        s.temper = at.RESTLESS if spiky >= max(2, limits.RESTLESS_SHARE * width) else at.SLOW
    s.values += BLOCK * width
    if learning | (mode == CALIBRATING):
        _set_score_limit(s, fade, strictness)
    return alarms, hot, most
