"""The table of per-feature statistics: one column for each feature, one row for each statistic.

The order of the rows is part of the saved format.
"""

import numpy as np

from eigenstream._compiled.jit import kernel
from eigenstream.arrays import Floats

# Weighted sums, which fade with age.
OBSERVED = 0  # weight of the records that had a value
M2 = 1  # squared deviations from the mean
WITHIN = 2  # squared deviations from the means of 64-row chunks
STEPS = 3  # squared differences between successive values
LIVE = 4  # weight of the chunks in which the value changed
# Counts, which do not.
SPIKES = 5  # values screened out
MOVES = 6  # values that differed from the one before
FLAT = 7  # whole chunks that held one value, twice or more
RISES = 8  # values above the one 16 records earlier
FALLS = 9  # values below it
MEAN = 10
# Values, NaN until there is one.
MINIMUM = 11
MAXIMUM = 12
LAST = 13  # the latest accepted value
LAST_RAW = 14  # the latest value, spike or not

HEIGHT = 15
UNSEEN = np.where(np.arange(HEIGHT) < MINIMUM, 0.0, np.nan)[:, None]
"""(HEIGHT, 1): the column of a feature that was always missing."""


def always_zero(weight: float, chunks: int) -> Floats:
    """(HEIGHT, 1): the column of a feature that was 0 in records of this total weight."""
    column = np.zeros((HEIGHT, 1))
    column[OBSERVED], column[FLAT] = weight, chunks
    return column


def largest(table: Floats) -> float:
    """The greatest magnitude of any accepted value."""
    return float(np.fmax.reduce(np.abs(table[MINIMUM : MAXIMUM + 1]), axis=None, initial=0.0))


@kernel()
def combine(a: Floats, keep_a: float, b: Floats, keep_b: float, out: Floats, between: Floats) -> None:
    """The pairwise update of Chan, Golub and LeVeque, with each feature's own observed weights.

    Args:
        a, b: (HEIGHT, m) tables of earlier and later records, whose weights are multiplied by `keep_*`.
        out: (HEIGHT, m), receives the table of both.
        between: (m,), receives the row whose outer product the gap between the means adds to the scatter.
    """
    for row in range(MEAN):
        of_a, of_b = (keep_a, keep_b) if row < SPIKES else (1.0, 1.0)
        for j in range(a.shape[1]):
            out[row, j] = of_a * a[row, j] + of_b * b[row, j]
    for j in range(a.shape[1]):
        weight_a, weight_b, both = keep_a * a[OBSERVED, j], keep_b * b[OBSERVED, j], out[OBSERVED, j]
        gap = b[MEAN, j] - a[MEAN, j]
        # Stepping from the heavier side keeps a first or a constant mean exact.
        if weight_b > weight_a:
            out[MEAN, j] = b[MEAN, j] - gap * (weight_a / both)
        else:
            out[MEAN, j] = a[MEAN, j] + gap * (weight_b / both) if both > 0 else a[MEAN, j]
        between[j] = np.sqrt(weight_a * (weight_b / both)) * gap if both > 0 else 0.0
        out[M2, j] += between[j] * between[j]
        seen_a, seen_b = a[LAST, j] == a[LAST, j], b[LAST, j] == b[LAST, j]
        out[MINIMUM, j] = b[MINIMUM, j] if b[MINIMUM, j] < a[MINIMUM, j] or not seen_a else a[MINIMUM, j]
        out[MAXIMUM, j] = b[MAXIMUM, j] if b[MAXIMUM, j] > a[MAXIMUM, j] or not seen_a else a[MAXIMUM, j]
        out[LAST, j] = b[LAST, j] if seen_b else a[LAST, j]
        out[LAST_RAW, j] = b[LAST_RAW, j] if b[LAST_RAW, j] == b[LAST_RAW, j] else a[LAST_RAW, j]
