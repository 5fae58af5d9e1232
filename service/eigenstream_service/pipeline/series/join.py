"""Joins readings into rows, by series and record time.

Readings gather in a buffer. Whenever it has grown by a set count they are grouped into rows, and the rows that can
expect no more readings leave. So what leaves depends on the sequence of readings alone, and never on a clock.
"""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np

from eigenstream.arrays import Floats
from eigenstream.series.grouping import Grouping, group, reports_changes_only
from eigenstream.series.slots import Integers, Mask
from eigenstream_service.decode.collectors import readings as r
from eigenstream_service.pipeline.series.columns import ColumnState, MetricColumns
from eigenstream_service.pipeline.series.keys import SERIES
from eigenstream_service.pipeline.series.labels import NO_SERIES
from eigenstream_service.pipeline.series.readings import ReadingBuffer, Readings, SavedReadings
from eigenstream_service.rows import Rows, Tag
from eigenstream_service.settings.pipeline import PipelineSettings

PASS_READINGS = 32_768
"""The least by which the buffer grows between groupings. The first must show how the stream is laid out."""
MAX_OPEN = 1 << 21
"""The most readings held. Half of them leave at that point, whatever they wait for."""

_PATIENCE = 4096  # A row stays open for at least this many readings of the partition after its latest,
_OPEN_ROWS = 3  # and until its series has this many later rows,
_IDLE_INTERVALS = 10  # or the partition's time has moved on by this many intervals.
_PRODUCER_PACE = 0.1  # Kafka timestamps closer than this, in seconds, show how fast a producer sent, not what it read.
_CELLS_AT_ONCE = 1 << 21


class JoinState(msgspec.Struct):
    """What joining has learnt, and counted.

    Attributes:
        closed: For each series that has open rows, the time of the last row that left.
        changes_only: Whether values come only when they change; None until that is known.
        keyed: Whether any row has had a series.
        stated_times: Whether the readings have times of their own.
        counts: Readings that were `late`, `contradicted` by a later one, or `past_limit`; `joined` ones and `rows`.
    """

    columns: ColumnState = msgspec.field(default_factory=ColumnState)
    closed: dict[str, float] = {}
    changes_only: bool | None = None
    keyed: bool = False
    stated_times: bool = False
    next_pass: int = 0
    counts: dict[str, int] = {}


class SavedJoin(msgspec.Struct):
    state: bytes
    readings: SavedReadings


