"""The rule for markers: which of a feature's extreme values stand for "no reading".

A marker is one exact value, never 0, that lies outside a feature's other values. How far outside it has to be,
in ranges of those others, depends on how much it looks like a code and on whether it repeats.
"""

import math
from collections.abc import Container
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.summary.codes import Shape, shape_of

JUST_OUTSIDE = 0.05
"""The distance for a value that is known to be a marker, or is a negative code among values that never are."""
_OUTSIDE = 1.0  # For a code that repeats, such as 999 among wind directions.
_WELL_OUTSIDE = 3.0  # For a code that is seen once.
_FAR_OUTSIDE = 10.0  # For all else. Even a lognormal tail seldom leaps so far, and never to the same value twice.

_REPEATED = 3
_VARIED = 8  # Fewer different values are flags or settings, whose range says little.
_HEAVY_TAIL = 6.0  # In standard deviations. Normal values stay below it.
_MOST_PER_SIDE = 3
_CUTS = sorted(product(range(_MOST_PER_SIDE + 1), repeat=2), key=sum, reverse=True)[:-1]


class Others(NamedTuple):
    """The values that an extreme one is compared with.

    Attributes:
        varied: They take many different values.
        noisy: They also change from record to record, so that an exact repeat is no chance.
    """

    size: float
    low: float
    high: float
    mean: float
    variance: float
    varied: bool
    noisy: bool

    @classmethod
    def of(cls, values: Floats, counts: NDArray[np.intp]) -> "Others":
        """From different values in rising order, and how often each occurred."""
        total = int(counts.sum())
        mean = float(values @ (counts / total))
        variance = float((values - mean) ** 2 @ (counts / total))
        varied = len(values) >= _VARIED
        return cls(total, float(values[0]), float(values[-1]), mean, variance, varied, len(values) >= 2 * _VARIED)

    def joined(self, other: "Others") -> "Others":
        share, gap = other.size / (self.size + other.size), other.mean - self.mean
        return Others(
            self.size + other.size,
            min(self.low, other.low),
            max(self.high, other.high),
            self.mean + share * gap,
            (1 - share) * (self.variance + share * gap * gap) + share * other.variance,
            self.varied or other.varied,
            self.noisy or other.noisy,
        )

    @property
    def spread(self) -> float:
        """The unit of distance: their range, or for a few different values their size if that is more."""
        return self.high - self.low if self.varied else max(self.high - self.low, abs(self.low), abs(self.high))

    @property
    def deviation(self) -> float:
        return math.sqrt(self.variance)

    def light_towards(self, value: float) -> bool:
        """Whether they are varied, and have no long tail on the side of this value."""
        tail = self.high - self.mean if value > self.mean else self.mean - self.low
        return self.varied and tail <= _HEAVY_TAIL * self.deviation

    def distance(self, value: float) -> float:
        """How many spreads outside them a value lies; negative if it is among them."""
        gap = max(self.low - value, value - self.high)
        return gap / self.spread if self.spread else math.copysign(math.inf, gap) if gap else 0.0


def find_markers(
    values: Floats, counts: NDArray[np.intp], earlier: Others | None, known: Container[float], spike_limit: float
) -> list[float]:
    """The markers among one feature's different `values`, which are in rising order and occurred `counts` times.

    Args:
        earlier: The feature's accepted values from elsewhere.
        known: Values that are markers in some feature.
        spike_limit: A value further out than this is left to the spike screen, and hides no marker.
    """
    size = len(values)
    # One marker widens the range against which the next is measured, so the deepest cut that holds is taken.
    for below, above in _CUTS:
        if below + above > size or not _may_part(values, below, size - above):
            continue
        inner = slice(below, size - above)
        others = _others(values[inner], counts[inner], earlier)
        found = []
        for at in (*range(below), *range(size - above, size)):
            value = float(values[at])
            if _is_marker(value, int(counts[at]), others, value in known):
                found.append(value)
            elif others is None or not spike_limit < others.distance(value) < math.inf:
                break
        else:
            return found
    return []


def _may_part(values: Floats, start: int, stop: int) -> bool:
    """A quick test: whether there is a gap on each side of values[start:stop] that has anything beyond it."""
    if start == stop:
        return True
    least = JUST_OUTSIDE * (values[stop - 1] - values[start])
    return all(values[at] - values[at - 1] >= least for at in (start, stop) if 0 < at < len(values))


def _others(values: Floats, counts: NDArray[np.intp], earlier: Others | None) -> Others | None:
    if not len(values):
        return earlier
    own = Others.of(values, counts)
    # A feature that has had only one value so far may have had only its marker.
    return own if earlier is None or earlier.low == earlier.high else own.joined(earlier)


def _is_marker(value: float, count: int, others: Others | None, known: bool) -> bool:
    if value == 0 or others is None:
        return known
    needed = _needed_distance(value, count >= _REPEATED, others)
    # The whole number next to a run of counts is one of them, whatever it means in other features.
    if known and max(others.low - value, value - others.high) > 1:
        needed = min(needed, JUST_OUTSIDE if others.varied else _WELL_OUTSIDE)
    return needed < math.inf and others.distance(value) >= needed


def _needed_distance(value: float, repeated: bool, others: Others) -> float:
    shape = shape_of(value)
    if shape >= Shape.CODE or (shape == Shape.HUGE and repeated):
        return _for_code(value, shape, repeated, others)
    if not others.spread or others.size < _VARIED:
        return math.inf
    if shape == Shape.SHORT_CODE or (shape == Shape.ROUND and value < 0 and (repeated or others.low >= 0)):
        return _for_short_code(value, repeated, others)
    # Two exact values are real: a machine's idle level, and its rated level where it otherwise rests near 0.
    idle = 0 < value < others.low
    rated = value > 0 and abs(others.mean) < 3 * others.deviation and (shape == Shape.ROUND or others.low >= 0)
    plain = repeated and others.noisy and others.light_towards(value)
    return _FAR_OUTSIDE if plain and not (idle or rated) else math.inf


def _for_code(value: float, shape: Shape, repeated: bool, others: Others) -> float:
    if value < 0 <= others.low:
        return JUST_OUTSIDE
    if not others.spread and abs(value) < 9999:  # The first price after many zeros may be 999.
        return math.inf
    if others.light_towards(value) or (shape == Shape.LIMIT and others.varied):
        return _OUTSIDE if repeated else _WELL_OUTSIDE
    return _FAR_OUTSIDE


def _for_short_code(value: float, repeated: bool, others: Others) -> float:
    if not others.varied and abs(value) < 9:  # -1 among flags is a flag.
        return math.inf
    if not repeated:
        rare_count = value > 0 and others.low == 0 and others.mean < others.deviation / 2
        return math.inf if rare_count else _FAR_OUTSIDE
    if others.varied and value < 0 <= others.low:
        # A stake that is lost, or a return of -100%, is real. Nothing that is never negative is often -200.
        return JUST_OUTSIDE if value < -100 else _OUTSIDE
    return _OUTSIDE if others.light_towards(value) else _FAR_OUTSIDE
