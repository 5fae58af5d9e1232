"""Passing over JSON's spaces and strings. Up to records.PADDING bytes past `end` may be read."""

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import INNER, kernel
from eigenstream_service.decode.kernels.machine import LANES, byte, quotes_and_escapes, trailing_zeros

Bytes = NDArray[np.uint8]

_QUOTE, _SPACE, _U = list(b'" u')
_IS_SPACE, _IS_ESCAPE, _IS_HEX = 1, 2, 4
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[list(b" \t\r\n")] |= _IS_SPACE
_CLASSES[list(b'"\\/bfnrt')] |= _IS_ESCAPE
_CLASSES[list(b"0123456789abcdefABCDEF")] |= _IS_HEX


@kernel(**INNER)
def skip_space(data: Bytes, at: int, end: int) -> int:
    """The first position from `at` on that holds no white space."""
    while byte(data, at) <= _SPACE and at < end and _CLASSES[byte(data, at)] & _IS_SPACE:
        at += 1
    return at


@kernel(**INNER)
def string_end(data: Bytes, at: int, end: int) -> int:
    """Just past the closing quote of the string that opens at `at`, or -1."""
    at += 1
    while at < end:
        step = trailing_zeros(quotes_and_escapes(data, at))
        at += step
        if step == LANES:
            continue
        if byte(data, at) == _QUOTE:
            return at + 1 if at < end else -1
        if byte(data, at + 1) == _U:
            for digit in range(at + 2, at + 6):
                if not _CLASSES[byte(data, digit)] & _IS_HEX:
                    return -1
        elif not _CLASSES[byte(data, at + 1)] & _IS_ESCAPE:
            return -1
        at += 2
    return -1
