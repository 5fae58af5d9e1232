"""Joins readings into rows, by series and record time.

Readings gather in a buffer. Whenever it has grown by a set count they are grouped into rows, and the rows that can
expect no more readings leave. So what leaves depends on the sequence of readings alone, and never on a clock.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from eigenstream.fields import reasons
from eigenstream.fields.selection import FieldFlags, Selection
from eigenstream.series.carry import NO_READING
from eigenstream.series.grouping import Grouping, group, reports_changes_only
from eigenstream.series.slots import Integers, Mask
from eigenstream_service.decode.collectors import readings as r
from eigenstream_service.decode.collectors.vocabulary import Vocabulary
from eigenstream_service.pipeline.series.codes import PairMemo, in_order
from eigenstream_service.pipeline.series.keys import SERIES
from eigenstream_service.pipeline.series.labels import NO_SERIES, LabelRule, settle
from eigenstream_service.pipeline.series.readings import ReadingBuffer, Readings, SavedReadings
from eigenstream_service.rows import Rows, Tag
from eigenstream_service.settings.pipeline import PipelineSettings

PASS_READINGS = 32_768
"""The least by which the buffer grows between groupings. The first must show how the stream is laid out."""
MAX_OPEN = 1 << 21
"""The most readings held. Half of them leave at that point, whatever they wait for."""
MAX_METRICS = 8192
"""Joined rows are dense, so each metric costs every row."""

_PATIENCE = 4096  # A row stays open for at least this many readings of the partition after its latest,
_OPEN_ROWS = 3  # and until its series has this many later rows,
_IDLE_INTERVALS = 10  # or the partition's time has moved on by this many intervals.
_PRODUCER_PACE = 0.1  # Kafka timestamps closer than this, in seconds, show how fast a producer sent, not what it read.
_CELLS_AT_ONCE = 1 << 21
_LEFT_OUT, _TOO_MANY = -1, -2
_MOST_NOTED = 256


class JoinState(msgspec.Struct):
    """What joining has learnt, and counted.

    Attributes:
        names: The columns so far.
        counters: Those that their sender declares as counters.
        closed: For each series that has open rows, the time of the last row that left.
        changes_only: Whether values come only when they change; None until that is known.
        keyed: Whether any row has had a series.
        stated_times: Whether the readings have times of their own.
        counts: Readings that were `late`, `contradicted` by a later one, or `past_limit`; `joined` ones and `rows`.
    """

    names: list[str] = []
    counters: set[str] = set()
    ignored: dict[str, str] = {}
    closed: dict[str, float] = {}
    rule: LabelRule | None = None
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
        lists = {name: getattr(settings, name) for name in ("features", "include", "exclude", "keep")}
        self._selection = Selection(FieldFlags(**lists, required=[settings.target or ""]))
        self.state = (
            msgspec.msgpack.decode(saved.state, type=JoinState) if saved else JoinState(next_pass=PASS_READINGS)
        )
        self.buffer = ReadingBuffer(settings, saved.readings if saved else None)
        self._columns = Vocabulary(self.state.names)
        self.state.names = self._columns.texts
        self._forget_meanings()

    def saved(self) -> SavedJoin:
        return SavedJoin(msgspec.msgpack.encode(self.state, order="deterministic"), self.buffer.saved())

    @property
    def active(self) -> bool:
        """Whether any reading has come."""
        return self.buffer.count > 0 or self.state.rule is not None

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

    def note_columns(self, names: tuple[str, ...]) -> None:
        """Joined rows follow records that had these columns."""
        self.state.names = (columns := Vocabulary(names)).texts
        self._columns = columns

    def align(self, rows: Rows) -> Rows:
        """Records of another shape among the readings, in the joined rows' columns."""
        places = [self._columns.code(name) for name in rows.names]
        values = np.full((len(rows), len(self.state.names)), np.nan)
        values[:, places] = rows.values
        return replace(rows, names=tuple(self.state.names), values=values, sparse=None)

    def _forget_meanings(self) -> None:
        self._known = self.buffer.labels
        self._keys, self._qualifiers, self._pairs = Vocabulary(), Vocabulary(), PairMemo()
        self._meanings = np.empty((4, 0), np.int64)

    def _pass(self, final: bool) -> Iterator[Rows]:
        readings, state = self.buffer.all(), self.state
        counts = Counter(state.counts)
        readings, series, columns = self._identify(readings, counts)
        left = np.ones(len(columns), np.bool_)
        # Until a second metric shows, a file that lists one metric after another could be taken for whole rows.
        if len(columns) and (final or len(state.names) > 1 or len(columns) > MAX_OPEN // 2):
            rows = group(
                series, columns, readings.times, readings.values, self._settings.step, self._shortest(readings)
            )
            leaving = np.ones(len(rows.start), np.bool_) if final else self._complete(rows, readings, series)
            state.stated_times = self._shortest(readings) == 0
            if state.changes_only is None:
                state.changes_only = self._changes_only(rows, readings, series, columns)
            late = leaving & self._late(rows, readings, series)
            left = np.append(~leaving, False)[rows.row]
            counts.update(late=int(rows.count[late].sum()), rows=int((leaving & ~late).sum()))
            counts.update(joined=int(rows.count[leaving & ~late].sum()), contradicted=self._contradicted(rows, left))
            self._note_closed(rows, leaving & ~late, readings, series, left)
            state.keyed |= any(self._keys.texts[code] != NO_SERIES for code in np.unique(series[rows.start]).tolist())
            yield from self._rows(rows, leaving & ~late, readings, series, columns)
        state.counts = dict(counts)
        self.buffer.keep(readings.take(left))
        state.next_pass = min(self.buffer.count + max(self.buffer.count, PASS_READINGS), MAX_OPEN)

    def _identify(self, readings: Readings, counts: Counter[str]) -> tuple[Readings, Integers, Integers]:
        """Those readings that have a column, with NO_READING for no value; and their series and columns."""
        key, qualifier, counter, void = self._meanings_of(readings)
        void = void.astype(np.bool_)[readings.labels] | ~np.isfinite(readings.values)
        if self._settings.missing_value is not None:
            void |= readings.values == self._settings.missing_value
        readings = readings._replace(values=np.where(void, NO_READING, readings.values))
        metrics, kinds = readings.metrics, (2 * qualifier + counter)[readings.labels]
        if void.any():  # Text, or a null, gives no metric a column.
            columns = np.empty(len(void), np.int64)
            columns[~void] = self._pairs.lookup(metrics[~void], kinds[~void], self._column)
            columns[void] = PairMemo().lookup(metrics[void], kinds[void], self._existing_column)
        else:
            columns = self._pairs.lookup(metrics, kinds, self._column)
        if columns.min() < 0:
            counts.update(past_limit=int((columns == _TOO_MANY).sum()))
            readings, columns = readings.take(columns >= 0), columns[columns >= 0]
        return readings, key[readings.labels], columns

    def _meanings_of(self, readings: Readings) -> Integers:
        """(4, labels): each set of labels as a `Meaning`, with codes for its texts."""
        texts, state = self.buffer.labels.texts, self.state
        if state.rule is None:
            pairs = in_order(readings.labels << 32 | readings.metrics).tolist()
            by = () if self._settings.metric_field else self._settings.by
            state.rule = settle(by, texts, (divmod(pair, 1 << 32) for pair in pairs), len(readings.values))
        if self._known is not self.buffer.labels:
            self._forget_meanings()
        if new := texts[self._meanings.shape[1] :]:
            meanings = map(state.rule.meaning, new)
            codes = [
                (self._keys.code(key), self._qualifiers.code(qualifier), *rest) for key, qualifier, *rest in meanings
            ]
            self._meanings = np.hstack([self._meanings, np.array(codes, np.int64).T])
        return self._meanings

    def _name(self, metric: int, kind: int) -> str:
        return self.buffer.metrics.texts[metric] + self._qualifiers.texts[kind // 2]

    def _existing_column(self, metric: int, kind: int) -> int:
        return self._columns.codes.get(self._name(metric, kind), _LEFT_OUT)

    def _column(self, metric: int, kind: int) -> int:
        name, state = self._name(metric, kind), self.state
        # A flag that names a metric means it with any labels.
        found = [self._selection.use(each)[1] for each in (name, self.buffer.metrics.texts[metric])]
        if reason := reasons.EXCLUDED if reasons.EXCLUDED in found else found[0] and found[1]:
            if len(state.ignored) < _MOST_NOTED:
                state.ignored[name] = reason
            return _LEFT_OUT
        if name not in self._columns.codes and len(state.names) >= MAX_METRICS:
            return _TOO_MANY
        if kind % 2:
            state.counters.add(name)
        return self._columns.code(name)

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
        first = np.arange(min(len(rows.start), _CELLS_AT_ONCE // len(self.state.names)))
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
        closed = np.array([self.state.closed.get(self._keys.texts[code], -np.inf) for code in owners.tolist()])
        fullest = np.maximum.reduceat(rows.count, starts)
        late: Mask = (readings.times[rows.start] <= closed[places]) & (2 * rows.count < fullest[places])
        return late

    def _contradicted(self, rows: Grouping, left: Mask) -> int:
        return round(rows.contradictions * (1 - left.mean()))

    def _note_closed(self, rows: Grouping, leaving: Mask, readings: Readings, series: Integers, left: Mask) -> None:
        starts = rows.start[leaving][np.argsort(rows.first[leaving])]
        latest = np.full(len(self._keys.texts), np.nan)
        latest[series[starts]] = readings.times[starts]
        (open_series,) = np.nonzero(np.bincount(series[left]))
        keys, before = [self._keys.texts[code] for code in open_series.tolist()], self.state.closed
        self.state.closed = {
            key: time if time == time else before.get(key, -np.inf)
            for key, time in zip(keys, latest[open_series].tolist(), strict=True)
        }

    def _values(self, rows: Grouping, chosen: Integers, readings: Readings, columns: Integers) -> np.ndarray:
        """(chosen, m). Of several readings for one place, the latest in time wins, and then the latest to arrive."""
        places = np.full(len(rows.start) + 1, len(chosen))
        places[chosen] = np.arange(len(chosen))
        values = np.full((len(chosen) + 1, len(self.state.names)), np.nan)
        order = slice(None) if self._settings.step is None else np.argsort(readings.times, kind="stable")
        values.reshape(-1)[(places[rows.row] * values.shape[1] + columns)[order]] = readings.values[order]
        return values[:-1]

    def _rows(
        self, rows: Grouping, leaving: Mask, readings: Readings, series: Integers, columns: Integers
    ) -> Iterator[Rows]:
        (chosen,) = np.nonzero(leaving)
        times, step = readings.times[rows.start], self._settings.step
        chosen = chosen[np.lexsort((rows.first[chosen], times[chosen] * (rows.interval is not None)))]
        most = _CELLS_AT_ONCE // len(self.state.names)
        for start in range(0, len(chosen), most):
            part = chosen[start : start + most]
            yield Rows(
                tuple(self.state.names),
                self._values(rows, part, readings, columns),
                None,
                times[part] if step is None else np.floor(times[part] / step) * step,
                readings.offsets[rows.first[part]],
                {SERIES: Tag(series[rows.start[part]].astype(np.int32), self._keys.texts)},
            )
