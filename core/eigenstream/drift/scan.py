"""The loop over records. It runs until something happens that needs Python, so no result depends on the calls."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream.drift import layout as at
from eigenstream.drift import limits
from eigenstream.drift.blocks import close_block, slowness
from eigenstream.drift.layout import BINS, BLOCK, CALIBRATING, LANES, MARKS, OWN_PAST, RANK, TRACE_LENGTH

F = np.float32
LARGEST_Z = 1e16
"""Its square, summed over an episode, still fits in float32."""


@kernel(**INNER)
def _take(f: Any, r: Any) -> int:
    """Add the values of the row tile `r` to the feature tile `f`. Gives how many of them fail the jump test."""
    zero, one = F(0), F(1)
    failed = np.int32(0)
    for lane in range(LANES):
        x, centre = r.value[lane], f.centre[lane]
        present = x == x
        centre = centre if centre == centre else x
        f.centre[lane] = centre
        z = F((x - centre) * f.inverse_unit[lane])
        z = min(max(z, F(-LARGEST_Z)), F(LARGEST_Z)) if present else zero
        average, clip = f.average[lane], f.clip[lane]
        jump = z - average if present else zero
        counted = one if present else zero

        beyond = abs(jump) > f.jump_limit[lane]
        far = f.far[lane]
        far = min(far + one, F(limits.FAR_RECORDS)) if beyond else max(far - F(1 / limits.FAR_RECORDS), zero)
        fails = far >= F(limits.FAR_RECORDS)
        f.far[lane] = far
        # The average waits where the feature was, so that a step stays a jump until it has been told.
        waits = beyond & ((not fails) | (abs(z) > F(limits.ORDINARY)))
        clipped_jump = min(max(jump, -clip), clip)
        step = F(limits.AVERAGE_WEIGHT) * min(max(jump, F(-limits.AVERAGE_STEP)), F(limits.AVERAGE_STEP))
        f.average[lane] = average = average if waits else average + step
        limit = f.average_limit[lane]
        strays = (abs(average) > limit) & (z * average > F(0.5) * limit * limit)
        failed = np.int32(failed + (fails | strays))
        f.far_age[lane] = f.far_age[lane] + one if (far > zero) | (F(4) * abs(average) > limit) else zero

        clipped = min(max(z, -clip), clip)
        f.seen[lane] += counted
        f.clipped_sum[lane] += clipped
        f.clipped_squares[lane] += clipped * clipped
        f.jump_squares[lane] += clipped_jump * clipped_jump
        f.largest_jump[lane] = max(f.largest_jump[lane], abs(jump))
        f.recent_sum[lane] += z
        f.recent_squares[lane] += z * z

        level = min(max(z, F(-limits.LEVEL_CLIP)), F(limits.LEVEL_CLIP))
        f.totals[at.LEVEL, lane] += level
        f.totals[at.SHAPE, lane] += min(max(z, F(-0.5)), F(0.5))
        f.totals[at.SPREAD, lane] += min(abs(z), F(limits.SPREAD_CLIP))
        f.totals[at.REPEAT, lane] += one if x == f.previous[lane] else zero
        f.previous[lane] = x if present else f.previous[lane]
        r.z[lane], r.level[lane], r.jump[lane] = level, z, jump
    return int(failed)


@kernel(**INNER)
def _begin(f: Any, r: Any) -> None:
    """Where a series starts with a baseline, its slow features may start anywhere within it."""
    for lane in range(LANES):
        z = (r.value[lane] - f.centre[lane]) * f.inverse_unit[lane]
        f.average[lane] = slowness(f, lane) * min(max(z, -limits.CLIP), limits.CLIP) if z == z else 0.0


@kernel(**INNER)
def _relate(f: Any, r: Any, row: Any, partners: Any, slopes: Any, first: int) -> None:
    """Add how far each value of a tile is from what its two partners predict."""
    for lane in range(LANES):
        a, b = partners[0, first + lane], partners[1, first + lane]
        predicted = slopes[0, first + lane] * row[a // LANES].z[a % LANES]
        predicted += slopes[1, first + lane] * row[b // LANES].z[b % LANES]
        f.totals[at.RELATION, lane] += abs(r.z[lane] - predicted) if r.value[lane] == r.value[lane] else F(0)


@kernel(**ENTRY, fastmath={"reassoc", "contract"})
def _vector_score(features: Any, row: Any, precision: Any, loadings: Any, work: Any, sharpest: bool) -> float:
    """The squared Mahalanobis distance of the row's vector, under a diagonal less a low-rank precision.

    With `sharpest`, it is the most that leaving out any one feature takes off the distance last worked out.
    """
    if sharpest:
        most = F(0)
        for tile in range(len(row)):
            for lane in range(LANES):
                drop = F(0)
                for part in range(2):
                    j = (2 * tile + part) * LANES + lane
                    pull, own = precision[j] * (row[tile].jump[lane] if part else row[tile].level[lane]), precision[j]
                    for k in range(RANK):
                        pull -= loadings[j, k] * work[k]
                        own -= loadings[j, k] * loadings[j, k]
                    drop += pull * pull / own
                most = max(most, drop)
        return float(most)

    total = F(0)
    for k in range(RANK):
        work[k] = F(0)
    for tile in range(len(row)):
        f, r, first = features[tile], row[tile], 2 * tile * LANES
        for lane in range(LANES):
            level, jump = r.level[lane] * f.level_weight[lane], r.jump[lane] * f.jump_weight[lane]
            level /= F(1) + abs(level) * F(1 / limits.COMPRESSION)
            jump /= F(1) + abs(jump) * F(1 / limits.COMPRESSION)
            r.level[lane], r.jump[lane] = level, jump
            total += precision[first + lane] * level * level + precision[first + LANES + lane] * jump * jump
        for k in range(RANK):
            along = F(0)
            for lane in range(LANES):
                along += loadings[first + lane, k] * r.level[lane] + loadings[first + LANES + lane, k] * r.jump[lane]
            work[k] += along
        for lane in range(LANES):
            if r.value[lane] == r.value[lane] and f.level_weight[lane] > F(0):
                f.recent_bins[min(max(int(np.ceil(F(2) * r.z[lane])) + BINS // 2 - 1, 0), BINS - 1), lane] += 1
    for k in range(RANK):
        total -= work[k] * work[k]
    return float(total)


@kernel(**INNER)
def _offer(stream: Any, features: Any, row: Any, sample: Any) -> None:
    """Keep a uniform sample of the latest vectors (Vitter's algorithm R, with a hash of the count for its dice)."""
    stream.offered += 1
    place = stream.sampled
    if place < len(sample):
        stream.sampled += 1
    else:
        dice = np.uint64(stream.offered) * np.uint64(0x9E3779B97F4A7C15)
        dice = (dice ^ (dice >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        place = np.int64(dice >> np.uint64(40)) * min(stream.offered, limits.MEMORY) >> 24
    if place < len(sample):
        for tile in range(len(row)):
            r, first = row[tile], 2 * tile * LANES
            for lane in range(LANES):
                known = (r.value[lane] == r.value[lane]) & (features[tile].level_weight[lane] > F(0))
                level, jump = np.rint(r.level[lane] * at.SAMPLE_STEPS), np.rint(r.jump[lane] * at.SAMPLE_STEPS)
                sample[place, first + lane] = np.int8(level) if known else at.NOT_SAMPLED
                sample[place, first + LANES + lane] = np.int8(jump) if known else at.NOT_SAMPLED


@kernel(**INNER)
def _note_return(s: Any, turn: int, time: float) -> None:
    """Learn how many records of other series come between this one's, and set how many are too many."""
    gap = turn - s.last_turn
    s.returns = min(s.returns + 1, limits.LEAST_MEMORY)
    rate, deviation = 1 / s.returns, gap - s.gap
    s.gap += rate * deviation
    s.gap_variance = (1 - rate) * (s.gap_variance + rate * deviation * deviation)
    s.gap_seconds += rate * (max(time - s.last_time, 0.0) - s.gap_seconds)
    # Regular senders get ten turns. Random arrivals, whose gaps vary by their mean, get thirty: once in 10^13.
    s.patience = int(10 * s.gap + 20 * np.sqrt(s.gap_variance)) if s.returns >= limits.LEAST_RETURNS else 0


@kernel(**INNER)
def is_overdue(s: Any, turn: int, time: float) -> bool:
    """Whether the series has missed too many turns. A burst from another one takes turns, but takes no time."""
    return bool(s.patience > 0 and turn - s.last_turn > s.patience and time - s.last_time >= 3 * s.gap_seconds)


@kernel(**INNER)
def _lasting(s: Any) -> float:
    """The age at which a change is accepted. A short past has less claim to be the normal."""
    before = s.rows - s.age
    calm = max(min(limits.ACCEPT_AFTER, 4 * before), before / limits.ACCEPT_SHARE)
    return float(limits.ACCEPT_SOONEST if s.temper == at.RESTLESS else calm)


@kernel(**INNER)
def _trace(stream: Any, offset: int) -> int:
    """The stretch of the trace that the next record falls in. When all are used, neighbours are joined."""
    if stream.turn >> stream.trace_shift == TRACE_LENGTH:
        for i in range(TRACE_LENGTH // 2):
            stream.trace_first[i], stream.trace_last[i] = stream.trace_first[2 * i], stream.trace_last[2 * i + 1]
            stream.trace_score[i] = max(stream.trace_score[2 * i], stream.trace_score[2 * i + 1])
        stream.trace_shift += 1
    stretch: int = stream.turn >> stream.trace_shift
    if stretch << stream.trace_shift == stream.turn:
        stream.trace_first[stretch], stream.trace_score[stretch] = offset, F(0)
    stream.trace_last[stretch] = offset
    return stretch


@kernel(**ENTRY)
def scan(records: Any, start: int, stop: int, state: Any, columns: Any, model: Any, scratch: Any) -> int:
    """Take records from `start` until `stop` or an event, and give the index of the next. See `Detector`."""
    values, lanes, slots, offsets, times = records
    streams, series, features, cusums, joints, counts, shares = state
    sources, markers, sparse = columns
    precision, loadings, partners, slopes, sample = model
    row, observations, work = scratch
    stream = streams[0]
    mode = stream.mode
    stream.events = 0

    for i in range(start, stop):
        slot, offset, time = slots[i], offsets[i], times[i]
        s, own, events = series[slot], features[slot], 0
        stretch = _trace(stream, offset)
        stream.turn += 1
        if s.last_turn == 0:
            stream.started += 1
            s.mark_rows[0], s.mark_offsets[0], s.mark_times[0] = 1, offset, time
        elif s.silent:
            events |= at.RESUMED
        elif stream.turn - s.last_turn > 1:
            _note_return(s, stream.turn, time)
        s.rows += 1
        s.last_turn, s.last_offset, s.last_time = stream.turn, offset, time

        failed = 0
        for tile in range(len(row)):
            f, r = own[tile], row[tile]
            for lane in range(LANES):
                j = tile * LANES + lane
                x = values[i, sources[j]] if sources[j] >= 0 else 0.0 if sparse[j] else np.nan
                # A sparse column begins with its first value but 0, since before that it may not have had a name.
                unborn = sparse[j] & (x == 0) & (f.centre[lane] != f.centre[lane])
                r.value[lane] = np.nan if (x == markers[j]) | unborn else x
            if s.rows == 1:
                _begin(f, r)
            failed += _take(f, r)
        for tile in range(len(row)):
            _relate(own[tile], row[tile], row, partners, slopes, tile * LANES)
        for field in range(lanes.shape[1]):
            counts[slot, field, at.ABSENT] -= 1
            counts[slot, field, lanes[i, field]] += 1

        odd, stream.vector_score = False, 0.0
        if s.width > 0 and (s.values < limits.THOROUGH_VALUES or s.rows % limits.THINNING == 0 or s.streak > 0):
            score = _vector_score(own, row, precision, loadings, work, False) / s.width
            over = mode != CALIBRATING and 0 < s.score_limit < score
            s.streak = s.streak + 1 if over else 0
            odd = s.streak >= limits.INDEPENDENT_RECORDS
            if (odd and s.temper == at.SLOW) or (over and s.temper == at.RESTLESS):
                # One feature alone may be an outlier, and is left to the jump test.
                rest = score - _vector_score(own, row, precision, loadings, work, True) / s.width
                odd = rest * rest > s.usual_score * s.score_limit
            stream.vector_score = score if odd else 0.0
            if mode == CALIBRATING or (
                mode == OWN_PAST and ((s.age == 0 and not odd) or (s.temper == at.RESTLESS and s.age < limits.BRIEF))
            ):
                _offer(stream, own, row, sample)
                if stream.fitted and not odd:
                    s.scores[min(max((F(score).view(np.int32) >> 20) - 119 * 8, 0), at.SCORE_BINS - 1)] += F(1)
                    s.scored += 1

        hot = mode != CALIBRATING and (odd or failed > 0)
        if hot and s.age == 0:
            events |= at.SUDDEN
        if s.age > 0 or hot:
            s.age += 1

        if s.rows % BLOCK == 0:
            alarms, borne_out, most = close_block(
                stream, s, own, cusums[slot], joints[slot], counts[slot], shares[slot], observations[0], time
            )
            s.nearness = min(most, 999) / 1000
            hot |= borne_out > 0
            if s.age == 0 and hot:
                events |= at.GRADUAL
                s.age = 1
            elif s.age > 0 and alarms > s.flagged:
                events |= at.REVIEW
            elif s.age > 0 and not hot and alarms == 0 and s.rows - s.hot_row >= limits.CALM_RECORDS:
                # A block test that is gathering evidence may be about to show that the change goes on.
                waited = s.rows - s.hot_row > limits.ARMED
                events |= at.RECOVERED if most < 1000 * limits.SUSPECT or waited else 0
            s.flagged = alarms
            block = s.rows // BLOCK
            mark = MARKS + block // 16 % MARKS if block % 16 == 0 else block % MARKS
            s.mark_rows[mark], s.mark_offsets[mark], s.mark_times[mark] = s.rows, offset, time
            stream.trace_score[stretch] = max(stream.trace_score[stretch], F(s.nearness))

        if hot:
            s.hot_row, s.hot_offset, s.hot_time = s.rows, offset, time
            stream.trace_score[stretch] = max(stream.trace_score[stretch], F(s.score))
            if s.age >= s.next_review:
                events |= at.REVIEW
            if mode == OWN_PAST and s.age >= _lasting(s):
                events |= at.LASTED

        if stream.turn >= stream.next_sweep:
            # Looking at every series once in as many records costs one look a record.
            stream.next_sweep = stream.turn + max(stream.started, BLOCK)
            for other in range(len(series) if mode != CALIBRATING else 0):
                events |= at.OVERDUE if is_overdue(series[other], stream.turn, time) else 0
        if stream.turn >= stream.next_fit:
            events |= at.FIT
        if events:
            stream.events = events
            return i + 1
    return stop
