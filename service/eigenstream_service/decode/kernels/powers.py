"""Powers of five and ten for turning decimal digits into the nearest float."""

import numpy as np

# Outside this range a 19-digit number is near underflow or past the limit on values.
LEAST_EXPONENT, GREATEST_EXPONENT = -307, 100


def _leading_bits(exponent: int) -> tuple[int, int]:
    """The first 128 bits of 5^exponent, rounded as Lemire's "Number Parsing at a Gigabyte per Second" needs."""
    power: int = 5 ** abs(exponent)
    if exponent < 0:
        length = power.bit_length()
        power = (1 << (length + 127 if exponent >= -27 else 2 * length + 128)) // power + 1
    return divmod((power << 128) >> power.bit_length(), 1 << 64)


FIVES = np.array([_leading_bits(q) for q in range(LEAST_EXPONENT, GREATEST_EXPONENT + 1)], np.uint64)
EXACT_TENS = np.array([float(10**n) for n in range(23)])
