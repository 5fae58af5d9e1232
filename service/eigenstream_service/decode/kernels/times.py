"""Times as whole milliseconds since 1970, for any kernel to call. NaN stands for no time."""

import math

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels.machine import byte

BY_SIZE = 0.0
"""The scale of a number whose unit is not given."""

# As seconds this is the year 5138, and as milliseconds 1973, so no time of a real record is in doubt.
_MOST_SECONDS = 1e11

_ZERO, _MINUS, _PLUS, _COLON, _DOT, _SPACE, _T, _Z = list(b"0-+:. TZ")
_DAYS_BEFORE_MONTH = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_BEFORE_1970 = 719_162  # from the first day of the year 1
_NO_DIGITS = 10_000  # too large for any part of a date


@kernel(**ENTRY)
def milliseconds_of_number(value: float, scale: float) -> float:
    """`scale` is the milliseconds in the number's unit, or BY_SIZE."""
    if scale == BY_SIZE:
        scale = 1e3
        while abs(value) * scale >= 1e3 * _MOST_SECONDS and scale > 1e-5:
            scale /= 1e3
    return float(np.rint(value * scale)) if abs(value) * scale < 1e3 * _MOST_SECONDS else math.nan


@kernel(**INNER)
def _pair(data: NDArray[np.uint8], at: int) -> int:
    tens, ones = byte(data, at) - _ZERO, byte(data, at + 1) - _ZERO
    return int(10 * tens + ones) if 0 <= tens <= 9 and 0 <= ones <= 9 else _NO_DIGITS


@kernel(**ENTRY)
def milliseconds_of_text(data: NDArray[np.uint8], at: int, stop: int) -> float:
    """data[at:stop] as 2025-01-31, then perhaps T09:30:00, a fraction, and Z or +01:00. Rarer forms give NaN."""
    year, month, day = 100 * _pair(data, at) + _pair(data, at + 2), _pair(data, at + 5), _pair(data, at + 8)
    if not (1 <= year <= 9999 and 1 <= month <= 12 and byte(data, at + 4) == byte(data, at + 7) == _MINUS):
        return math.nan
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    before = _DAYS_BEFORE_MONTH[month - 1] + (leap and month > 2)
    if not 1 <= day <= _DAYS_BEFORE_MONTH[month] + (leap and month > 1) - before:
        return math.nan
    year -= 1
    seconds = 86_400 * (365 * year + year // 4 - year // 100 + year // 400 + before + day - 1 - _DAYS_BEFORE_1970)
    if stop == at + 10:
        return 1000.0 * int(seconds)

    hour, minute, second = _pair(data, at + 11), _pair(data, at + 14), _pair(data, at + 17)
    sound = byte(data, at + 10) in (_T, _SPACE) and byte(data, at + 13) == byte(data, at + 16) == _COLON
    sound &= hour < 24 and minute < 60 and second < 60
    seconds += 3600 * hour + 60 * minute + second
    at, microseconds, place = at + 19, 0, 100_000
    if at < stop and byte(data, at) == _DOT:
        at += 1
        while at < stop and 0 <= byte(data, at) - _ZERO <= 9:
            at, microseconds, place = at + 1, microseconds + place * (byte(data, at) - _ZERO), place // 10
        sound &= place < 100_000
    if at < stop and byte(data, at) == _Z:
        at += 1
    elif at < stop and byte(data, at) in (_PLUS, _MINUS):
        colon = byte(data, at + 3) == _COLON
        hour, minute = _pair(data, at + 1), _pair(data, at + 3 + colon)
        sound &= hour < 24 and minute < 60
        seconds -= (3600 * hour + 60 * minute) * (1 if byte(data, at) == _PLUS else -1)
        at += 5 + colon
    return float(1000 * seconds + (microseconds + 500) // 1000) if sound and at == stop else math.nan
