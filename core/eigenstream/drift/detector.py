"""The drift detector of one stream of records: it keeps each series in a slot, and runs the scan over them."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec.structs import replace

from eigenstream.arrays import Flags, frozen
from eigenstream.drift import events, limits
from eigenstream.drift import layout as at
from eigenstream.drift.baselines import Baselines
from eigenstream.drift.categories import Categories
from eigenstream.drift.changes import Evidence
from eigenstream.drift.columns import Columns
from eigenstream.drift.episodes import Episode, Outcome
from eigenstream.drift.history import History
from eigenstream.drift.layout import BLOCK, LANES
from eigenstream.drift.records import Membership, Records
from eigenstream.drift.relations import LEAST_SAMPLE, Relations
from eigenstream.drift.scan import scan

if TYPE_CHECKING:
    from eigenstream.drift.reference import Reference

_PIECE_VALUES = 1 << 16
"""Values that must be converted or rearranged are taken in pieces that stay in the processor's cache."""
_FIRST_FIT, _SETTLED_FIT, _LONGEST_WAIT, _WIDE = 64, 1 << 14, 1 << 22, 128
"""The shared model is refitted each time the stream doubles. Once it changes little, or where it is costly because
the stream is wide, it waits for four times as many records."""


@dataclass(frozen=True)
class Options:
    """How a detector judges.

    Attributes:
        half_life: In the unit of the records' times.
        rank: The most directions in the model of how features move together.
        pinned: Whether a column is to be watched even if it looks like a time, an id or a counter.
        skipped: Whether a column is never to be watched.
    """

    sensitivity: str = "normal"
    half_life: float | None = None
    rank: int = at.RANK
    spike_limit: float = 1000.0
    pinned: Callable[[str], bool] = frozenset().__contains__
    skipped: Callable[[str], bool] = frozenset().__contains__


