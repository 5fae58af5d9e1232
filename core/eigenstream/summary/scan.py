"""The two passes over a block: one takes each feature's statistics, and one centres the values.

A missing value is NaN, and `x == x` is the test for a value that is there. Row i weighs
unit * weights[i, 0]. If all weigh the same, `weights` may have a single row.
"""

import numpy as np

from eigenstream._compiled.jit import kernel
from eigenstream._compiled.lanes import WIDTH, anywhere, full, item, load, prefetch, store, where
from eigenstream.arrays import Floats, Rows
from eigenstream.summary import columns as c
from eigenstream.summary.config import CHUNK_ROWS

LAG = 16
"""The counter screen compares each value with the one this many records earlier."""


@kernel()
def scan(rows: Rows, weights: Floats, unit: float, recent: Floats, table: Floats) -> None:
    """Gather every statistic but M2 and SPIKES, eight features and one chunk at a time.

    Args:
        rows: (n, m).
        recent: (LAG, m), the rows before these.
        table: (HEIGHT, m), empty but for LAST. Receives the statistics.
    """
    n, m = rows.shape
    varies = len(weights) > 1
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
            count = observed = first = second = steps = moves = rises = falls = full(0.0)
            for i in range(start, stop):
                # The processor cannot foresee a walk down columns, so the next chunk is fetched meanwhile.
                prefetch(rows, stop * m + j * CHUNK_ROWS + (i - start) * WIDTH)
                x = load(rows, i, j)
                before = load(rows, i - LAG, j) if i >= LAG else load(recent, i, j)
                rises = where(x > before, rises + 1.0, rises)
                falls = where(x < before, falls + 1.0, falls)
                low = where(x < low, x, low)
                high = where(x > high, x, high)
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
                last = where(present, x, last)

            shift = where(observed > 0.0, first / observed, 0.0)
            within = second - first * shift
            both = load(table, c.OBSERVED, j) + observed
            mean = load(table, c.MEAN, j)
            mean = where(observed > 0.0, mean + (pivot + shift - mean) * (observed / both), mean)
            flat = where(low == high, where(count > 1.0, 1.0 if stop - start == CHUNK_ROWS else 0.0, 0.0), 0.0)
            lowest, highest = load(table, c.MINIMUM, j), load(table, c.MAXIMUM, j)
            store(table, c.OBSERVED, j, both)
            store(table, c.MEAN, j, mean)
            store(table, c.MINIMUM, j, where(lowest == lowest, where(low < lowest, low, lowest), low))
            store(table, c.MAXIMUM, j, where(highest == highest, where(high > highest, high, highest), high))
            store(table, c.LAST, j, last)
            store(table, c.WITHIN, j, load(table, c.WITHIN, j) + where(within > 0.0, within, 0.0))
            store(table, c.STEPS, j, load(table, c.STEPS, j) + steps)
            store(table, c.LIVE, j, load(table, c.LIVE, j) + where(moves > 0.0, observed, 0.0))
            store(table, c.MOVES, j, load(table, c.MOVES, j) + moves)
            store(table, c.FLAT, j, load(table, c.FLAT, j) + flat)
            store(table, c.RISES, j, load(table, c.RISES, j) + rises)
            store(table, c.FALLS, j, load(table, c.FALLS, j) + falls)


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
