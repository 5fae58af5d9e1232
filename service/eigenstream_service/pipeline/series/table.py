"""The live series of one partition: their slots, the limit on them, and their expiry."""

import heapq
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from eigenstream.arrays import Floats
from eigenstream.encoding import decode, encode
from eigenstream.series.moments import most_series
from eigenstream.series.slots import Mask, grown
from eigenstream_service.pipeline.series.codes import TagMemo
from eigenstream_service.pipeline.series.keys import ABSENT, POOLED, SERIES
from eigenstream_service.rows import Rows, Series, Tag
from eigenstream_service.settings.series import SeriesSettings

# Expiry is checked after each so many rows, at the earliest of their times: no stray timestamp can set it off.
SWEEP_ROWS = 256
# A series that reports monthly is not idle after a week: it must also have missed this many usual intervals.
_MISSED_INTERVALS = 10
_CROWDED_EXPIRY = 3600.0  # While new keys are being pooled, an idle series gives up its slot after an hour.


class SavedTable(msgspec.Struct):
    keys: list[str | None]
    arrays: bytes
    rows: int
    earliest: float
    pooled: int
    crowded: bool


class SeriesTable:
    """Gives each key a slot. Which keys have one depends only on the sequence of rows.

    Attributes:
        keys: Each slot's key, or None. The list is replaced when a series expires, and otherwise only grows.
        records, first_seen, last_seen: (slots or more,).
        pooled: How many rows had a key past the limit.
    """

    def __init__(self, settings: SeriesSettings, saved: SavedTable | None = None) -> None:
        self._most, self._expiry = settings.max_series, settings.series_expiry
        self.keys: list[str | None] = []
        self.records = np.zeros(0, np.int64)
        self.first_seen, self.last_seen = np.zeros(0), np.zeros(0)
        self._rows, self._earliest, self.pooled, self._crowded = 0, np.inf, 0, False
        if saved:
            arrays, count = decode(saved.arrays, "series table"), len(saved.keys)
            self.keys, self.records = list(saved.keys), arrays.shaped("records", count)
            self.first_seen, self.last_seen = arrays.shaped("first_seen", count), arrays.shaped("last_seen", count)
            self._rows, self._earliest = saved.rows, saved.earliest
            self.pooled, self._crowded = saved.pooled, saved.crowded
        self.limit = self._most
        self._index()

    def saved(self) -> SavedTable:
        arrays = {name: getattr(self, name)[: len(self.keys)] for name in ("records", "first_seen", "last_seen")}
        return SavedTable(
            self.keys, encode("series table", arrays), self._rows, float(self._earliest), self.pooled, self._crowded
        )

    def assign(self, rows: Rows) -> Iterator[Rows]:
        """The rows with their series in place of the tag SERIES, cut wherever a series may have expired."""
        self.limit = min(self._most, most_series(len(rows.names)))
        tags = dict(rows.tags)
        keys = tags.pop(SERIES)
        rows, start = replace(rows, tags=tags), 0
        while start < len(rows):
            stop = self._next_stop(rows.times, start)
            part = rows[start:stop]
            series = self._admit(Tag(keys.codes[start:stop], keys.vocabulary), part.times)
            self._count(part.times, series.slots == self.slots.get(POOLED, -1))
            yield replace(part, series=series)
            start = stop

    def _index(self) -> None:
        self.slots = {key: slot for slot, key in enumerate(self.keys) if key is not None}
        self._free = [slot for slot, key in enumerate(self.keys) if key is None]
        self._memo = TagMemo()

    def _next_stop(self, times: Floats, start: int) -> int:
        """Just after the first sweep at which a series could be idle, or the end."""
        rest = times[start:]
        oldest = min(rest.min(), self.last_seen[self.records > 0].min(initial=np.inf))
        may_crowd = self._crowded or len(self.slots) + len(rest) > self.limit
        (idle,) = np.nonzero(rest > oldest + min(self._expiry, _CROWDED_EXPIRY if may_crowd else np.inf))
        if not len(idle):
            return len(times)
        reached = int(idle[0]) + 1
        return min(len(times), start + reached + -(self._rows + reached) % SWEEP_ROWS)

    def _admit(self, keys: Tag, times: Floats) -> Series:
        slots = self._memo.lookup(keys, self._slot)
        size = len(self.keys)
        self.records = grown(self.records, size, 0)
        self.first_seen, self.last_seen = grown(self.first_seen, size, 0.0), grown(self.last_seen, size, 0.0)
        first = np.zeros(len(slots), np.bool_)
        (fresh,) = np.nonzero(self.records[slots] == 0)
        new, places = np.unique(slots[fresh], return_index=True)
        first[fresh[places]] = True
        self.first_seen[new] = self.last_seen[new] = times[fresh[places]]
        np.add.at(self.records, slots, 1)
        np.maximum.at(self.last_seen, slots, times)
        return Series(slots.astype(np.int32), first, self.keys)

    def _slot(self, text: str | None) -> int:
        key = text or ABSENT
        if key not in self.slots and len(self.slots) - (POOLED in self.slots) >= self.limit:
            key = POOLED
        if key not in self.slots:
            if not self._free:
                self._free.append(len(self.keys))
                self.keys.append(None)
            self.slots[key] = slot = heapq.heappop(self._free)
            self.keys[slot] = key
        return self.slots[key]

    def _count(self, times: Floats, pooled: Mask) -> None:
        """Follow the earliest time since the last sweep, and whether any row was pooled; sweep if one is due."""
        self._rows += len(times)
        self.pooled += int(pooled.sum())
        since = (self._rows - 1) % SWEEP_ROWS + 1
        if since <= len(times):
            self._earliest, self._crowded = np.inf, False
        self._earliest = min(self._earliest, times[-since:].min())
        self._crowded |= bool(pooled[-since:].any())
        if since == SWEEP_ROWS:
            self._sweep(self._earliest, min(self._expiry, _CROWDED_EXPIRY if self._crowded else np.inf))

    def _sweep(self, now: float, expiry: float) -> None:
        idle = np.where(self.records > 0, now - self.last_seen, 0.0)
        if idle.max() <= expiry:
            return
        recurring = self.records > 1
        intervals = (self.last_seen - self.first_seen) / np.maximum(self.records - 1, 1) * recurring
        usual = np.median(intervals[recurring]) if recurring.any() else 0.0
        (expired,) = np.nonzero(idle > np.maximum(expiry, _MISSED_INTERVALS * np.maximum(intervals, usual)))
        if not len(expired):
            return
        self.keys, self._memo = list(self.keys), TagMemo()
        self.records[expired] = 0
        for slot in expired.tolist():
            del self.slots[self.keys[slot] or ""]
            self.keys[slot] = None
            heapq.heappush(self._free, slot)
