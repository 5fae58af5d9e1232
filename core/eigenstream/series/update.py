"""The kernel that adds rows to their series' statistics and cross-products, and the layout of both.

Cross-products. A series has a list of terms, which only grows: the constant 1; for each feature that it has had,
the value less the series' first, or 0 if missing; and for each that it has lacked, 1 if missing. It keeps the lower
triangle of sum(w * terms terms'), from which the scatter about any mean follows exactly, gaps and all. The
triangles lie in one arena of lines of WIDTH numbers, each of their rows padded to whole lines.

Ageing. Weights grow with time from the series' origin, so that older sums need no work. When they have grown by
_RESCALE_BITS, all sums are scaled down and the origin moves.
"""

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream._compiled.lanes import WIDTH, anywhere, full, load, store, where
from eigenstream.arrays import Floats
from eigenstream.series.slots import Integers, Mask
from eigenstream.sketch.sketch import NARROW
from eigenstream.summary.config import CHUNK_ROWS

Terms = NDArray[np.int16]

# A series' totals.
WEIGHT, SQUARES, COUNT, ORIGIN = range(4)

# Its statistics for each feature, named as in `eigenstream.summary.columns`. Weighted sums come first.
OBSERVED, M2, WITHIN, STEPS, NONZERO, CHUNK_WEIGHT = range(6)
SHIFT = 6  # The first value, from which those below are measured.
MEAN, CHUNK_MEAN, LAST, LOW, HIGH = range(7, 12)
LOW_WEIGHT, HIGH_WEIGHT = 12, 13  # Only under a half-life.

# Where its triangle starts, how many terms it has (SKETCHED once it is too wide for one), and how many are values.
START, TERMS, FEATURES = range(3)
SKETCHED = -1
# For each feature, the number of its two terms, or 0.
VALUE_TERM, GAP_TERM = range(2)

DONE, NO_ROOM, TOO_WIDE = range(3)
MOST_TERMS = 4 * NARROW  # Two for each feature, with room for those of features that were forgotten.
_RESCALE_BITS = 16.0


@kernel(**ENTRY)
def lines(terms: int) -> int:
    """The lines that a triangle of so many terms takes, which is also where the next row starts."""
    whole, rest = divmod(terms, WIDTH)
    return (whole + 1) * (whole * WIDTH + 2 * rest) // 2


@kernel(**ENTRY)
def add_rows(
    values: Floats,
    slots: Integers,
    first: Mask,
    weights: Floats,
    times: Floats,
    half_life: float,
    order: Integers,
    totals: Floats,
    statistics: Floats,
    layout: Integers,
    terms: Terms,
    arena: Floats,
    used: int,
    scratch: Floats,
    row: Floats,
) -> tuple[int, int, int]:
    """Add the rows that `order` lists. Returns why it stopped, how many it added, and the arena's lines in use.

    Args:
        values: (n, m). Each row is replaced by its residual: the weighted outer products of those add up to the
            scatter within series.
        first: (n,). Each is cleared once its slot has been.
        half_life: Infinite if there is none.
        scratch, row: (2, m), and (1, MOST_TERMS + WIDTH) of zeros.
    """
    m = values.shape[1]
    for done, i in enumerate(order):
        slot = slots[i]
        total, own, place, numbers = totals[slot], statistics[slot], layout[slot], terms[slot]
        if first[i]:
            total[:], own[:], place[:], numbers[:], first[i] = 0.0, 0.0, 0, 0, False
        if weights[i] == 0:
            values[i] = 0.0
            continue
        if total[COUNT] == 0:
            total[ORIGIN] = times[i]
        age = (times[i] - total[ORIGIN]) / half_life
        if age > _RESCALE_BITS:
            _rescale(total, own, arena[place[START] : place[START] + lines(max(place[TERMS], 0))], 2.0**-age)
            total[ORIGIN], age = times[i], 0.0
        weight = weights[i] * 2.0**age if age != 0 else weights[i]

        if place[TERMS] != SKETCHED:
            if not _fill_terms(values[i], own, numbers, row[0]) or place[TERMS] == 0:
                status, used = _add_terms(values[i], total, own, place, numbers, arena, used)
                if status != DONE:
                    return status, done, used
                _fill_terms(values[i], own, numbers, row[0])
            line = place[START]
            for term in range(place[TERMS]):
                factor, length = weight * row[0, term], term // WIDTH + 1
                if factor != 0:
                    for k in range(length):
                        store(arena, line + k, 0, load(arena, line + k, 0) + factor * load(row, 0, k * WIDTH))
                line += length
            row[0, : place[TERMS]] = 0.0

        _measure(values, i, weight, total[COUNT] % CHUNK_ROWS == 0, own, scratch)
        for j in range(m):
            values[i, j] = scratch[0, j] * np.sqrt(scratch[1, j])
        total[WEIGHT] += weight
        total[SQUARES] += weight * weight
        total[COUNT] += 1
    return DONE, len(order), used


@kernel(**INNER)
def _fill_terms(values: Floats, own: Floats, numbers: Terms, row: Floats) -> bool:
    """Write the row's terms into zeros. False if it needs one that the series lacks."""
    complete = True
    for j in range(len(values)):
        value, term = values[j], numbers[VALUE_TERM, j]
        if value == value:
            row[term] = value - own[SHIFT, j]
            complete &= term > 0
        elif term > 0:
            row[numbers[GAP_TERM, j]] = 1.0
            complete &= numbers[GAP_TERM, j] > 0
    row[0] = 1.0
    return complete


