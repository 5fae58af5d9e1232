"""Decimal text to the nearest float, for any kernel to inline. Up to 64 bytes past a number may be read."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels.machine import (
    LANES,
    above_zero,
    byte,
    digit_groups,
    float_of_bits,
    high_product,
    leading_zeros,
    non_digits,
    trailing_zeros,
)
from eigenstream_service.decode.kernels.powers import EXACT_TENS, FIVES, GREATEST_EXPONENT, LEAST_EXPONENT

# Casts, which inside a kernel give plain machine integers.
i64: Any = np.int64
u64: Any = np.uint64

_MINUS, _PLUS, _DOT, _ZERO, _E = list(b"-+.0e")
_SIGNS = np.array([1.0, -1.0])
_WORD_DIGITS = 19  # that 64 bits always hold
_TOO_LONG = -2


@kernel(**INNER)
def _nearest(digits: Any, exponent: int) -> Any:
    """digits * 10^exponent, correctly rounded; infinity far past MAX_VALUE, and NaN near underflow."""
    if digits == u64(0):
        return 0.0
    if not LEAST_EXPONENT <= exponent <= GREATEST_EXPONENT:
        return math.inf if exponent > 0 else math.nan
    # Eisel and Lemire's method, which Mushtak and Lemire proved to need no fallback.
    zeros = leading_zeros(digits)
    digits <<= u64(zeros)
    row = u64(exponent - LEAST_EXPONENT)
    high, low = high_product(digits, FIVES[row, 0]), digits * FIVES[row, 0]
    if high & u64(0x1FF) == u64(0x1FF):
        carried = high_product(digits, FIVES[row, 1])
        low += carried
        high += u64(low < carried)
    shift = (high >> u64(63)) + u64(9)
    mantissa = high >> shift
    if low <= u64(1) and -4 <= exponent <= 23 and mantissa & u64(3) == u64(1) and mantissa << shift == high:
        mantissa -= u64(1)  # exactly half way: round to even
    biased = ((217_706 * exponent) >> 16) + 1076 + i64(shift) - zeros
    return float_of_bits((u64(biased) << u64(52)) + ((mantissa + u64(1)) >> u64(1)))


@kernel(**INNER)
def _nearest_of_first(digits: Any, exponent: int) -> Any:
    """As `_nearest`, when more digits follow. NaN in the rare case that those would decide the rounding."""
    size = _nearest(digits, exponent)
    return size if size == _nearest(digits + u64(1), exponent) else math.nan


@kernel(**INNER)
def _first_digits(data: NDArray[np.uint8], start: int, whole: int, count: int) -> Any:
    """The first 19 of `count` digits, with a point after `whole` of them, padded with zeros."""
    high, middle, low = digit_groups(data, start, whole, count)
    return u64(high * 10**8 + middle) * u64(1000) + u64(low) // u64(10**5)


@kernel(**ENTRY)
def _long_number(data: NDArray[np.uint8], start: int, in_quotes: bool) -> tuple[float, int]:
    """As `number`, a byte at a time, for one without a sign that is longer than a vector."""
    digits, count, exponent, point = u64(0), 0, 0, -1
    at, last = start, len(data) - LANES
    while at < last:
        digit = byte(data, at) - _ZERO
        if digit == _DOT - _ZERO and point < 0:
            point = at
        elif not 0 <= digit <= 9:
            break
        elif count < _WORD_DIGITS:
            digits = digits * u64(10) + u64(digit)
            count, exponent = count + (digits > u64(0)), exponent - (point >= 0)
        else:
            exponent += point < 0
        at += 1
    if at == last or point == at - 1 or (byte(data, start) == _ZERO and point != start + 1 and not in_quotes):
        return 0.0, -1
    if byte(data, at) | 32 == _E:
        sign = byte(data, at + 1)
        first = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
        at, power = first + trailing_zeros(non_digits(data, first)), 0
        if not 0 < at - first <= 8:
            return 0.0, -1
        for position in range(first, at):
            power = 10 * power + byte(data, position) - _ZERO
        exponent += -power if sign == _MINUS else power
    return (_nearest_of_first(digits, exponent) if count == _WORD_DIGITS else _nearest(digits, exponent)), at


@kernel(**INNER)
def number(data: NDArray[np.uint8], at: int, in_quotes: bool) -> tuple[float, int]:
    """The JSON number at `at`, and where it ends, or -1 if there is none. In quotes it may have leading zeros.

    The value has the bits that Python's `float` gives, with two exceptions: it may be infinite if it is past
    1e100, and it is NaN where only a slower method could round it.
    """
    value, stop = short_number(data, at, in_quotes)
    if stop != _TOO_LONG:
        return value, stop
    negative = i64(byte(data, at) == _MINUS)
    size, stop = _long_number(data, at + negative, in_quotes)
    return size * _SIGNS[u64(negative)], stop


@kernel(**INNER)
def short_number(data: NDArray[np.uint8], at: int, in_quotes: bool) -> tuple[float, int]:
    """As `number`, but the end is also below 0 past 25 characters. With no call in it, a loop keeps its registers."""
    negative = i64(byte(data, at) == _MINUS)
    stops = non_digits(data, at) ^ negative
    stop = trailing_zeros(stops)
    start, whole = at + negative, stop - negative
    most = 1 if (byte(data, start) == _ZERO) & ~in_quotes else LANES
    if u64(whole - 1) >= u64(most):
        return 0.0, -1
    count = exponent = whole  # the number is 0.digits * 10^exponent
    if byte(data, at + stop) == _DOT:
        stops &= stops - 1
        stop = trailing_zeros(stops)
        count = stop - negative - 1
    if stop >= LANES - 6:  # so that an exponent of three digits is in the vector too
        return 0.0, _TOO_LONG
    if byte(data, at + stop - 1) == _DOT:
        return 0.0, -1
    if byte(data, at + stop) | 32 == _E:
        sign = byte(data, at + stop + 1)
        first = stop + 1 + ((sign == _MINUS) | (sign == _PLUS))
        stop = first + trailing_zeros(stops >> first)
        if stop == LANES or not 0 < stop - first <= 8:
            return 0.0, -1
        power = i64(digit_groups(data, at + first, 8, stop - first)[0] / EXACT_TENS[u64(8 + first - stop)])
        exponent += -power if sign == _MINUS else power
    # Exact operands round once (Clinger). 15 digits would do, but floats written in full often have just
    # that many, and a branch that cannot be predicted costs more than the long way.
    if count <= 14 and -6 <= exponent <= 16:
        high, middle, _ = digit_groups(data, start, whole, count)
        size = (high * 10**8 + middle) / EXACT_TENS[u64(16 - exponent)]
    else:
        if count > _WORD_DIGITS:
            skipped = trailing_zeros(above_zero(data, start))
            zeros = min(skipped - (skipped > whole), count)
            whole = LANES if skipped > whole else whole - skipped
            start, count, exponent = start + skipped, count - zeros, exponent - zeros
            if count > _WORD_DIGITS:
                size = _nearest_of_first(_first_digits(data, start, whole, count), exponent - _WORD_DIGITS)
                return size * _SIGNS[u64(negative)], at + stop
        size = _nearest(_first_digits(data, start, whole, count), exponent - _WORD_DIGITS)
    return size * _SIGNS[u64(negative)], at + stop
