"""The kernel for rows of floats, whether they come in f32 and f64 messages or as a table."""

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import kernel
from eigenstream_service.decode.kernels.machine import ENTRY, float32_at, float64_at
from eigenstream_service.decode.kernels.targets import (
    ABSENT,
    DEFAULT_WEIGHT,
    DONE,
    FULL,
    LEAST_NUMBERS,
    MARKER,
    MISSED,
    NARROW_MARKER,
    NULL,
    NUMBER,
    UNREAD,
    WEIGHT,
)
from eigenstream_service.decode.limits import (
    MAX_MESSAGE_BYTES,
    MAX_MESSAGE_CELLS,
    MAX_MESSAGE_ROWS,
    MAX_VALUE,
    MAX_WEIGHT,
)


@kernel(**ENTRY)
def gather(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    index: int,
    limit: int,
    timestamps: NDArray[np.int64],
    offsets: NDArray[np.int64],
    values: NDArray[np.floating],
    weights: NDArray[np.float64],
    times: NDArray[np.float64],
    sources: NDArray[np.int64],
    used: int,
    rules: NDArray[np.float64],
    targets: NDArray[np.int64],
    direct: bool,
) -> tuple[int, int, int, int]:
    """Arguments and results as for json_scan.scan. The floats have the type of `values`.

    targets (positions, 2) holds each position's column and kinds. If `direct`, position j is simply column
    j, so a row with no unusual value is one copy.
    """
    size, width = values.itemsize, values.shape[1]
    row_bytes = size * len(targets)
    most_bytes = min(MAX_MESSAGE_BYTES, min(MAX_MESSAGE_ROWS, MAX_MESSAGE_CELLS // width) * row_bytes)
    marker, narrow_marker, absent = rules[MARKER], rules[NARROW_MARKER], rules[ABSENT]
    tombstones = 0
    for index in range(index, limit):  # noqa: B020
        at, end = starts[index], ends[index]
        if at < 0:
            tombstones += 1
            continue
        if not 0 < end - at <= most_bytes:
            return MISSED, index, used, tombstones
        filled, time = used, timestamps[index] / 1000
        while at + row_bytes <= end:
            if filled == len(times):
                return FULL, index, used, tombstones
            row, weight, plain = values[filled], rules[DEFAULT_WEIGHT], direct
            if direct and size == 4:
                for column in range(width):
                    row[column] = narrow = float32_at(data, at + 4 * column)
                    plain &= abs(narrow) < np.float32(np.inf)
            elif direct:
                for column in range(width):
                    row[column] = wide = float64_at(data, at + 8 * column)
                    plain &= abs(wide) <= MAX_VALUE
            if not plain:
                for column in range(width):
                    row[column] = absent
                numbers = 0
                for position in range(len(targets)):
                    column, kind = targets[position, 0], NUMBER
                    source = at + size * position
                    value = float32_at(data, source) if size == 4 else float64_at(data, source)
                    if value != value or value == marker or value == narrow_marker:
                        kind = NULL
                    elif abs(value) > MAX_VALUE and column != UNREAD:
                        kind = 0
                    elif column >= 0:
                        row[column] = value
                        numbers += 1
                    elif column == WEIGHT:
                        weight = value
                    if not targets[position, 1] & kind:
                        return MISSED, index, used, tombstones
                if numbers < rules[LEAST_NUMBERS] or not 0 <= weight <= MAX_WEIGHT:
                    return MISSED, index, used, tombstones
            weights[filled], times[filled] = weight, time
            sources[filled] = offsets[index]
            at, filled = at + row_bytes, filled + 1
        if at != end:
            return MISSED, index, used, tombstones
        used = filled
    return DONE, limit, used, tombstones
