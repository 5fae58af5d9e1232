"""Lines that hold nothing but plain numbers, read with the JSON kernel's number parser. Arrow takes twice as long."""

import math

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, kernel
from eigenstream_service.decode.kernels.machine import byte
from eigenstream_service.decode.kernels.numbers import number
from eigenstream_service.records import PADDING

_LINE_FEED = ord("\n")


def plain_rows(data: bytes, lines: int, width: int, delimiter: str) -> NDArray[np.float64] | None:
    """(lines, width), with NaN for an empty cell. None if any line is empty or holds anything else."""
    values = np.empty((lines, width))
    return values if _fill(np.frombuffer(data + bytes(PADDING), np.uint8), ord(delimiter), values) else None


@kernel(**ENTRY)
def _fill(data: NDArray[np.uint8], delimiter: int, values: NDArray[np.float64]) -> bool:
    at, width = 0, values.shape[1]
    for line in range(len(values)):
        start = at
        for column in range(width):
            value, stop = number(data, at, True)
            if stop < 0:
                value, stop = math.nan, at
            elif not math.isfinite(value):
                return False
            if byte(data, stop) != (delimiter if column < width - 1 else _LINE_FEED):
                return False
            values[line, column], at = value, stop + 1
        if at - start == width:
            return False
    return True
