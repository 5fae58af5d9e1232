"""The loop over records. It runs until something happens that needs Python, so no result depends on the calls."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream.drift import distance, limits
from eigenstream.drift import layout as at
from eigenstream.drift.blocks import close_block
from eigenstream.drift.cusum import clip
from eigenstream.drift.layout import BLOCK, CALIBRATING, LANES, LARGEST_Z, MARKS, OWN_PAST, TRACE_LENGTH
from eigenstream.drift.learning import slowness
from eigenstream.drift.vectors import (
    count,
    gather,
    load,
    load_some,
    maximum,
    minimum,
    prefetch,
    single,
    store,
    tile,
    where,
)

_CACHED_TILES = 256
"""More tiles than this, over all series, do not stay in the processor's cache."""
_HOT_BYTES = int(at.FEATURE.fields["rows"][1])  # type: ignore[index]


@kernel(**INNER)
def _fetch(s: Any, features: Any) -> None:
    """Start to load the state that the next record will need."""
    for offset in range(0, 256, 64):
        prefetch(s, offset)
    for index in range(min(len(features), 4)):
        for offset in range(0, _HOT_BYTES, 64):
            prefetch(features[index], offset)


@kernel(**INNER)
def _take(f: Any, r: Any, column: Any, x: Any, is_first: bool) -> int:
    """Add the values x to the feature tile `f`, and to the row tile `r`. Gives how many fail a test on the record."""
    centred = f.centre == f.centre
    # A sparse column begins with its first value but 0, since before that it may not have had a name.
    present = (x == x) & (column.watched > 0) & ~(x == column.marker) & (centred | ~((x == 0) & (column.sparse > 0)))
    if count(present & ~centred):
        # Until there is a spread to measure in, the first value's size keeps z within float32's range.
        f.centre = where(present & ~centred, x, f.centre)
        f.inverse_unit = where(present & ~centred & (abs(x) > 1), 1 / abs(x), f.inverse_unit)
    z = where(present, clip(single((x - f.centre) * f.inverse_unit), LARGEST_Z), 0)
    if is_first:
        # Where a series starts with a baseline, its slow features may start anywhere within that.
        f.average = slowness(f) * clip(z, limits.CLIP)
    jump = where(present, z - f.average, 0)

    beyond = abs(jump) > f.jump_limit
    far = where(beyond, minimum(f.far + 1, limits.FAR_RECORDS), maximum(f.far - 1 / limits.FAR_RECORDS, 0))
    fails = far >= limits.FAR_RECORDS
    # The average waits where the feature was, so that a step stays a jump until it has been told.
    waits = beyond & (~fails | (abs(z) > limits.ORDINARY))
    average = where(waits, f.average, f.average + limits.AVERAGE_WEIGHT * clip(jump, limits.AVERAGE_STEP))
    limit = f.average_limit
    strays = (abs(average) > limit) & (z * average > 0.5 * limit * limit)
    f.far, f.average = far, average
    f.far_age = where((far > 0) | (4 * abs(average) > limit), f.far_age + 1, 0)

    clipped, clipped_jump = clip(z, f.clip), clip(jump, f.clip)
    f.seen += present
    f.clipped_sum += clipped
    f.clipped_squares += clipped * clipped
    f.jump_squares += clipped_jump * clipped_jump
    f.largest_jump = maximum(f.largest_jump, abs(jump))
    f.recent_sum += z
    f.recent_squares += z * z
    f.level += clip(z, limits.LEVEL_CLIP)
    f.shape += clip(z, 0.5)
    f.spread += minimum(abs(z), limits.SPREAD_CLIP)
    f.repeat += present & (x == f.previous)
    f.previous = where(present, x, f.previous)
    r.z, r.jump, r.present = z, jump, present
    return int(count(fails | strays))


