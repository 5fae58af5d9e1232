"""The passes over a dense block: one takes each feature's statistics, and one centres the values.

A missing value is NaN, and `x == x` is the test for a value that is there. Row i weighs
unit * weights[i, 0]. If all weigh the same, `weights` may have a single row.
"""

import numpy as np

from eigenstream._compiled.jit import kernel
from eigenstream._compiled.lanes import WIDTH, anywhere, floor, full, item, load, prefetch, store, where
from eigenstream.arrays import Floats, Rows
from eigenstream.summary import columns as c
from eigenstream.summary.config import CHUNK_ROWS


@kernel()
def scan(rows: Rows, weights: Floats, unit: float, earlier: Floats, table: Floats) -> None:
    """Gather every statistic but M2, SPIKES and the weighted extremes, eight features and one chunk at a time.

    Args:
        rows: (n, m).
        earlier: (HEIGHT, m), the statistics of the rows before these.
        table: (HEIGHT, m), receives the statistics.
    """
    n, m = rows.shape
    varies = len(weights) > 1
    for row in range(c.HEIGHT):
        carried = row in (c.WAIT, c.STALLS) or row >= c.LAST
        for j in range(m):
            table[row, j] = earlier[row, j] if carried else 0.0 if row < c.MINIMUM else np.nan
    for start in range(0, n, CHUNK_ROWS):
        stop = min(start + CHUNK_ROWS, n)
        for j in range(0, m, WIDTH):
            # Sums are taken about the chunk's first value: an offset costs no precision, and a flat
            # chunk has exactly that value as its mean.
            pivot = load(rows, start, j)
            for i in range(start + 1, stop):
                if not anywhere(pivot != pivot):
                    break
                pivot = where(pivot == pivot, pivot, load(rows, i, j))
            last = load(table, c.LAST, j)
            last = where(last == last, last, pivot)
            low = high = pivot
            count = observed = first = second = steps = moves = rises = zeros = full(0.0)
            for i in range(start, stop):
                # The processor cannot foresee a walk down columns, so the next chunk is fetched meanwhile.
                prefetch(rows, stop * m + j * CHUNK_ROWS + (i - start) * WIDTH)
                x = load(rows, i, j)
                low = where(x < low, x, low)
                high = where(x > high, x, high)
                zeros = where(x == 0.0, zeros + 1.0, zeros)
                present = x == x
                weight = unit * item(weights, i * varies, 0)
                count = where(present, count + 1.0, count)
                observed = where(present, observed + weight, observed)
                deviation = where(present, x - pivot, 0.0)
                weighted = weight * deviation
                first += weighted
                second += weighted * deviation
                step = where(present, x - last, 0.0)
                steps += weight * step * step
                moves = where(step != 0.0, moves + 1.0, moves)
                rises = where(step > 0.0, rises + 1.0, rises)
                last = where(present, x, last)

            fractions = load(table, c.FRACTIONS, j)
            # Lanes past the row's end hold zeros, and a feature that has shown a fraction needs no second look.
            if anywhere(where(count > zeros, fractions + load(earlier, c.FRACTIONS, j), 1.0) == 0.0):
                for i in range(start, stop):
                    x = load(rows, i, j)
                    fractions = where(x > floor(x), 1.0, fractions)
                store(table, c.FRACTIONS, j, fractions)

            shift = where(observed > 0.0, first / observed, 0.0)
            within = second - first * shift
            both = load(table, c.OBSERVED, j) + observed
            mean = load(table, c.MEAN, j)
            mean = where(observed > 0.0, mean + (pivot + shift - mean) * (observed / both), mean)
            lowest, highest = load(table, c.MINIMUM, j), load(table, c.MAXIMUM, j)
            moved = load(table, c.MOVES, j) + moves
            store(table, c.OBSERVED, j, both)
            store(table, c.MEAN, j, mean)
            store(table, c.MINIMUM, j, where(lowest == lowest, where(low < lowest, low, lowest), low))
            store(table, c.MAXIMUM, j, where(highest == highest, where(high > highest, high, highest), high))
            store(table, c.LAST, j, last)
            store(table, c.LAST_RAW, j, where(count > 0.0, last, load(table, c.LAST_RAW, j)))
            store(table, c.WITHIN, j, load(table, c.WITHIN, j) + where(within > 0.0, within, 0.0))
            store(table, c.STEPS, j, load(table, c.STEPS, j) + steps)
            store(table, c.LIVE, j, load(table, c.LIVE, j) + where(moves > 0.0, observed, 0.0))
            store(table, c.VALUES, j, load(table, c.VALUES, j) + count)
            store(table, c.NONZERO, j, load(table, c.NONZERO, j) + (count - zeros))
            store(table, c.MOVES, j, moved)
            store(table, c.RISES, j, load(table, c.RISES, j) + rises)
            store(table, c.WAIT, j, load(table, c.WAIT, j) + where(moved + load(earlier, c.MOVES, j) > 0.0, 0.0, count))

            # A short chunk may lack the device that has the least or the greatest value.
            if 2 * (stop - start) >= CHUNK_ROWS:
                last_low, last_high = load(table, c.LAST_LOW, j), load(table, c.LAST_HIGH, j)
                compared = where(low + last_low == low + last_low, 2.0, 0.0)
                rose = where(low > last_low, 1.0, 0.0) + where(high > last_high, 1.0, 0.0)
                fell = where(low < last_low, 1.0, 0.0) + where(high < last_high, 1.0, 0.0)
                bounds = load(table, c.BOUNDS, j)
                stalls = where(bounds + load(earlier, c.BOUNDS, j) < float(c.FIRST_BOUNDS), compared - rose, 0.0)
                store(table, c.BOUNDS, j, bounds + compared)
                store(table, c.BOUND_RISES, j, load(table, c.BOUND_RISES, j) + rose)
                store(table, c.BOUND_FALLS, j, load(table, c.BOUND_FALLS, j) + fell)
                store(table, c.STALLS, j, load(table, c.STALLS, j) + stalls)
                store(table, c.LAST_LOW, j, where(low == low, low, last_low))
                store(table, c.LAST_HIGH, j, where(high == high, high, last_high))


