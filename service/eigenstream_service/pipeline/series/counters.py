"""Finds the counters among the columns of many series, and puts their rates in their place.

Rows are held back from the first that has a new column, until each such column has shown what it is.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

import msgspec
import numpy as np

from eigenstream.arrays import Floats
from eigenstream.encoding import decode, encode
from eigenstream.fields.selection import FieldFlags, Selection
from eigenstream.series.rates import Rates
from eigenstream.series.slots import Integers
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.names import hints_of
from eigenstream.summary.screen import Screen
from eigenstream_service.decode.collectors.vocabulary import Vocabulary
from eigenstream_service.pipeline.series.backlog import SavedRows, coalesced, load_rows, save_rows
from eigenstream_service.pipeline.series.codes import TagMemo
from eigenstream_service.pipeline.series.keys import SERIES
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

Kind = Literal["gauge", "counter", "time", "sequence"]
LEFT_OUT = {"time": "a clock: it moves forward in each series", "sequence": "counts the records of each series"}
ROLES = {LEFT_OUT["time"]: "time", LEFT_OUT["sequence"]: "counter"}

_FIRST_LOOK = 64  # Rows. Each later look is at twice as many.
_MOST_CELLS = 1 << 21
_LONG_ENOUGH = 64  # Rows of one series.
_LONG_ENOUGH_IF_SMOOTH = 512  # A fraction that only rises may be a gauge on the slope of a cycle.
_LEAST_RISES, _LEAST_RISES_IF_NAMED = 24, 3  # 24 rises in a row do not happen by chance.
_STRAY_FALLS = 0.01  # Of the rises: records that overtook each other.
_RESETS, _RESETS_IF_NAMED = 0.02, 0.2  # More, and it is a sawtooth such as a heap or a tank.
_PRODUCER_PACE = 0.02  # Kafka timestamps closer than this, in seconds, show only how fast a producer sent.
_EARLIEST_DATE = 1e9  # 2001, in seconds.
_EVEN = 0.1  # A clock's steps vary by less than this share.
_MOST_PIECES = 64


class SavedCounters(msgspec.Struct):
    kinds: list[Kind]
    timed: bool | None
    next_look: int
    held: list[SavedRows]
    rates: bytes


class Counters:
    """Call `release` on rows that have the tag SERIES, and `convert` on what it gives, once that has slots.

    Attributes:
        kinds: What each column is, as far as that is known.
        timed: Whether rates are per second, rather than per record. None until there is a counter.
    """

    def __init__(self, settings: PipelineSettings, saved: SavedCounters | None = None) -> None:
        self._settings = settings
        self._kept = Selection(FieldFlags(keep=settings.keep, required=[settings.target or ""])).pinned
        self._listed = Selection(FieldFlags(features=settings.features, include=settings.include)).pinned
        self.kinds: list[Kind] = list(saved.kinds) if saved else []
        self.timed = saved.timed if saved else None
        self._next_look = saved.next_look if saved else _FIRST_LOOK
        self.held = [load_rows(each) for each in saved.held] if saved else []
        self._count = sum(map(len, self.held))
        self._rates = Rates(decode(saved.rates, "rates").shaped("latest", None, 3, None) if saved else None)

    def saved(self) -> SavedCounters:
        self.held = list(coalesced(self.held))
        rates = encode("rates", {"latest": self._rates.latest})
        return SavedCounters(self.kinds, self.timed, self._next_look, list(map(save_rows, self.held)), rates)

    def release(self, rows: Rows, declared: Collection[str], stated_times: bool) -> Iterator[Rows]:
        """Take rows, and give those whose columns are all known.

        Args:
            declared: The names that their sender declares as counters.
            stated_times: Whether the times are the records' own, and not Kafka's.
        """
        while len(rows) and (self.held or len(rows.names) > len(self.kinds)):
            part, rows = rows[: self._next_look - self._count], rows[self._next_look - self._count :]
            self.held.append(part)
            self._count += len(part)
            if self._count == self._next_look:
                self._next_look *= 2
                yield from self.decide(declared, stated_times, self._next_look * len(rows.names) > _MOST_CELLS)
            elif len(self.held) % _MOST_PIECES == 0:
                self.held = list(coalesced(self.held))
        if len(rows):
            yield rows

    def decide(self, declared: Collection[str], stated_times: bool, final: bool) -> list[Rows]:
        """Settle the new columns, if the rows held show enough or no more will come, and give those rows."""
        held = list(coalesced(self.held))
        if not held:
            return []
        known, keys = len(self.kinds), Vocabulary()
        names, sparse = held[-1].names[known:], held[-1].sparse
        values = np.full((self._count, len(names)), np.nan)
        for rows, stop in zip(held, np.cumsum([len(rows) for rows in held]).tolist(), strict=True):
            values[stop - len(rows) : stop, : len(rows.names) - known] = rows.values[:, known:]
        values[np.isinf(values)] = np.nan
        series = np.concatenate(
            [TagMemo().lookup(rows.tags[SERIES], lambda key: keys.code(key or "")) for rows in held]
        )
        kinds, wanted = self._classify(names, values, series, declared)
        if sparse is not None:
            kinds = ["gauge" if zero else kind for kind, zero in zip(kinds, sparse[known:].tolist(), strict=True)]
        if not final and np.bincount(series).max() < wanted:
            return []
        if self.timed is None and "counter" in kinds:
            self.timed = _tell_the_pace(np.concatenate([rows.times for rows in held]), series, stated_times)
        self.kinds += kinds
        self.held, self._count, self._next_look = [], 0, _FIRST_LOOK
        return held

    def convert(self, rows: Rows, pooled_slot: int) -> Rows:
        """With rates for counters, and without the clocks and sequence numbers. Pooled keys have no rates."""
        kinds = np.array(self.kinds[: len(rows.names)]) if set(self.kinds) != {"gauge"} else None
        if kinds is None or rows.series is None:
            return rows
        values, series = rows.values, rows.series
        if len(counters := np.flatnonzero(kinds == "counter")):
            rates = np.ascontiguousarray(values[:, counters], np.float64)
            self._rates.convert(rates, series.slots.astype(np.int64), series.first, rows.times if self.timed else None)
            rates[series.slots == pooled_slot] = np.nan
            values = values.astype(np.float64)
            values[:, counters] = rates
        (kept,) = np.nonzero((kinds == "gauge") | (kinds == "counter"))
        if len(kept) == len(kinds):
            return replace(rows, values=values)
        names = tuple(rows.names[column] for column in kept.tolist())
        sparse = None if rows.sparse is None else rows.sparse[kept]
        return replace(rows, names=names, values=values.take(kept, axis=1), sparse=sparse)

    def _classify(
        self, names: tuple[str, ...], values: Floats, series: Integers, declared: Collection[str]
    ) -> tuple[list[Kind], int]:
        """What each column seems to be, and how many rows of one series it takes to be sure."""
        steps = values.copy()
        rises, ones, falls, resets = Rates().convert(steps, series, np.zeros(len(series), np.bool_), None)
        screen = Screen(SummaryConfig(spike_limit=0), len(names))
        screen.fold(values)
        times = {j for j, role in screen.roles(names).items() if role.role == "time"}
        whole, negative = screen.whole, screen.minimum < 0
        kinds: list[Kind] = []
        wanted = 0
        for j, name in enumerate(names):
            base = name.partition("{")[0]
            hints, certain = hints_of(base), name in declared or base.endswith("_total")
            named = certain or hints.counter
            plausible = not (negative[j] or self._kept(name) or self._kept(base) or (hints.gauge and not certain))
            plausible &= falls[j] <= _STRAY_FALLS * rises[j] + certain
            plausible &= resets[j] <= (_RESETS_IF_NAMED if named else _RESETS) * rises[j] + 1
            if plausible:
                wanted = max(wanted, _LONG_ENOUGH if named or whole[j] or not rises[j] else _LONG_ENOUGH_IF_SMOOTH)
            if not (plausible and (certain or rises[j] >= (_LEAST_RISES_IF_NAMED if named else _LEAST_RISES))):
                kinds.append("gauge")
            elif certain:
                kinds.append("counter")
            elif _is_clock(base, screen.minimum[j], steps[:, j]) or (j in times and not (named or hints.time)):
                kinds.append("gauge" if self._listed(name) else "time")
            elif (
                hints.position or hints.id or hints.bare_id or ones[j] >= max(rises[j], (1 - _RESETS) * _pairs(series))
            ):
                kinds.append("gauge" if self._listed(name) else "sequence")
            else:
                kinds.append("counter")
        return kinds, wanted


def _is_clock(name: str, least: float, steps: Floats) -> bool:
    """Whether a rising column that is named like a time is one. `io_time` adds up time spent, and is a counter."""
    hints = hints_of(name)
    if hints.event and least >= _EARLIEST_DATE and not hints.counter:
        return True
    is_bare = name.rpartition(".")[2].lower() in ("t", "ts", "time", "timestamp")
    return is_bare or (hints.time and bool(np.nanstd(steps) <= _EVEN * np.nanmean(steps)))


def _pairs(series: Integers) -> int:
    """How many rows follow another of their series."""
    return len(series) - int(series.max()) - 1


def _tell_the_pace(times: Floats, series: Integers, stated: bool) -> bool:
    """Whether the times show how far apart a series' records were taken."""
    order = np.argsort(series, kind="stable")
    waits = np.diff(times[order])[np.diff(series[order]) == 0]
    return not len(waits) or bool(np.quantile(waits, 0.25) > (0.0 if stated else _PRODUCER_PACE))