@kernel(**INNER)
def _relate(features: Any, row: Any, levels: Any, partners: Any, slopes: Any) -> None:
    """Add how far each value is from what its two partners predict. `levels` is to work in."""
    width = len(row) * LANES
    for index in range(len(row)):
        store(levels, index * LANES, clip(tile(row[index]).z, limits.LEVEL_CLIP))
    for index in range(len(row)):
        f, present, first = tile(features[index]), tile(row[index]).present, index * LANES
        residual, present = load(levels, first), (present > 0) & (abs(load(slopes, first)) > 0)
        for place in (first, width + first):
            if count(abs(load(slopes, place)) > 0):
                residual -= load(slopes, place) * gather(levels, partners, place)
        f.relation += present * abs(residual)
        f.related += present


@kernel(**INNER)
def _test_vector(stream: Any, s: Any, features: Any, row: Any, vector: Any, model: Any) -> bool:
    """Whether the record fails the vector test. If it does not, the test learns from it."""
    precision, loadings, _, _, sample = model
    score = distance.distance(features, row, vector, precision, loadings) / s.width
    over = stream.mode != CALIBRATING and 0 < s.score_limit < score
    s.streak = s.streak + 1 if over else 0
    odd: bool = over if s.temper == at.RESTLESS else s.streak >= limits.ODD_RECORDS
    if odd and s.temper != at.INDEPENDENT:
        # A slow feature stays odd for many records. If one is odd alone, it is left to its own tests.
        rest = score - distance.largest_part(vector, precision, loadings) / s.width
        odd = rest * rest > s.usual_score * s.score_limit
    routine = s.temper == at.RESTLESS and s.age < limits.BRIEF
    if stream.mode == CALIBRATING or (stream.mode == OWN_PAST and (routine or (s.age == 0 and not odd))):
        distance.offer(stream, features, row, vector, sample)
        if stream.fitted and not odd:
            distance.count_score(s, score)
    return odd


@kernel(**INNER)
def _note_turn(stream: Any, s: Any, offset: int, time: float) -> None:
    """Count the record. Learn how many records of other series come between this one's, and how many are too many."""
    stream.turn += 1
    gap = stream.turn - s.last_turn
    if s.rows == 0:
        stream.started += 1
        stream.first_time = time if stream.turn == 1 else stream.first_time
        s.mark_rows[0], s.mark_offsets[0], s.mark_times[0] = 1, offset, time
    elif gap > 1 and not s.silent:
        s.returns = min(s.returns + 1, limits.LEAST_MEMORY)
        rate, deviation = 1 / s.returns, gap - s.gap
        s.gap += rate * deviation
        s.gap_variance = (1 - rate) * (s.gap_variance + rate * deviation * deviation)
        s.gap_seconds += rate * (max(time - s.last_time, 0.0) - s.gap_seconds)
        # Regular senders get ten turns. Random arrivals, whose gaps vary by their mean, get thirty: once in 10^13.
        s.patience = int(10 * s.gap + 20 * np.sqrt(s.gap_variance)) if s.returns >= limits.LEAST_RETURNS else 0
    s.rows += 1
    s.last_turn, s.last_offset, s.last_time = stream.turn, offset, time


@kernel(**ENTRY)
def next_overdue(series: Any, start: int, turn: int, time: float) -> int:
    """The first slot from `start` whose series has missed too many turns, or -1.

    It must have missed some time too: a burst from another series takes turns, but no time.
    """
    for slot in range(start, len(series)):
        s = series[slot]
        if 0 < s.patience < turn - s.last_turn and time - s.last_time >= 3 * s.gap_seconds:
            return slot
    return -1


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
        stream.trace_first[stretch], stream.trace_score[stretch] = offset, 0
    stream.trace_last[stretch] = offset
    return stretch