class Detector:
    """Finds the episodes in a sequence of records. They depend on that sequence alone, not on how it is cut.

    Each series is judged against its own past, unless a `Reference` made the detector. Records that have no series
    are all in slot 0.

    Attributes:
        columns, categories: What is watched: the records' own fields, or the reference's.
        keys: The key of the series in each slot that is in use.
        row, vector: The last record, as the scan left it.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.reference: Reference | None = None
        self.keys: dict[int, str | None] = {}
        self.history = History()
        self.baselines = Baselines.blank(0, 0, 0)
        self.relations, self.categories = Relations(), Categories()
        self.columns = Columns(options.spike_limit, options.pinned, options.skipped)
        self.streams = np.zeros(1, at.STREAM)
        self.stream["next_fit"], self.stream["trace_shift"] = _FIRST_FIT, BLOCK.bit_length() - 1
        self.stream["strictness"] = limits.STRICTNESS[options.sensitivity]
        self.stream["half_life"] = options.half_life or 0.0
        self.row, self.vector, self._levels = np.zeros(0, at.ROW), np.zeros(0, np.float32), np.zeros(0, np.float32)
        self._slot_of: dict[str | None, int] = {}

    @property
    def stream(self) -> Any:
        """The one STREAM record."""
        return self.streams[0]

    @property
    def has_reference(self) -> bool:
        return bool(self.stream["mode"] == at.REFERENCE)

    def add(self, records: Records) -> None:
        """Test and learn the next records."""
        count = len(records.values)
        if not count:
            return
        self._admit(records)
        series = records.series or Membership(np.zeros(count, np.int32), np.zeros(count, np.bool_), [None])
        slots, offsets = np.ascontiguousarray(series.slots, np.int32), np.ascontiguousarray(records.offsets, np.int64)
        beside = self.categories.lanes(records.categories, count), slots, offsets, np.ascontiguousarray(records.times)
        as_given = records.values.dtype == np.float64 and records.names is self.columns.names
        step, remembered = count if as_given else max(_PIECE_VALUES // len(self._levels), 1), 0
        for start, stop in self._stretches(series):
            for first in range(start, stop, step):
                rows = slice(first, min(first + step, stop))
                values = np.ascontiguousarray(self.columns.arranged(records, rows), np.float64)
                piece, done = (frozen(values), *(frozen(each[rows]) for each in beside)), 0
                while done < len(values):
                    state, scratch = (self.streams, *self.baselines), (self.row, self._levels, self.vector)
                    done = scan(piece, done, state, self.columns.table, self.relations.arrays(), scratch)
                    if happened := int(self.stream["events"]):
                        self.columns.remember(records, remembered, remembered := first + done)
                        events.act(self, happened, int(slots[remembered - 1]))
        self.columns.remember(records, remembered, count)

    def episodes(self) -> list[Episode]:
        """Those that are remembered, in the order in which they were found."""
        changed = [replace(each, last=self.baselines.last_off(slot)) for slot, each in self.history.changed.items()]
        every = [*self.history.ended, *changed, *self.history.silent.values()]
        return sorted(every, key=lambda episode: (episode.alarm.offset, episode.key or ""))

    def evidence(self, slot: int) -> Evidence:
        return Evidence(self.baselines, slot, self.columns.names, self.categories.values)

    def slot_of(self, key: str | None) -> int | None:
        return self._slot_of.get(key)

    def armed(self) -> Flags:
        """(slots,), the series that have enough of a baseline to be judged."""
        series = self.baselines.series
        armed: Flags = series["rows"] + series["inherited"] >= (1 if self.has_reference else limits.ARMED + 2 * BLOCK)
        return armed

    def never_seen(self) -> list[str]:
        """The fields of the reference that have had no value in the first blocks, or since."""
        if not self.has_reference or self.baselines.series["rows"].max(initial=0) < limits.LEAST_BLOCKS * BLOCK:
            return []
        lacking = (self.columns.field("arrived") == 0) & (self.columns.field("sparse") == 0)
        return [*compress(self.columns.names, lacking), *compress(self.categories.values, self.stream["arrived"] == 0)]

    def trace(self) -> list[tuple[int, int, float]]:
        """The first offset, last offset and worst score of successive stretches of the records."""
        used = -(-int(self.stream["turn"]) >> int(self.stream["trace_shift"]))
        firsts, lasts, scores = (self.stream[f"trace_{name}"][:used].tolist() for name in ("first", "last", "score"))
        return list(zip(firsts, lasts, scores, strict=True))

    def copy(self) -> Self:
        """An independent detector. It shares only what never changes: the options, the reference, and episodes."""
        shared = {id(each): each for each in (self.options, self.reference, self.columns.names)}
        return copy.deepcopy(self, shared | {id(self.history): self.history.copy()})

    def succeeded_by(self, successor: "Detector") -> "Detector":
        """Hand the series and their episodes to a detector with other baselines. Open episodes end as accepted."""
        keys, ordinals = dict(self.keys), dict(self.history.ordinals)
        for slot in keys:
            self._retire(slot, "accepted")
        successor.history, successor.history.ordinals = self.history, ordinals
        successor.start(keys)
        return successor

    def widen(self, names: tuple[str, ...]) -> None:
        """Watch the columns `names`, which begin with the present ones, and make room for the categories."""
        tiles = at.tiles_for(len(names))
        self.baselines = self.baselines.grown(0, tiles, len(self.categories.values))
        self.columns.widen(names)
        if tiles != len(self.row):
            self.row, self._levels = at.zeros(tiles, at.ROW), at.zeros(tiles * LANES, np.float32)
            self.vector = at.zeros(2 * tiles * LANES, np.float32)
            self.relations.widen(tiles)

    def start(self, keys: dict[int, str | None]) -> None:
        """Put new series in free slots."""
        needed, have = max(keys, default=-1) + 1, len(self.baselines.series)
        if needed > have:
            self.baselines = self.baselines.grown(needed + have // 4, 0, 0)
        self.keys |= keys
        self._slot_of |= {key: slot for slot, key in keys.items()}
        if self.reference and keys:
            self.reference.start(self.baselines, keys)

    def refit(self) -> None:
        """Fit the shared model to its sample, unless it is a reference's, and settle when to do so next."""
        stream, slots = self.stream, np.arange(len(self.baselines.series))[:, None]
        width, turn = int(np.count_nonzero(self.baselines.features["rows"].any(axis=0))), int(stream["turn"])
        stream["next_fit"] = turn + min(3 * turn if width > _WIDE or turn > _SETTLED_FIT else turn, _LONGEST_WAIT)
        self.columns.make_room(width)
        if self.has_reference:
            return
        if stream["sampled"] >= LEAST_SAMPLE:
            changed = self.relations.fit(int(stream["sampled"]), min(self.options.rank, at.RANK))
            self.baselines.restart_statistic(slots, changed, at.RELATION)
            stream["fitted"] = 1
        stream["sampled"] = min(stream["sampled"], self.relations.make_room(width, int(stream["next_fit"])))

    def _admit(self, records: Records) -> None:
        """Make room for new columns and categories."""
        if not self.has_reference:
            self.categories.admit(records.categories)
            self.widen(records.names)
            if records.sparse is not None:
                self.columns.set_field("sparse", records.sparse)
        for field in self.categories.withdrawn(records.categories):
            self.baselines.restart_category(slice(None), field)

    def _stretches(self, series: Membership) -> Iterator[tuple[int, int]]:
        """Start the new series, and give the ranges of records between those that displace another."""
        firsts = np.flatnonzero(series.first)
        if not self.keys and not series.first[0]:
            firsts = np.append(0, firsts)
        start, fresh = 0, dict[int, str | None]()
        for index, slot in zip(firsts.tolist(), series.slots[firsts].tolist(), strict=True):
            key = series.keys[slot]
            if displaced := {each for each in (slot, self._slot_of.get(key, slot)) if each in self.keys}:
                self.start(fresh)
                yield start, index
                start, fresh = index, {}
                for each in sorted(displaced):
                    self._retire(each, "recovered" if self.keys[each] == key else "accepted")
            fresh[slot] = key
        self.start(fresh)
        yield start, len(series.slots)

    def _retire(self, slot: int, silence: Outcome) -> None:
        """Free the slot of a series that has expired. `silence` is the outcome if it was known to be silent."""
        if episode := self.history.changed.pop(slot, None):
            self.history.end(episode, "accepted", self.baselines.last_off(slot))
        if episode := self.history.silent.pop(slot, None):
            self.history.end(episode, silence, episode.last)
        self.history.ordinals.pop(slot, None)
        del self._slot_of[self.keys.pop(slot)]
        self.stream["started"] -= 1
        self.baselines.assign(slot, Baselines.blank(1, *self.baselines.size[1:]), 0)


def compile_kernels() -> None:
    """Run the scan once, so that it is compiled and cached."""
    Detector(Options()).add(Records(("x",), np.zeros((1, 1)), np.zeros(1, np.int64), np.zeros(1)))
