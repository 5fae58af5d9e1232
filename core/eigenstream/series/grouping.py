"""Which readings make one row. A reading is one value of one metric of one series, at one time."""

from typing import NamedTuple

import numpy as np

from eigenstream._compiled.jit import kernel
from eigenstream.arrays import Floats
from eigenstream.series.carry import EVERY_ROW
from eigenstream.series.slots import Integers, Mask

# The interval is a low quantile of the waits, so that it is that of the most frequent metrics, whatever the others do.
_INTERVAL_QUANTILE = 0.25
_SAMPLE = 4096  # Enough values for a quantile.
# Corrections are rare. If this share of readings contradict another of the same time, the times are too coarse.
_COARSE = 0.1
_EXPECTED_REPEATS = 16  # A sender that showed none of these, by a chance of 1 in ten million, leaves them out.
_ENOUGH_WAITS = 64


class Grouping(NamedTuple):
    """n readings as r rows. Rows are in order of series, then of time. A reading's arrival is its index.

    Attributes:
        row: (n,) each reading's row, or -1 for an exact copy of an earlier reading.
        start: (r,) the reading that opens each row.
        first, last: (r,) its earliest and latest arrivals.
        size: (r,) how many readings it has.
        interval: The usual time between a series' rows; infinite if none has two; None if times were not used.
        spacing: The most arrivals that lie between successive readings of a row, but for the rarest cases.
        contradictions: How many readings differ from an earlier one of their series, metric and time.
    """

    row: Integers
    start: Integers
    first: Integers
    last: Integers
    size: Integers
    interval: float | None
    spacing: int
    contradictions: int


def group(
    series: Integers, columns: Integers, times: Floats, values: Floats, step: float | None, shortest: float
) -> Grouping:
    """Group readings, each (n,) and in order of arrival.

    With a `step`, a row is one step of a fixed grid. Otherwise a row ends when a metric comes again at a later
    time, when it has lasted an interval, or at a pause of half an interval; so jitter never splits a row as a grid
    would. If the times are too coarse to tell rows apart, or the interval is under `shortest`, they are not used,
    and a row ends when a metric comes again.
    """
    by_series = np.argsort(series.astype(np.min_scalar_type(series.max())), kind="stable")
    in_order = (np.diff(times[by_series]) >= 0) | (np.diff(series[by_series]) > 0)
    by_time = by_series if in_order.all() else np.lexsort((times, series))
    width = int(columns.max()) + 1
    waits, contradictions, copies = _waits(by_time, series, columns, times, values, width)
    interval: float | None = step
    if step is not None:
        order, clock, span = by_time[~copies], np.floor(times / step), 1.0
    else:
        interval = float(np.quantile(_thinned(waits), _INTERVAL_QUANTILE)) if len(waits) else np.inf
        order, clock, span = by_time[~copies], times, interval
        unbelieved = shortest > 0 and not shortest <= interval < np.inf
        if unbelieved or contradictions > _COARSE * len(times):
            contradictions *= not unbelieved
            order, clock, span, interval = by_series, np.arange(len(times), dtype=float), np.inf, None
    row, rows = _rows(order, series, columns, clock, span, width)
    start, first, last, size, spacing = rows.T
    return Grouping(row, start, first, last, size, interval, int(np.quantile(spacing, 0.99)), contradictions)


def reports_changes_only(values: Floats, series: Integers) -> bool | None:
    """Whether senders leave out a value that has not changed, or None if it is too early to say.

    They do if no value follows itself, though either chance alone would have made many do so, or far more readings
    are absent than a network loses.

    Args:
        values: (r, m) joined rows in order of series and time, with NaN where no reading came.
        series: (r,).
    """
    pairs = repeats = irregular = prompt = 0
    by_chance = 0.0
    for column in values.T:
        (present,) = np.nonzero(np.isfinite(column))
        successive = np.diff(series[present]) == 0
        if not successive.any():
            continue
        seen, waits = column[present], np.diff(present)[successive]
        pairs += len(waits)
        repeats += int((np.diff(seen) == 0)[successive].sum())
        # How often a value returns after one other is about how often it would follow itself.
        by_chance += float(((seen[2:] == seen[:-2]) & successive[1:] & successive[:-1]).sum()) / 2
        if (waits == np.median(waits)).mean() < EVERY_ROW or np.median(waits) == 1:
            irregular, prompt = irregular + len(waits), prompt + int((waits == 1).sum())
    if pairs < _ENOUGH_WAITS:
        return None
    # A sender that restarts, or sends all values now and then, repeats a few.
    if by_chance >= _EXPECTED_REPEATS:
        return repeats < by_chance / _EXPECTED_REPEATS
    return repeats < pairs / _ENOUGH_WAITS and prompt < EVERY_ROW * irregular


def _thinned(values: Floats) -> Floats:
    """At most _SAMPLE of the values, spread by the golden ratio so that no cycle among them is favoured."""
    if len(values) <= _SAMPLE:
        return values
    return values[(np.arange(_SAMPLE) * 0.6180339887498949 % 1 * len(values)).astype(np.intp)]


@kernel()
def _waits(
    order: Integers, series: Integers, columns: Integers, times: Floats, values: Floats, width: int
) -> tuple[Floats, int, Mask]:
    """The times between a metric's successive readings in a series, the contradictions, and the copies in `order`."""
    latest, waits, copies = np.full(width, -1), np.empty(len(order)), np.zeros(len(order), np.bool_)
    count = contradictions = 0
    for place, i in enumerate(order):
        before, latest[columns[i]] = latest[columns[i]], i
        if before >= 0 and series[before] == series[i]:
            waits[count] = times[i] - times[before]
            if waits[count] > 0:
                count += 1
            elif values[i] != values[before]:
                contradictions += 1
            else:
                copies[place] = True
    return waits[:count], contradictions, copies


@kernel()
def _rows(
    order: Integers, series: Integers, columns: Integers, clock: Floats, span: float, width: int
) -> tuple[Integers, Integers]:
    """Each reading's row, and (r, 5): each row's start, first, last, size and widest spacing."""
    row, rows = np.full(len(series), -1), np.empty((len(order), 5), np.int64)
    latest = np.full(width, -1)
    current = start = previous = -1
    for i in order:
        before, latest[columns[i]] = latest[columns[i]], i
        if (
            current < 0
            or series[i] != series[start]
            or clock[i] - clock[start] >= span
            or clock[i] - clock[previous] > span / 2
            or (before >= 0 and row[before] == current and clock[i] > clock[before])
        ):
            current, start, previous = current + 1, i, i
            rows[current, 0] = rows[current, 1] = rows[current, 2] = i
            rows[current, 3] = rows[current, 4] = 0
        own = rows[current]
        own[4] = max(own[4], own[1] - i, i - own[2])
        own[1], own[2], own[3] = min(own[1], i), max(own[2], i), own[3] + 1
        row[i], previous = current, i
    return row, rows[: current + 1]
