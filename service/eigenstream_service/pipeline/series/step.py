"""The step that makes rows of series: join readings, tell keys apart, take rates, and carry slow metrics forward."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from eigenstream.encoding import decode, encode
from eigenstream.series.carry import Carry
from eigenstream_service.pipeline.series.counters import LEFT_OUT, ROLES, Counters, SavedCounters
from eigenstream_service.pipeline.series.join import Joiner, SavedJoin
from eigenstream_service.pipeline.series.keys import POOLED, SERIES, KeyReader
from eigenstream_service.pipeline.series.table import SavedTable, SeriesTable
from eigenstream_service.pipeline.series.view import SeriesView
from eigenstream_service.pipeline.series.warnings import step_warnings
from eigenstream_service.pipeline.stages import Step
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

if TYPE_CHECKING:
    from eigenstream_service.pipeline.merged import MergedStream


class SavedStep(msgspec.Struct):
    """The section's bytes, as MessagePack."""

    names: tuple[str, ...]
    join: SavedJoin
    counters: SavedCounters
    table: SavedTable
    carry: bytes


class SeriesStep(Step[SeriesView | None]):
    """Without --by, and until the partition has a reading to join, rows pass through untouched."""

    SECTION, VERSION = "series", 1

    _names: tuple[str, ...]  # of the latest rows, before any were left out
    _joiner: Joiner
    _ending: "tuple[SeriesStep, list[Rows]] | None"  # what `_ended` gave, until more rows come

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._keys = KeyReader(settings.by)
        self._load(None)

    def reshape(self, rows: Rows) -> Iterable[Rows]:
        joiner = self._joiner
        if joiner.buffer.holds_readings(rows):
            if not joiner.active:
                joiner.columns.follow(self._names)
            flow: Iterable[Rows] = joiner.add(rows)
        elif joiner.active or self.settings.by:
            keyed = replace(rows, tags={**rows.tags, SERIES: self._keys.read(rows)})
            flow = [joiner.columns.align(keyed) if joiner.active else keyed]
        else:
            self._names = rows.names
            return (rows,)
        self._ending = None
        return self._finish(self._release(flow))

    def held(self, upstream: Sequence[Rows]) -> Sequence[Rows]:
        return self._ended(upstream)[1] if self._active else upstream

    def view(self, held: Sequence[Rows]) -> SeriesView | None:
        if not self._active:
            return None
        step = self._ended(held)[0]
        kinds, columns = dict(zip(step._names, step._counters.kinds, strict=False)), step._joiner.columns.state
        return SeriesView(
            table=step._table if step._keyed else None,
            rates=[name for name, kind in kinds.items() if kind == "counter"],
            timed=bool(step._counters.timed),
            ignored=columns.ignored | {name: LEFT_OUT[kind] for name, kind in kinds.items() if kind in LEFT_OUT},
            counts=step._joiner.state.counts,
            metrics=columns.names,
        )

    def ignored(self, view: SeriesView | None) -> Mapping[str, tuple[str, str]]:
        return {name: (ROLES.get(why, "excluded"), why) for name, why in view.ignored.items()} if view else {}

    def to_bytes(self) -> bytes | None:
        return msgspec.msgpack.encode(self._saved()) if self._active else None

    def restore(self, data: bytes, version: int) -> None:
        self._load(msgspec.msgpack.decode(data, type=SavedStep))

    @classmethod
    def warnings(cls, stream: "MergedStream") -> Iterable[str]:
        return step_warnings([view for view in stream.views(cls).values() if view])

    @property
    def _active(self) -> bool:
        return bool(self._joiner.active or self._counters.held or self._counters.kinds)

    @property
    def _keyed(self) -> bool:
        return bool(self.settings.by) or self._joiner.state.keyed

    def _saved(self) -> SavedStep:
        carry = encode("carry", {"latest": self._carry.latest, "waits": self._carry.waits})
        return SavedStep(self._names, self._joiner.saved(), self._counters.saved(), self._table.saved(), carry)

    def _load(self, saved: SavedStep | None) -> None:
        self._names = saved.names if saved else ()
        self._joiner = Joiner(self.settings, saved.join if saved else None)
        self._counters = Counters(self.settings, saved.counters if saved else None)
        self._table = SeriesTable(self.settings, saved.table if saved else None)
        self._carry = Carry()
        if saved:
            carry = decode(saved.carry, "carry")
            self._carry = Carry(carry.shaped("latest", None, 2, None), carry.shaped("waits", 4, None))
        self._ending = None

    def _ended(self, upstream: Sequence[Rows]) -> tuple["SeriesStep", list[Rows]]:
        """This step as it would be if the stream ended after `upstream`, and the rows that it would still give."""
        if not (upstream or self._joiner.buffer.count or self._counters.held):
            return self, []
        if upstream or self._ending is None:
            twin = SeriesStep(self.settings)
            twin._load(self._saved())
            given = [rows for each in upstream for rows in twin.reshape(each)]
            given += twin._finish(twin._release(twin._joiner.flush()))
            given += twin._finish(
                twin._counters.decide(twin._joiner.columns.state.counters, twin._stated_times, final=True)
            )
            self._ending = twin, given
        return self._ending

    @property
    def _stated_times(self) -> bool:
        return bool(self.settings.time_field) or (self._joiner.active and self._joiner.state.stated_times)

    def _release(self, flow: Iterable[Rows]) -> Iterator[Rows]:
        for rows in flow:
            self._names = rows.names
            yield from self._counters.release(rows, self._joiner.columns.state.counters, self._stated_times)

    def _finish(self, flow: Iterable[Rows]) -> Iterator[Rows]:
        for keyed in flow:
            for rows in self._table.assign(keyed):
                rows = self._counters.convert(rows, self._table.slots.get(POOLED, -1))
                if self._joiner.active:
                    rows = self._carried(rows)
                if rows.names:
                    yield rows if self._keyed else replace(rows, series=None)

    def _carried(self, rows: Rows) -> Rows:
        if rows.series is None:
            return rows
        values, series = np.array(rows.values, np.float64, order="C"), rows.series
        first = series.first | (series.slots == self._table.slots.get(POOLED, -1))
        self._carry.fill(values, series.slots.astype(np.int64), first, bool(self._joiner.state.changes_only))
        return replace(rows, values=np.nan_to_num(values, copy=False) if self.settings.missing == "zero" else values)
