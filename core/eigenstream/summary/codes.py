"""How much a number looks like a code for "no reading", whatever the data around it."""

import re
from enum import IntEnum
from functools import lru_cache


class Shape(IntEnum):
    """The more a value looks like a code, the less distance from the other values it takes to be one."""

    PLAIN = 0
    ROUND = 1
    """At most three digits and then zeros, as setpoints and ratings are, but also -200 and -1."""
    SHORT_CODE = 2
    """Such as 99, -127 or 255, which counts also reach by chance."""
    HUGE = 3
    """Such as 1e9 or 1e30. Once, it is a glitch like any other."""
    CODE = 4
    """Such as -999, -9900 or 9999, at which amounts are also capped."""
    LIMIT = 5
    """The limit of a type, such as 65535 or 3.4e38."""


# The digits of 999, 999.25, 9998, 7999 and 8888; and of 9900 or 99000.
_NINES = re.compile(r"9{3,}[5-8]?|99925|\d9{3,}|7{4,}|8{4,}")
_TWO_NINES = re.compile(r"990*")
_HUGE = 1e20  # No common measurement is so large.
_FILL_VALUES = ("3.40e+38", "9.97e+36", "1.70e+38")  # The largest float32, and the fill values of NetCDF and Surfer.
_LARGE_POWER_OF_TEN = 1e6
_ABSOLUTE_ZERO = (-273.0, -273.15, -459.67)


@lru_cache(4096)
def shape_of(value: float) -> Shape:
    """The shape of a number, to the six or seven digits that float32 keeps."""
    size = abs(value)
    digits = f"{size:.6e}".partition("e")[0].replace(".", "")
    significant = digits.rstrip("0")
    if f"{size:.2e}" in _FILL_VALUES or _is_limit(size, (15, 16, 23, 24, 31, 32, 63, 64), (1, 10, 100, 1000)):
        return Shape.LIMIT
    if size >= 99 and _NINES.fullmatch(significant):
        return Shape.CODE
    if size >= 990 and _TWO_NINES.fullmatch(digits):
        return Shape.CODE
    if size >= _HUGE or (size >= _LARGE_POWER_OF_TEN and significant == "1"):
        return Shape.HUGE
    if _is_limit(size, (7, 8, 10, 12), (1,)) or round(value, 2) in _ABSOLUTE_ZERO:
        return Shape.SHORT_CODE
    if size >= 9 and set(significant) == {"9"} and (value < 0 or len(significant) > 1):
        return Shape.SHORT_CODE
    return Shape.ROUND if len(significant) <= 3 else Shape.PLAIN


def _is_limit(size: float, bits: tuple[int, ...], factors: tuple[int, ...]) -> bool:
    """Whether this is at the limit of an integer of so many bits, perhaps counted in tenths or hundredths."""
    return any(
        abs(size * factor - (2.0**count - below)) <= 1e-7 * 2.0**count
        for count in bits
        for factor in factors
        for below in (0, 1)
    )
