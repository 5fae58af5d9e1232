"""The table of per-feature statistics: one column for each feature, one row for each statistic.

The order of the rows is part of the saved format. A chunk is 64 successive records of a block.
"""

import numpy as np

from eigenstream._compiled.jit import kernel
from eigenstream.arrays import Floats

# Weighted sums, which fade with age.
OBSERVED = 0  # weight of the records that had a value
M2 = 1  # squared deviations from the mean
WITHIN = 2  # squared deviations from the means of chunks
STEPS = 3  # squared differences between successive values
LIVE = 4  # weight of the chunks in which the value changed
LOW_WEIGHT = 5  # weight of the record that gave LOW
HIGH_WEIGHT = 6  # and HIGH
WEIGHTED = 7
"""The rows before this one are in the unit of weight."""
# Counts, which do not fade.
VALUES = 7  # accepted values
NONZERO = 8  # those that were not 0
FRACTIONS = 9  # more than 0 once a value was not a whole number
SPIKES = 10  # values screened out as spikes
MOVES = 11  # values that differed from the one before
RISES = 12  # values above the one before
BOUNDS = 13  # comparisons of a chunk's least and greatest value with those of the chunk before
BOUND_RISES = 14  # those that found a higher value
BOUND_FALLS = 15  # those that found a lower one
# Counts from the start of a partition, of which a merge keeps the larger.
WAIT = 16  # values in the chunks before the first move
STALLS = 17  # how many of the first comparisons found no rise
MEAN = 18
# Values, NaN until there is one.
MINIMUM = 19
MAXIMUM = 20
LOW = 21  # with a half-life, the value below the mean whose record adds most to M2
HIGH = 22  # the same above the mean
LAST = 23  # the latest accepted value
LAST_RAW = 24  # the latest value, spike or not
LAST_LOW = 25  # the least value of the latest chunk
LAST_HIGH = 26  # its greatest

HEIGHT = 27
UNSEEN = np.where(np.arange(HEIGHT) < MINIMUM, 0.0, np.nan)[:, None]
"""(HEIGHT, 1): the column of a feature that was always missing."""

FIRST_BOUNDS = 16
"""How many comparisons STALLS covers: those of the first nine chunks."""


def always_zero(weight: float, records: int) -> Floats:
    """(HEIGHT, 1): the column of a feature that was 0 in so many records, of this total weight."""
    column = np.zeros((HEIGHT, 1))
    column[OBSERVED], column[VALUES], column[WAIT], column[STALLS] = weight, records, records, FIRST_BOUNDS
    return column


@kernel()
def largest(table: Floats) -> float:
    """The greatest magnitude of any accepted value."""
    found = 0.0
    for row in (MINIMUM, MAXIMUM):
        for value in table[row]:
            found = abs(value) if abs(value) > found else found
    return found


@kernel()
def combine(a: Floats, keep_a: float, b: Floats, keep_b: float, out: Floats, between: Floats) -> None:
    """The pairwise update of Chan, Golub and LeVeque, with each feature's own observed weights.

    Args:
        a, b: (HEIGHT, m) tables of earlier and later records, whose weights are multiplied by `keep_*`.
        out: (HEIGHT, m), receives the table of both.
        between: (m,), receives the row whose outer product the gap between the means adds to the scatter.
    """
    m = a.shape[1]
    for row in range(WAIT):
        of_a, of_b = (keep_a, keep_b) if row < WEIGHTED else (1.0, 1.0)
        for j in range(m):
            out[row, j] = of_a * a[row, j] + of_b * b[row, j]
    for row in (WAIT, STALLS, MAXIMUM):
        for j in range(m):
            out[row, j] = a[row, j] if a[row, j] > b[row, j] or b[row, j] != b[row, j] else b[row, j]
    for row in range(LAST, HEIGHT):
        for j in range(m):
            out[row, j] = b[row, j] if b[row, j] == b[row, j] else a[row, j]
    for j in range(m):
        weight_a, weight_b, both = keep_a * a[OBSERVED, j], keep_b * b[OBSERVED, j], out[OBSERVED, j]
        gap = b[MEAN, j] - a[MEAN, j]
        # Stepping from the heavier side keeps a first or a constant mean exact.
        if weight_b > weight_a:
            out[MEAN, j] = b[MEAN, j] - gap * (weight_a / both)
        else:
            out[MEAN, j] = a[MEAN, j] + gap * (weight_b / both) if both > 0 else a[MEAN, j]
        between[j] = np.sqrt(weight_a * (weight_b / both)) * gap if both > 0 else 0.0
        out[M2, j] += between[j] * between[j]
        least_a, least_b = a[MINIMUM, j], b[MINIMUM, j]
        out[MINIMUM, j] = least_a if least_a < least_b or least_b != least_b else least_b
    for row, weight, sign in ((LOW, LOW_WEIGHT, -1.0), (HIGH, HIGH_WEIGHT, 1.0)):
        for j in range(m):
            weight_a, weight_b = keep_a * a[weight, j], keep_b * b[weight, j]
            far_a = sign * (a[row, j] - out[MEAN, j]) * np.sqrt(weight_a)
            far_b = sign * (b[row, j] - out[MEAN, j]) * np.sqrt(weight_b)
            out[row, j], out[weight, j] = (
                (a[row, j], weight_a) if far_a > far_b or far_b != far_b else (b[row, j], weight_b)
            )