@kernel(**INNER)
def _after_block(s: Any, hot: bool, alarms: int, evidence: float) -> int:
    """The events that a block's tests give rise to. `hot` is whether it, or its last record, was off."""
    block, flagged, calm = s.rows // BLOCK, s.flagged, s.rows - s.hot_row
    mark = MARKS + block // 16 % MARKS if block % 16 == 0 else block % MARKS
    s.mark_rows[mark], s.mark_offsets[mark], s.mark_times[mark] = s.rows, s.last_offset, s.last_time
    s.nearness, s.flagged = min(evidence, 0.999), alarms
    if s.age == 0:
        s.age = int(hot)
        return at.GRADUAL if hot else 0
    if alarms > flagged:
        return at.REVIEW
    # A block test that is gathering evidence may be about to show that the change goes on.
    settled = calm >= (limits.CALM_RECORDS if evidence < limits.SUSPECT else limits.ARMED)
    return at.RECOVERED if settled and alarms == 0 and not hot else 0


@kernel(**INNER)
def _lasting(s: Any) -> float:
    """The age at which a change is accepted. A short past has less claim to be the normal."""
    before = s.inherited + s.rows - s.age
    calm = max(min(limits.ACCEPT_AFTER, 4 * before), before / limits.ACCEPT_SHARE)
    return float(limits.ACCEPT_SOONEST if s.temper == at.RESTLESS else calm)


@kernel(**ENTRY)
def scan(records: Any, start: int, state: Any, columns: Any, model: Any, scratch: Any) -> int:
    """Take records from `start` until their end or an event, and give the index of the next. See `Detector`."""
    values, lanes, slots, offsets, times = records
    streams, series, features, cusums, joints, counts, shares = state
    row, levels, vector = scratch
    stream, width = streams[0], values.shape[1]
    stream.events = 0

    for i in range(start, len(values)):
        slot, time = np.uint64(slots[i]), times[i]
        s, own = series[slot], features[slot]
        if len(series) > 1 and features.size > _CACHED_TILES and i + 1 < len(values):
            _fetch(series[slots[i + 1]], features[slots[i + 1]])
        events = at.RESUMED if s.silent else 0
        stretch = _trace(stream, offsets[i])
        _note_turn(stream, s, offsets[i], time)

        failed = 0
        for index in range(len(row)):
            x = load_some(values, i * width + index * LANES, width - index * LANES)
            failed += _take(tile(own[index]), tile(row[index]), tile(columns[index]), x, s.rows == 1)
        for field in range(lanes.shape[1]):
            counts[slot, field, at.ABSENT] -= 1
            counts[slot, field, lanes[i, field]] += 1
        if s.rows % limits.RELATION_STRIDE == 0:
            _relate(own, row, levels, model[2], model[3])
        young = s.values < limits.THOROUGH_VALUES and stream.turn * s.width < limits.THOROUGH_FLEET_VALUES
        thorough = young or s.temper == at.RESTLESS
        due = thorough or s.rows % limits.THINNING == 0 or s.streak > 0
        stream.odd = s.width > 0 and due and _test_vector(stream, s, own, row, vector, model)

        hot = stream.mode != CALIBRATING and (stream.odd > 0 or failed > 0)
        if hot or s.age > 0:
            events |= at.SUDDEN if s.age == 0 else 0
            s.age += 1
        if s.rows % BLOCK == 0:
            alarms, evidence = close_block(
                stream, columns, s, own, cusums[slot], joints[slot], counts[slot], shares[slot], time
            )
            hot |= evidence >= 1
            events |= _after_block(s, hot, alarms, evidence)
            stream.trace_score[stretch] = max(stream.trace_score[stretch], s.nearness)
        if hot:
            s.hot_row, s.hot_offset, s.hot_time = s.rows, offsets[i], time
            stream.trace_score[stretch] = max(stream.trace_score[stretch], s.score)
            events |= at.REVIEW if s.age >= s.next_review else 0
            events |= at.LASTED if stream.mode == OWN_PAST and s.age >= _lasting(s) else 0

        if stream.turn >= stream.next_sweep:
            # Looking at every series once in as many records costs one look a record.
            stream.next_sweep = stream.turn + max(stream.started, BLOCK)
            events |= at.OVERDUE if next_overdue(series, 0, stream.turn, time) >= 0 else 0
        events |= at.FIT if stream.turn >= stream.next_fit else 0
        if events:
            stream.events = events
            return i + 1
    return len(values)