class Joiner:
    """The rows that it gives have the tag SERIES, NaN where no reading came, and NO_READING for a null."""

    def __init__(self, settings: PipelineSettings, saved: SavedJoin | None = None) -> None:
        self._settings = settings
        self.state = (
            msgspec.msgpack.decode(saved.state, type=JoinState) if saved else JoinState(next_pass=PASS_READINGS)
        )
        self.buffer = ReadingBuffer(settings, saved.readings if saved else None)
        self.columns = MetricColumns(settings, self.buffer, self.state.columns)

    def saved(self) -> SavedJoin:
        return SavedJoin(msgspec.msgpack.encode(self.state, order="deterministic"), self.buffer.saved())

    @property
    def active(self) -> bool:
        """Whether any reading has come."""
        return self.buffer.count > 0 or self.columns.state.rule is not None

    def add(self, rows: Rows) -> Iterator[Rows]:
        """Take rows of readings, and give the joined rows that are complete."""
        start = 0
        while start < len(rows):
            stop = start + self.state.next_pass - self.buffer.count
            self.buffer.add(rows[start:stop])
            if self.buffer.count == self.state.next_pass:
                yield from self._pass(final=False)
            start = stop

    def flush(self) -> Iterator[Rows]:
        """Give all rows, complete or not."""
        return self._pass(final=True) if self.buffer.count else iter(())

    def _pass(self, final: bool) -> Iterator[Rows]:
        readings, state = self.buffer.all(), self.state
        counts = Counter(state.counts)
        readings, series, columns = self.columns.identify(readings, counts)
        left = np.ones(len(columns), np.bool_)
        # Until a second metric shows, a file that lists one metric after another could be taken for whole rows.
        alone = self._settings.metric_field and len(self.columns.state.names) == 1 and len(columns) <= MAX_OPEN // 2
        if len(columns) and (final or not alone):
            rows = group(
                series, columns, readings.times, readings.values, self._settings.step, self._shortest(readings)
            )
            leaving = np.ones(len(rows.start), np.bool_) if final else self._complete(rows, readings, series)
            state.stated_times = self._shortest(readings) == 0
            if state.changes_only is None:
                state.changes_only = self._changes_only(rows, readings, series, columns)
            late = leaving & self._late(rows, readings, series)
            left = np.append(~leaving, False)[rows.row]
            counts.update(late=int(rows.size[late].sum()), rows=int((leaving & ~late).sum()))
            counts.update(joined=int(rows.size[leaving & ~late].sum()), contradicted=self._contradicted(rows, left))
            self._note_closed(rows, leaving & ~late, readings, series, left)
            state.keyed |= any(
                self.columns.keys.texts[code] != NO_SERIES for code in np.unique(series[rows.start]).tolist()
            )
            yield from self._rows(rows, leaving & ~late, readings, series, columns)
        state.counts = dict(counts)
        self.buffer.keep(readings.take(left))
        state.next_pass = min(self.buffer.count + max(self.buffer.count, PASS_READINGS), MAX_OPEN)

    def _shortest(self, readings: Readings) -> float:
        """The least interval at which the readings' times are believed."""
        if self._settings.metric_field:
            return 0.0 if self._settings.time_field else _PRODUCER_PACE
        return np.inf if self._flagged(readings, r.UNTIMED) else 0.0

    def _flagged(self, readings: Readings, flag: str) -> bool:
        """Whether most of a sample of the readings have this label."""
        sample = readings.labels[:: len(readings.labels) // 32 + 1].tolist()
        return 2 * sum(f'"{flag}":' in self.buffer.labels.texts[code] for code in sample) > len(sample)

    def _changes_only(self, rows: Grouping, readings: Readings, series: Integers, columns: Integers) -> bool | None:
        if self._flagged(readings, r.CHANGES_ONLY):
            return True
        first = np.arange(min(len(rows.start), _CELLS_AT_ONCE // len(self.columns.state.names)))
        first = np.argsort(rows.first, kind="stable")[first]
        first.sort()
        return reports_changes_only(self._values(rows, first, readings, columns), series[rows.start[first]])

    def _complete(self, rows: Grouping, readings: Readings, series: Integers) -> Mask:
        """(r,) the rows that can expect no more readings."""
        count, owner, times = len(series), series[rows.start], readings.times[rows.start]
        patience = max(_PATIENCE, 2 * rows.spacing)
        followed = np.append(owner[_OPEN_ROWS:], np.full(_OPEN_ROWS, -1))[: len(owner)] == owner
        if rows.interval is None:
            idle = rows.last < count - MAX_OPEN // 4
        else:
            idle = times < np.median(readings.times[-_PATIENCE:]) - _IDLE_INTERVALS * rows.interval
        forced = rows.first < (count - MAX_OPEN // 2 if count > MAX_OPEN * 3 // 4 else 0)
        complete: Mask = (rows.last < count - patience) & (followed | idle) | forced
        return complete

    def _late(self, rows: Grouping, readings: Readings, series: Integers) -> Mask:
        """(r,) the remnants of rows that have left. A whole row counts however late it is."""
        owner = series[rows.start]
        if rows.interval is None or not self.state.closed:
            return np.zeros(len(owner), np.bool_)
        owners, starts, places = np.unique(owner, return_index=True, return_inverse=True)
        closed = np.array([self.state.closed.get(self.columns.keys.texts[code], -np.inf) for code in owners.tolist()])
        fullest = np.maximum.reduceat(rows.size, starts)
        late: Mask = (readings.times[rows.start] <= closed[places]) & (2 * rows.size < fullest[places])
        return late

    def _contradicted(self, rows: Grouping, left: Mask) -> int:
        """The share of the contradictions that is taken to leave now, so that none counts twice."""
        return round(rows.contradictions * (1 - float(left.mean())))

    def _note_closed(self, rows: Grouping, leaving: Mask, readings: Readings, series: Integers, left: Mask) -> None:
        """It is the row that came last, not the latest in time, so that one wild timestamp makes nothing late."""
        starts = rows.start[leaving][np.argsort(rows.first[leaving])]
        latest = np.full(len(self.columns.keys.texts), np.nan)
        latest[series[starts]] = readings.times[starts]
        (open_series,) = np.nonzero(np.bincount(series[left]))
        keys, before = [self.columns.keys.texts[code] for code in open_series.tolist()], self.state.closed
        self.state.closed = {
            key: time if time == time else before.get(key, -np.inf)
            for key, time in zip(keys, latest[open_series].tolist(), strict=True)
        }

    def _values(self, rows: Grouping, chosen: Integers, readings: Readings, columns: Integers) -> Floats:
        """(chosen, m). Of several readings for one place, the latest in time wins, and then the latest to arrive."""
        places = np.full(len(rows.start) + 1, len(chosen))
        places[chosen] = np.arange(len(chosen))
        values = np.full((len(chosen) + 1, len(self.columns.state.names)), np.nan)
        order = slice(None) if self._settings.step is None else np.argsort(readings.times, kind="stable")
        values.reshape(-1)[(places[rows.row] * values.shape[1] + columns)[order]] = readings.values[order]
        return values[:-1]

    def _rows(
        self, rows: Grouping, leaving: Mask, readings: Readings, series: Integers, columns: Integers
    ) -> Iterator[Rows]:
        (chosen,) = np.nonzero(leaving)
        times, step = readings.times[rows.start], self._settings.step
        chosen = chosen[np.lexsort((rows.first[chosen], times[chosen] * (rows.interval is not None)))]
        most = _CELLS_AT_ONCE // len(self.columns.state.names)
        for start in range(0, len(chosen), most):
            part = chosen[start : start + most]
            yield Rows(
                tuple(self.columns.state.names),
                self._values(rows, part, readings, columns),
                None,
                times[part] if step is None else np.floor(times[part] / step) * step,
                readings.offsets[rows.first[part]],
                {SERIES: Tag(series[rows.start[part]].astype(np.int32), self.columns.keys.texts)},
            )
