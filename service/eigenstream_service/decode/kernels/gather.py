"""The kernel for rows of floats, whether they come in f32 and f64 messages or as a table with text beside them."""

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, kernel
from eigenstream.fields.limits import MAX_MESSAGE_ROWS, MAX_VALUE
from eigenstream_service.decode.kernels.machine import float32_at, float64_at
from eigenstream_service.decode.kernels.store import (
    DONE,
    FLOAT,
    FULL,
    MISSED,
    NULL,
    TEXT,
    Output,
    Source,
    clear_values,
    end_message,
    end_row,
    start_message,
    start_row,
    store,
)
from eigenstream_service.decode.limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_CELLS


@kernel(**ENTRY)
def gather(
    source: Source,
    out: Output,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    index: int,
    limit: int,
    targets: NDArray[np.int64],
    time_scale: float,
    direct: bool,
    strings: NDArray[np.uint8],
    spans: NDArray[np.int64],
) -> tuple[int, int]:
    """Read messages `index` to `limit`. Returns why it stopped, and the first message not read.

    The floats are in `source.data`, and have the type of the output.

    Args:
        targets: (floats + texts, 2), the column and kinds of each position.
        direct: Whether float j simply goes to column j, so that a row with no unusual value is one copy.
        strings, spans: A table's texts, as JSON strings. spans (texts, messages, 2) holds where each cell starts
            and stops, or -1.
    """
    data, state = source.data, out.state[0]
    size, width, floats = out.values.itemsize, out.values.shape[1], len(targets) - len(spans)
    row_bytes = size * max(floats, 1)
    most_bytes = min(MAX_MESSAGE_BYTES, min(MAX_MESSAGE_ROWS, MAX_MESSAGE_CELLS // max(width, 1)) * row_bytes)
    for index in range(index, limit):  # noqa: B020
        at, end = starts[index], ends[index]
        if at >= 0 and not 0 < end - at <= most_bytes:
            return MISSED, index
        start_message(out)
        while at + row_bytes <= end:
            if state.row == len(out.times):
                return FULL, index
            if not start_row(out, source, index):
                return MISSED, index
            row, plain = out.values[state.row], direct
            if direct and size == 4:
                for column in range(width):
                    row[column] = narrow = float32_at(data, at + 4 * column)
                    plain &= abs(narrow) < np.float32(np.inf)
            elif direct:
                for column in range(width):
                    row[column] = wide = float64_at(data, at + 8 * column)
                    plain &= abs(wide) <= MAX_VALUE
            if plain:
                state.numbers = width
            else:
                clear_values(out)
                for position in range(floats):
                    start = at + size * position
                    value = float32_at(data, start) if size == 4 else float64_at(data, start)
                    column, kinds, kind = targets[position, 0], targets[position, 1], FLOAT if value == value else NULL
                    if not store(out, column, kinds, time_scale, kind, value, data, start, start + size):
                        return MISSED, index
            for text in range(len(spans)):
                start, stop = spans[text, index, 0], spans[text, index, 1]
                column, kinds, kind = targets[floats + text, 0], targets[floats + text, 1], NULL if start < 0 else TEXT
                if not store(out, column, kinds, time_scale, kind, 0.0, strings, start, stop):
                    return MISSED, index
            if not end_row(out, source, index):
                return MISSED, index
            at += row_bytes
        if at != end:
            return MISSED, index
        end_message(out)
    return DONE, limit