@kernel()
def centre(rows: Rows, roots: Floats, unit: float, table: Floats, out: Floats) -> None:
    """Write sqrt(weight) * (value - mean) to `out`, 0 for a missing value, and add its square to M2.

    Args:
        rows: (n, m).
        roots: The square roots of `weights`.
        table: (HEIGHT, m), from `scan`.
        out: (n or more, m).
    """
    n, m = rows.shape
    root, varies = np.sqrt(unit), len(roots) > 1
    for start in range(0, n, 8):
        for j in range(0, m, WIDTH):
            mean, squares = load(table, c.MEAN, j), full(0.0)
            for i in range(start, min(start + 8, n)):
                x = load(rows, i, j)
                deviation = where(x == x, x - mean, 0.0) * (root * item(roots, i * varies, 0))
                squares += deviation * deviation
                store(out, i, j, deviation)
            store(table, c.M2, j, load(table, c.M2, j) + squares)


@kernel()
def find_extremes(rows: Rows, roots: Floats, unit: float, table: Floats) -> None:
    """Set LOW, HIGH and their weights: on each side of the mean, the record whose weighted deviation is largest."""
    n, m = rows.shape
    varies = len(roots) > 1
    for j in range(0, m, WIDTH):
        mean = load(table, c.MEAN, j)
        low = high = full(np.nan)
        low_root = high_root = full(0.0)
        least, most = full(np.inf), full(-np.inf)
        for i in range(n):
            x, root = load(rows, i, j), item(roots, i * varies, 0)
            deviation = (x - mean) * root
            lower, higher = deviation < least, deviation > most
            least, low, low_root = where(lower, deviation, least), where(lower, x, low), where(lower, root, low_root)
            most, high, high_root = (
                where(higher, deviation, most),
                where(higher, x, high),
                where(higher, root, high_root),
            )
        store(table, c.LOW, j, low)
        store(table, c.HIGH, j, high)
        store(table, c.LOW_WEIGHT, j, low_root * low_root * unit)
        store(table, c.HIGH_WEIGHT, j, high_root * high_root * unit)


@kernel()
def blank(rows: Rows, values: Floats, out: Rows) -> Floats:
    """Copy `rows` to `out`, with NaN where a column holds its own entry of `values`, (m,). Returns (m,) counts."""
    n, m = rows.shape
    counts = np.zeros(m)
    for i in range(n):
        for j in range(m):
            found = rows[i, j] == values[j]
            out[i, j] = np.nan if found else rows[i, j]
            counts[j] += found
    return counts
