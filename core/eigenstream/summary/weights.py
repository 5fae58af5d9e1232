"""Record counts and weights, their ageing, and the unit that keeps weighted sums from overflowing.

A weight of 1e200 has no square in float64, and neither has a value of 1e150 summed a billion times.
So weighted sums are held in a unit of 2**exponent. The exponent is 0 unless the numbers are that extreme.
"""

import math
from typing import NamedTuple

import numpy as np

from eigenstream.arrays import Floats

_ORDINARY_BITS = 64
_SAFE_BITS = 990  # Leaves room to add up the squared deviations of every feature.


class Totals(NamedTuple):
    """What a set of records amounts to. `weight` and `squares` are in the unit, and aged to `newest`."""

    records: int = 0
    weighted_records: int = 0
    weight: float = 0.0
    squares: float = 0.0
    exponent: float = 0.0
    newest: float | None = None

    def bits(self, exponent: float, now: float | None, half_life: float | None) -> float:
        """log2 of the factor that brings these weights to another unit and time."""
        if half_life is None or now is None or self.newest is None:
            return self.exponent - exponent
        return self.exponent - exponent - (now - self.newest) / half_life


def weigh(
    n: int, weights: Floats | None, times: Floats | None, half_life: float | None
) -> tuple[Totals, Floats | None, float]:
    """Total a block's records, in a unit that makes their weights add up to at most 1.

    Args:
        n: The number of records, at least 1.
        weights, times: (n,) each. Without weights, each record weighs 1.

    Returns:
        The totals, and for the records of positive weight an array (None for all ones) and a number
        whose product is their weight in that unit.
    """
    headroom = n.bit_length()
    unit = 2.0**-headroom
    if half_life is None and weights is None:
        return Totals(n, n, n * unit, n * unit * unit, headroom), None, unit
    newest, age = None, np.zeros(1)
    if half_life is not None:
        if times is None:
            raise ValueError("a half-life needs a time for each record")
        newest = float(times.max())
        age = (newest - times) / half_life
    if weights is None:
        relative, exponent = np.exp2(-age), 0.0
    else:
        positive = weights > 0
        if not positive.any():
            return Totals(n, newest=newest), weights[positive], unit
        if half_life is None:
            exponent = math.frexp(weights.max())[1] - 1
            relative = np.ldexp(weights[positive], -exponent)
        else:
            # Taken apart, since a vast weight and a vast age may cancel where neither fits in a float.
            fraction, power = np.frexp(weights[positive])
            age, power = age[positive], power - 1.0
            exponent = float(np.ceil((power - age).max()))
            relative = 2 * fraction * np.exp2(power - exponent - age)
    total, squares = float(relative.sum()) * unit, float(np.square(relative).sum()) * unit * unit
    return Totals(n, len(relative), total, squares, exponent + headroom, newest), relative, unit


def add_totals(a: Totals, b: Totals, half_life: float | None, largest: float) -> tuple[Totals, float, float]:
    """The totals of both, and the factor for each side's weighted sums. `largest` is the largest value."""
    newest = max((side.newest for side in (a, b) if side.newest is not None), default=None)
    sizes = [side.bits(0, newest, half_life) + math.log2(side.weight) for side in (a, b) if side.weight]
    size = max(sizes, default=0.0)
    ordinary = abs(size) < _ORDINARY_BITS and size + 2 * math.frexp(largest)[1] < _SAFE_BITS
    exponent = 0.0 if ordinary else math.ceil(size) + 1.0
    keep_a, keep_b = (2.0 ** side.bits(exponent, newest, half_life) if side.weight else 0.0 for side in (a, b))
    totals = Totals(
        a.records + b.records,
        a.weighted_records + b.weighted_records,
        keep_a * a.weight + keep_b * b.weight,
        keep_a * keep_a * a.squares + keep_b * keep_b * b.squares,
        exponent,
        newest,
    )
    return totals, keep_a, keep_b
