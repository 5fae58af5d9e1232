"""Which series and which column each reading belongs to."""

from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np

from eigenstream.fields import reasons
from eigenstream.fields.selection import FieldFlags, Selection
from eigenstream.series.carry import NO_READING
from eigenstream.series.slots import Integers
from eigenstream_service.decode.collectors.vocabulary import Vocabulary
from eigenstream_service.pipeline.series.codes import PairMemo, in_order
from eigenstream_service.pipeline.series.labels import LabelRule, settle
from eigenstream_service.pipeline.series.readings import ReadingBuffer, Readings
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

MAX_METRICS = 8192
"""Joined rows are dense, so each metric costs every row."""

_LEFT_OUT, _TOO_MANY = -1, -2
_MOST_NOTED = 256


class ColumnState(msgspec.Struct):
    """The columns so far, those of them that their sender declares as counters, and the metrics left out."""

    names: list[str] = []
    counters: set[str] = set()
    ignored: dict[str, str] = {}
    rule: LabelRule | None = None


class MetricColumns:
    """Gives a metric a column when it first has a value. It changes `state` in place.

    Attributes:
        keys: The texts of the series' codes that `identify` last gave.
    """

    def __init__(self, settings: PipelineSettings, buffer: ReadingBuffer, state: ColumnState) -> None:
        self._settings, self._buffer, self.state = settings, buffer, state
        lists = {name: getattr(settings, name) for name in ("features", "include", "exclude", "keep")}
        self._selection = Selection(FieldFlags(**lists, required=[settings.target or ""]))
        self.follow(tuple(state.names))
        self._forget_meanings()

    def follow(self, names: tuple[str, ...]) -> None:
        """Start from the columns of the rows that came before."""
        self._columns = Vocabulary(names)
        self.state.names = self._columns.texts

    def align(self, rows: Rows) -> Rows:
        """Records of another shape among the readings, in the joined rows' columns."""
        places = [self._columns.code(name) for name in rows.names]
        values = np.full((len(rows), len(self.state.names)), np.nan)
        values[:, places] = rows.values
        return replace(rows, names=tuple(self.state.names), values=values, sparse=None)

    def _forget_meanings(self) -> None:
        self._known = self._buffer.labels
        self.keys, self._qualifiers, self._pairs = Vocabulary(), Vocabulary(), PairMemo()
        self._meanings = np.empty((4, 0), np.int64)

    def identify(self, readings: Readings, counts: Counter[str]) -> tuple[Readings, Integers, Integers]:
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
        texts, state = self._buffer.labels.texts, self.state
        if state.rule is None:
            pairs = in_order(readings.labels << 32 | readings.metrics).tolist()
            by = () if self._settings.metric_field else self._settings.by
            state.rule = settle(by, texts, (divmod(pair, 1 << 32) for pair in pairs), len(readings.values))
        if self._known is not self._buffer.labels:
            self._forget_meanings()
        if new := texts[self._meanings.shape[1] :]:
            meanings = map(state.rule.meaning, new)
            codes = [
                (self.keys.code(key), self._qualifiers.code(qualifier), *rest) for key, qualifier, *rest in meanings
            ]
            self._meanings = np.hstack([self._meanings, np.array(codes, np.int64).T])
        return self._meanings

    def _name(self, metric: int, kind: int) -> str:
        """`kind` is twice the qualifier's code, and 1 more for a counter."""
        return self._buffer.metrics.texts[metric] + self._qualifiers.texts[kind // 2]

    def _existing_column(self, metric: int, kind: int) -> int:
        return self._columns.codes.get(self._name(metric, kind), _LEFT_OUT)

    def _column(self, metric: int, kind: int) -> int:
        name, state = self._name(metric, kind), self.state
        # A flag that names a metric means it with any labels.
        found = [self._selection.use(each)[1] for each in (name, self._buffer.metrics.texts[metric])]
        if reason := reasons.EXCLUDED if reasons.EXCLUDED in found else found[0] and found[1]:
            if len(state.ignored) < _MOST_NOTED:
                state.ignored[name] = reason
            return _LEFT_OUT
        if name not in self._columns.codes and len(state.names) >= MAX_METRICS:
            return _TOO_MANY
        if kind % 2:
            state.counters.add(name)
        return self._columns.code(name)
