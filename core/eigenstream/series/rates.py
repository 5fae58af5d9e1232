"""Counters, which only ever add up, and their rates within each series."""

from typing import NamedTuple

import numpy as np

from eigenstream._compiled.jit import kernel
from eigenstream.arrays import Floats
from eigenstream.series.slots import Integers, Mask, grown

# The sizes at which registers wrap: 8, 16, 24, 32 and 64 bits, and a signed 32.
_MODULI = np.array([2.0**bits for bits in (8, 16, 24, 31, 32, 64)])
_WRAP_SLACK = 8.0  # A fall is a wrap if the rise that it implies is at most this many usual rises.
_VALUE, _TIME, _USUAL_RISE = range(3)
_RISES, _ONES, _FALLS, _RESETS = range(4)


class Moves(NamedTuple):
    """How each column moved from one record of a series to the next. Each is (k,).

    Attributes:
        rises: Wraps included.
        ones: Those of the rises that were by exactly 1.
        resets: Falls to less than half of the value before.
        falls: The other falls.
    """

    rises: Integers
    ones: Integers
    falls: Integers
    resets: Integers


class Rates:
    """Turns counters into their rise since the series' last record.

    A wrap is undone. A series' first value and a reset give no rate, since the rise is unknown.

    Attributes:
        latest: (slots, 3, k): each counter's last value, its time, and its usual rise.
    """

    def __init__(self, latest: Floats | None = None) -> None:
        self.latest = np.empty((0, 3, 0)) if latest is None else latest

    def convert(self, values: Floats, slots: Integers, first: Mask, times: Floats | None) -> Moves:
        """Replace counters by rates, in place. What is not finite stays as it is.

        Args:
            values: (n, k). Columns past those seen so far are new counters.
            first: (n,), true where the slot starts a new series.
            times: (n,), for rates per unit of time. With None they are per record.
        """
        self.latest = grown(self.latest, int(slots.max(initial=-1)) + 1, np.nan, values.shape[1])
        tally = np.zeros((4, values.shape[1]), np.int64)
        _convert(values, slots, first, np.zeros(0) if times is None else times.copy(), self.latest, tally)
        return Moves(*tally)


@kernel()
def _convert(values: Floats, slots: Integers, first: Mask, times: Floats, latest: Floats, tally: Integers) -> None:
    timed = len(times) > 0
    for i in range(len(values)):
        own, now = latest[slots[i]], times[i] if timed else 0.0
        for j in range(values.shape[1]):
            if first[i]:
                own[_VALUE, j] = own[_TIME, j] = own[_USUAL_RISE, j] = np.nan
            value, before, usual = values[i, j], own[_VALUE, j], own[_USUAL_RISE, j]
            if not np.isfinite(value):
                continue
            elapsed = now - own[_TIME, j] if timed else 1.0
            rise = value - before
            if elapsed <= 0 and rise <= 0:  # A repeated or overtaken record.
                values[i, j] = np.nan
                continue
            if value < before / 2:
                rise = np.nan
                for modulus in _MODULI:
                    if before < modulus and modulus - before + value <= _WRAP_SLACK * usual:
                        rise = modulus - before + value
                        break
                tally[_RESETS, j] += rise != rise
            if rise > 0:
                own[_USUAL_RISE, j] = usual + (rise - usual) / 4 if usual == usual else rise
            tally[_RISES, j] += rise > 0
            tally[_ONES, j] += rise == 1
            tally[_FALLS, j] += rise < 0
            own[_VALUE, j], own[_TIME, j] = value, now
            values[i, j] = rise / elapsed if elapsed > 0 else np.nan
