"""The state that the drift kernels work on, as NumPy records.

Features are kept in tiles of `LANES` neighbours, each field of a tile being one short vector, so that the kernels
use vector instructions and one series' state is contiguous. A value x enters as z = (x - centre) / unit.
The unit is the baseline's standard deviation with outliers clipped, and all that is float32 is measured in it.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eigenstream.series.slots import paged_zeros

State = NDArray[Any]
"""An array of one of the record types below."""

LANES = 16
"""Sixteen float32 values fill the widest vector register."""
BLOCK = 32
"""Records in a block: enough for its means to be near normal, and few enough to alarm within 200 records."""
BINS = 12
"""Bins of a histogram. They are half a unit wide, and the outer two are open."""
RANK = 32
"""The most directions in the model of how features move together."""
CATEGORY_TILES = 4
CATEGORY_LANES = CATEGORY_TILES * LANES
MAX_CATEGORIES = 64
"""Each takes 2.6 kB in each series."""
ABSENT, OTHER = 0, 1
"""The lanes of a category for records without a value, and for the values that found no lane of their own."""
SCORE_BINS = 112
"""Eight bins to each power of two, from 2 ** -8."""
MARKS = 8
TRACE_LENGTH = 512
SAMPLE_STEPS, SAMPLE_ZERO, NOT_SAMPLED = 32, 128, 0
"""The sample holds a byte for each value, which counts steps from `SAMPLE_ZERO`."""
LARGEST_Z = 1e16
"""Its square, summed over an episode, still fits in float32."""

LEVEL, SHAPE, SPREAD, RELATION, REPEAT, MISSING = range(6)
"""The statistics of a block: the means of z, of z clipped to one half, of |z| and of the distance from what related
features predict; and the shares of values that repeat the one before, and that are missing."""
STATISTICS = 6


def _vectors(kind: str, names: str) -> list[tuple[str, str, tuple[int, ...]]]:
    return [(name, kind, (LANES,)) for name in names.split()]


FEATURE = np.dtype(
    [
        *_vectors("f8", "centre inverse_unit previous"),
        # The running average of z, and the jump test: a jump is z less that average.
        *_vectors("f4", "average jump_limit average_limit far far_age"),
        # The size past which z is clipped before it is learnt, and what scales z and jumps for the vector test.
        *_vectors("f4", "clip level_weight jump_weight"),
        # Sums over the block so far.
        *_vectors("f4", "seen clipped_sum clipped_squares jump_squares largest_jump"),
        *_vectors("f4", "level shape spread repeat relation related"),
        # Unclipped sums since the feature last looked normal.
        *_vectors("f4", "recent_sum recent_squares recent_count"),
        ("recent_bins", "u1", (BINS, LANES)),
        # The baseline. `varies` is 0 for a constant, `peak` is the largest jump and `reach` the second largest.
        # `swing` is slow variance that an episode has shown, and `mean` and `variance` are not clipped.
        *_vectors("f4", "rows stage collected varies jitter peak reach swing mean variance"),
        ("lately_bins", "u1", (BINS, LANES)),
        ("usual_bins", "u2", (BINS, LANES)),
    ]
)

CUSUM = np.dtype(
    [
        # The baseline of a block statistic. `step` is half the mean squared difference of successive blocks.
        *_vectors("f4", "count mean variance step previous"),
        # The signed evidence, which alarms at 1, and the run of blocks that gave it. Those are not yet learnt.
        *_vectors("f4", "evidence alarmed run run_sum run_squares"),
    ]
)

COLUMN = np.dtype([*_vectors("f8", "marker"), *_vectors("f4", "watched sparse arrived")])
"""What all series share about a tile of columns. `marker` is the value that means "no reading", or NaN.
A column has `arrived` once any series has had a value in it, and only then can it go missing."""

ROW = np.dtype(_vectors("f4", "z jump present"))
"""The record in hand."""

SERIES = np.dtype(
    [
        *((name, "i8") for name in ("rows", "values", "last_offset", "last_turn", "patience", "silent", "streak")),
        *((name, "f8") for name in ("last_time", "returns", "gap", "gap_variance", "gap_seconds")),
        *((name, "f8") for name in ("width", "usual_score", "score_limit", "scored", "nearness")),
        # `inherited` counts the records behind a baseline that the series was given.
        *((name, "i8") for name in ("temper", "inherited")),
        # The open episode. `age` counts its records and is 0 if there is none; the last that was off is `hot`.
        *((name, "i8") for name in ("age", "next_review", "flagged", "hot_row", "hot_offset")),
        *((name, "f8") for name in ("hot_time", "score", "first_score", "block_time")),
        ("scores", "f4", (SCORE_BINS,)),
        # Where the latest blocks ended, and every sixteenth before them, to place the start of a change.
        ("mark_rows", "i8", (2 * MARKS,)),
        ("mark_offsets", "i8", (2 * MARKS,)),
        ("mark_times", "f8", (2 * MARKS,)),
    ]
)

STREAM = np.dtype(
    [
        *((name, "i8") for name in ("turn", "started", "next_sweep", "next_fit", "offered", "sampled", "fitted")),
        *((name, "i8") for name in ("mode", "trace_shift", "odd", "events")),
        *((name, "f8") for name in ("strictness", "half_life", "first_time")),
        ("arrived", "u1", (MAX_CATEGORIES,)),
        ("trace_first", "i8", (TRACE_LENGTH,)),
        ("trace_last", "i8", (TRACE_LENGTH,)),
        ("trace_score", "f4", (TRACE_LENGTH,)),
    ]
)
"""What all series share. `turn` counts the records of them all."""

INDEPENDENT, SLOW, RESTLESS = range(3)
"""The tempers of a series. `limits` says how they are told apart."""

OWN_PAST, CALIBRATING, REFERENCE = range(3)
"""The modes: learn and test; learn limits from a reference without testing; test without learning."""

FIT, SUDDEN, GRADUAL, REVIEW, RECOVERED, LASTED, OVERDUE, RESUMED = (1 << bit for bit in range(8))
"""The events for which the scan stops, as bits."""


def zeros(shape: int | tuple[int, ...], kind: DTypeLike) -> State:
    """As numpy.zeros, but starting on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(kind).itemsize
    # The allocator keeps what is freed up to 32 MB. Above that, NumPy's large pages make a fleet faster.
    memory = (paged_zeros if 1 << 20 < size < 32 << 20 else np.zeros)((size + 64,), np.uint8)
    skip = -memory.ctypes.data % 64
    return memory[skip : skip + size].view(kind).reshape(shape)


def padded(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """An array of `shape` that begins with `array`. The zeros after it take no memory until they are written."""
    larger = zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def tiles_for(width: int) -> int:
    return max(1, -(-width // LANES))