@kernel(**INNER)
def _add_terms(
    values: Floats, total: Floats, own: Floats, place: Integers, numbers: Terms, arena: Floats, used: int
) -> tuple[int, int]:
    """Move the triangle to the arena's end, with the terms that the row needs. Returns a status and `used`."""
    features = place[FEATURES]
    for j in range(len(values)):
        features += numbers[VALUE_TERM, j] == 0 and (values[j] == values[j] or own[OBSERVED, j] > 0)
    most = place[TERMS] + 2 * features - place[FEATURES] + 1
    if features > NARROW or most > MOST_TERMS:
        return TOO_WIDE, used
    if used + lines(most) > len(arena):
        return NO_ROOM, used
    old, count = lines(place[TERMS]), max(place[TERMS], 1)
    triangle = arena[used:].reshape(-1)
    for k in range(WIDTH * lines(count)):
        triangle[k] = arena[place[START] + k // WIDTH, k % WIDTH] if k < WIDTH * old else 0.0
    for j in range(len(values)):
        present, unseen = values[j] == values[j], own[OBSERVED, j] == 0
        if numbers[VALUE_TERM, j] == 0 and (present or not unseen):
            own[SHIFT, j] = values[j] if unseen else own[SHIFT, j]
            triangle[WIDTH * lines(count) : WIDTH * lines(count + 1)] = 0.0
            numbers[VALUE_TERM, j], count = count, count + 1
        late = present and unseen and total[COUNT] > 0
        if numbers[GAP_TERM, j] == 0 and numbers[VALUE_TERM, j] > 0 and (late or not present):
            start = WIDTH * lines(count)
            triangle[start : WIDTH * lines(count + 1)] = 0.0
            if late:  # It was missing from every row so far, so its term was the constant.
                for term in range(count):
                    triangle[start + term] = triangle[WIDTH * lines(term)]
                triangle[start + count] = triangle[0]
            numbers[GAP_TERM, j], count = count, count + 1
    place[START], place[TERMS], place[FEATURES] = used, count, features
    return DONE, used + lines(count)


@kernel(**INNER)
def _rescale(total: Floats, own: Floats, triangle: Floats, factor: float) -> None:
    total[WEIGHT] *= factor
    total[SQUARES] *= factor * factor
    for row in range(len(own)):
        if row < SHIFT or row >= LOW_WEIGHT:
            for j in range(own.shape[1]):
                own[row, j] *= factor
    for line in range(len(triangle)):
        store(triangle, line, 0, factor * load(triangle, line, 0))


@kernel(**INNER)
def _measure(values: Floats, i: int, weight: float, new_chunk: bool, own: Floats, out: Floats) -> None:
    """Welford's update. `out`, (2, m), receives each deviation from the mean so far, and that mean's share."""
    for j in range(0, values.shape[1], WIDTH):
        raw, before, shift = load(values, i, j), load(own, OBSERVED, j), load(own, SHIFT, j)
        present, seen = raw == raw, before > 0.0
        if anywhere(before == 0.0):
            shift = where(seen, shift, where(present, raw, shift))
            store(own, SHIFT, j, shift)
        mean, last = where(seen, load(own, MEAN, j), 0.0), where(seen, load(own, LAST, j), 0.0)
        value, added = where(present, raw - shift, mean), where(present, full(weight), 0.0)
        observed, deviation = before + added, value - mean
        inverse = where(observed > 0.0, 1.0 / observed, 0.0)
        mean += deviation * (added * inverse)
        store(out, 0, j, deviation)
        store(out, 1, j, before * inverse)
        store(own, OBSERVED, j, observed)
        store(own, MEAN, j, mean)
        store(own, M2, j, load(own, M2, j) + added * deviation * deviation * (before * inverse))
        store(own, STEPS, j, load(own, STEPS, j) + added * (value - last) * (value - last))
        store(own, LAST, j, where(present, value, last))
        store(own, NONZERO, j, load(own, NONZERO, j) + where(raw == 0.0, 0.0, added))

        before = full(0.0) if new_chunk else load(own, CHUNK_WEIGHT, j)
        chunk_mean = where(before > 0.0, load(own, CHUNK_MEAN, j), value)
        share, deviation = where(added > 0.0, added / (before + added), 0.0), value - chunk_mean
        store(own, CHUNK_WEIGHT, j, before + added)
        store(own, CHUNK_MEAN, j, chunk_mean + deviation * share)
        store(own, WITHIN, j, load(own, WITHIN, j) + before * share * deviation * deviation)

        for row, sign in ((LOW, -1.0), (HIGH, 1.0)):
            extreme = where(seen, load(own, row, j), value)
            old, new = sign * (extreme - mean), sign * (value - mean)
            if len(own) > LOW_WEIGHT:  # The extreme is the record that adds most to M2, and so it ages.
                held = load(own, row + LOW_WEIGHT - LOW, j)
                old = where(old > 0.0, old * old * held, 0.0)
                new = where(new > 0.0, new * new * added, 0.0)
                store(own, row + LOW_WEIGHT - LOW, j, where(old > new, held, added))
            store(own, row, j, where(old > new, extreme, value))
