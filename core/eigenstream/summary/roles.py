"""Roles: which numeric fields are times, ids, counters or labels, and not measurements.

Values decide. A name counts only where the values agree with it, so `AT` at 2 to 37 is no time, and `ingested`
at 1.8e9 is one. A gauge that starts level and climbs later stays a measurement.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from eigenstream.arrays import Flags, Floats
from eigenstream.summary import columns as c
from eigenstream.summary.names import Hints, hints_of

_EPOCH_UNITS = np.array([1.0, 1e3, 1e6, 1e9])[:, None]  # Seconds to nanoseconds.
_ANY_DATE = (3e8, 4.2e9)  # 1979 to 2103, in seconds.
_THESE_YEARS = (1.2e9, 2.2e9)  # 2008 to 2039
_CALENDAR_DATES = ((19000101, 21001231), (19000101e6, 21001231e6))  # Written as digits, with or without the time.
_MONTH = 2.7e6
_MOST_CLASSES = 1000


class Role(NamedTuple):
    """Why a field is not a measurement."""

    role: Literal["time", "id", "counter", "label"]
    reason: str


class _Trend:
    """How each feature's values have moved. Every attribute is (m,) bool."""

    def __init__(self, table: Floats) -> None:
        values, moves, rises = table[c.VALUES], table[c.MOVES], table[c.RISES]
        bounds, up, down = table[c.BOUNDS], table[c.BOUND_RISES], table[c.BOUND_FALLS]
        # It moved from the start: its first wait was not many times its usual one.
        prompt = table[c.WAIT] * moves <= 4 * (values - table[c.WAIT])
        self.never_falls: Flags = prompt & (rises >= 256) & (rises >= 0.999 * moves)
        """For longer than a growing series or a sorted table usually does."""
        by_ones = (rises >= 24) & (table[c.MAXIMUM] - table[c.MINIMUM] <= rises)
        self.seldom_falls: Flags = prompt & (by_ones | (rises >= 64)) & (rises >= 0.99 * moves)
        """As a counter that is reset now and then. Minutes, which wrap one time in 60, fall too often."""
        self.mostly_rises: Flags = prompt & (rises >= 5) & (rises >= 0.97 * moves)
        self.bounds_always_rise: Flags = (bounds >= 6) & (up >= 0.9 * bounds) & (table[c.STALLS] <= c.FIRST_BOUNDS // 4)
        """The least and the greatest value of each chunk rise. That stays so when counters interleave."""
        self.bounds_mostly_rise: Flags = ((up >= 6) & (down == 0)) | ((up >= 24) & (up >= 3 * down))
        """The same with pauses, or with so many devices that a chunk can lack the lowest or the highest."""
        self.levels_apart: Flags = table[c.WITHIN] > 0.5 * table[c.M2]
        """Most of the spread is within chunks. If the bounds still rise every time, it cannot be noise."""


def find_roles(table: Floats, names: Sequence[str] | None = None, by_values: bool = True) -> dict[int, Role]:
    """The role of each feature that is not a measurement.

    Args:
        table: (HEIGHT, m).
        by_values: Also give roles that the name does not suggest.
    """
    m = table.shape[1]
    hints = [Hints()] * m if names is None else [hints_of(str(name)) for name in names]
    named = Hints(*np.array(hints, np.bool_).reshape(m, len(Hints._fields)).T)
    low, high, trend = table[c.MINIMUM], table[c.MAXIMUM], _Trend(table)
    seen = table[c.VALUES] > 0
    whole, span = seen & (table[c.FRACTIONS] == 0), high - low
    variance = table[c.M2] / np.where(table[c.OBSERVED] > 0, table[c.OBSERVED], 1.0)
    unnamed = np.logical_not(named.gauge) & by_values
    rising = trend.mostly_rises | trend.bounds_always_rise

    # A date that is 0 until it is set has two clusters of values, and so nearly the most variance that it could have.
    unset = (low == 0) & (variance > 0.8 * table[c.MEAN] * (high - table[c.MEAN]))
    dated = _within(np.where(unset, high, low), high, _ANY_DATE)
    dated |= whole & np.any([(low >= first) & (high <= last) for first, last in _CALENDAR_DATES], axis=0)
    recent = _within(low, high, _THESE_YEARS)
    brief = whole & (span > 0) & (span < high * (_MONTH / _THESE_YEARS[1]))
    # Ids are all different or evenly spread. A measurement gathers about its mean, with a variance near span^2 / 36.
    spread_like_ids = (span >= table[c.VALUES] / 2) & (span >= 100) | (variance > span**2 / 20) | rising
    # Counters whose levels overlap look like a noisy gauge that climbs, until they have kept it up for longer.
    counts = whole & (trend.seldom_falls | (trend.bounds_always_rise & (table[c.BOUNDS] >= 12)))
    adds_up = trend.never_falls | (trend.bounds_always_rise & trend.levels_apart)

    rules = (
        (Role("time", "named like a time, and its values are dates"), dated & named.event),
        (Role("time", "named like a time, and it moves forward"), rising & named.time),
        (Role("time", "its values are times since 1970"), unnamed & recent & (rising | brief)),
        (
            Role("id", "named like an identifier, and its values are whole numbers"),
            whole & (named.id | (named.code & (high >= 1000))),
        ),
        (Role("id", "named like an identifier, and spread like one"), whole & spread_like_ids & named.bare_id),
        (Role("label", "named like a label"), seen & named.label),
        (
            Role("label", "named like a label, with few values"),
            whole & (low >= -1) & (high < _MOST_CLASSES) & named.classes & _few(span, names),
        ),
        (Role("counter", "a counter: it nearly always rises"), unnamed & (counts | adds_up)),
        (
            Role("counter", "named like a counter, and it rises"),
            by_values & (low >= 0) & (rising | trend.bounds_mostly_rise) & named.counter,
        ),
        (Role("counter", "named like a position in a sequence"), whole & (low >= 0) & (span >= 1000) & named.position),
    )
    roles: dict[int, Role] = {}
    for role, applies in rules:
        for column in np.flatnonzero(applies).tolist():
            roles.setdefault(column, role)
    return dict(sorted(roles.items()))


def _within(low: Floats, high: Floats, seconds: tuple[float, float]) -> Flags:
    """(m,): whether all values lie between two dates, in one of the units."""
    inside: Flags = ((low >= seconds[0] * _EPOCH_UNITS) & (high <= seconds[1] * _EPOCH_UNITS)).any(axis=0)
    return inside


def _few(span: Floats, names: Sequence[str] | None) -> Flags:
    """(m,): false for a `y` that is a coordinate: one that has an `x` beside it, and more than two values."""
    few = np.ones(len(span), np.bool_)
    lowered = [] if names is None else [str(name).lower() for name in names]
    present = set(lowered)
    for column, name in enumerate(lowered):
        if name.rpartition(".")[2] == "y" and name[:-1] + "x" in present:
            few[column] = span[column] <= 1
    return few
