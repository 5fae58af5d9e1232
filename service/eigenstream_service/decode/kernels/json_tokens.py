"""JSON's spaces and strings, and what a string may hold. Up to records.PADDING bytes past `end` may be read."""

import math

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels.machine import LANES, byte, quotes_and_escapes, trailing_zeros, word
from eigenstream_service.decode.kernels.numbers import number, u64
from eigenstream_service.decode.kernels.powers import EXACT_TENS

Bytes = NDArray[np.uint8]

_QUOTE, _BACKSLASH, _OPEN_OBJECT, _SPACE, _U, _ZERO, _NINE, _PAD = list(b'"\\{ u09=')
_ESCAPED_ASCII = int.from_bytes(b"\\u000", "little")
_IS_SPACE, _IS_ESCAPE, _IS_HEX, _IN_NUMBER, _FOLLOWS_NUMBER = 1, 2, 4, 8, 16
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[list(b" \t\r\n")] |= _IS_SPACE
_CLASSES[list(b'"\\/bfnrt')] |= _IS_ESCAPE
_CLASSES[list(b"0123456789abcdefABCDEF")] |= _IS_HEX
_CLASSES[list(b"0123456789+-.eE ")] |= _IN_NUMBER
_CLASSES[list(b"eE \\")] |= _FOLLOWS_NUMBER
_BASE64 = np.full(256, -1, np.int8)
_BASE64[list(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")] = range(64)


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


@kernel(**INNER)
def _escapes_ascii(data: Bytes, at: int) -> bool:
    return bool(word(data, at) & u64(0xF8FFFFFFFF) == u64(_ESCAPED_ASCII))


@kernel(**INNER)
def may_hold_object(data: Bytes, at: int) -> bool:
    """Whether the string that opens at `at` could be a JSON object."""
    first, second = byte(data, at + 1), byte(data, at + 2)
    if first == _BACKSLASH:
        return _escapes_ascii(data, at + 1) and byte(data, at + 5) == ord("7")
    return bool(first == _OPEN_OBJECT and (second == _BACKSLASH or second <= _SPACE))


@kernel(**ENTRY)
def quoted_number(data: Bytes, at: int, stop: int) -> tuple[float, bool]:
    """The number in the string data[at:stop], or NaN, and whether the general decoder would surely say the same.

    Its rule is looser than JSON's: it allows spaces around a number, a plus sign, and a point at either end.
    """
    value, end = number(data, at + 1, True)
    if end == stop - 1:
        return value, value == value
    if end >= 0 and not _CLASSES[byte(data, end)] & _FOLLOWS_NUMBER:
        return math.nan, True
    has_digit = False
    for position in range(at + 1, stop - 1):
        letter = byte(data, position)
        if letter == _BACKSLASH:
            return math.nan, not _escapes_ascii(data, position)
        if not _CLASSES[letter] & _IN_NUMBER or (has_digit and byte(data, position - 1) == _SPACE != letter):
            return math.nan, True
        has_digit |= _ZERO <= letter <= _NINE
    return math.nan, not has_digit


@kernel(**ENTRY)
def base64_decimal(data: Bytes, at: int, stop: int, scale: int) -> float:
    """Kafka Connect's decimal in the string data[at:stop], or NaN if it is too long for one division to be exact."""
    if stop - at not in (6, 10) or scale >= len(EXACT_TENS):
        return math.nan
    padding = int(byte(data, stop - 2) == _PAD)
    padding += padding and byte(data, stop - 3) == _PAD
    unscaled = -(_BASE64[byte(data, at + 1)] >> 5)
    for position in range(at + 1, stop - 1 - padding):
        if _BASE64[byte(data, position)] < 0:
            return math.nan
        unscaled = 64 * unscaled + _BASE64[byte(data, position)]
    return float((unscaled >> 2 * padding) / EXACT_TENS[scale])
