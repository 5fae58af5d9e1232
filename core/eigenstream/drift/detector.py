"""The drift detector of one stream of records: it runs the scan, and acts on the events for which that stops."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from eigenstream.arrays import frozen
from eigenstream.drift import layout as at
from eigenstream.drift import limits
from eigenstream.drift.baselines import Baselines
from eigenstream.drift.blocks import derive_limits
from eigenstream.drift.categories import Categories
from eigenstream.drift.changes import Evidence
from eigenstream.drift.episodes import MAX_HISTOGRAMS, Change, Episode, Outcome, Place, combined
from eigenstream.drift.history import History
from eigenstream.drift.layout import BLOCK, LANES
from eigenstream.drift.records import Membership, Records
from eigenstream.drift.relations import LEAST_SAMPLE, Relations
from eigenstream.drift.scan import scan
from eigenstream.drift.screening import Screening

if TYPE_CHECKING:
    from eigenstream.drift.reference import Reference

_CHUNK_VALUES = 1 << 16
"""Values are turned into float64 in pieces that stay in the processor's cache."""
_FIRST_FIT, _LONGEST_WAIT = 64, 1 << 21
_WIDE = 128
"""The shared model is refitted each time the stream grows by half, or threefold past this many features."""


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
        names: The columns that are watched: the records' own, or the reference's.
        zero_if_absent: The reference's sparse columns.
        keys: The key of the series in each slot that is in use.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.reference: Reference | None = None
        self.names: tuple[str, ...] = ()
        self.zero_if_absent: frozenset[str] = frozenset()
        self.keys: dict[int, str | None] = {}
        self.history = History()
        self.baselines = Baselines.blank(0, 0, 0)
        self.relations, self.categories = Relations(), Categories()
        self.screening = Screening(options.spike_limit, options.pinned)
        self.streams = np.zeros(1, at.STREAM)
        self.stream["next_fit"], self.stream["trace_shift"] = _FIRST_FIT, BLOCK.bit_length() - 1
        self.stream["strictness"] = limits.STRICTNESS[options.sensitivity]
        self.stream["half_life"] = options.half_life or 0.0
        self._slot_of: dict[str | None, int] = {}
        self._arriving: tuple[str, ...] | None = None
        self._sparse = np.zeros(0, np.bool_)
        self._sources = self._positions = np.zeros(0, np.int64)
        self._row = np.zeros(0, at.ROW)
        self._work = np.zeros(1, at.OBSERVATION), np.zeros(at.RANK, np.float32)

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
        lanes = self.categories.lanes(records.categories, count)
        series = records.series or Membership(np.zeros(count, np.int32), np.zeros(count, np.bool_), [None])
        slots, offsets, times = (
            np.ascontiguousarray(each, kind)
            for each, kind in ((series.slots, np.int32), (records.offsets, np.int64), (records.times, np.float64))
        )
        step = count if records.values.dtype == np.float64 else max(_CHUNK_VALUES // max(len(records.names), 1), 1)
        remembered = 0
        for start, stop in self._stretches(series):
            for first in range(start, stop, step):
                cut = slice(first, min(first + step, stop))
                values = np.ascontiguousarray(records.values[cut], np.float64)
                piece = tuple(map(frozen, (values, lanes[cut], slots[cut], offsets[cut], times[cut])))
                done = 0
                while done < len(values):
                    columns = self._sources, self.screening.markers, self._sparse
                    state, scratch = (self.streams, *self.baselines), (self._row, *self._work)
                    done = scan(piece, done, len(values), state, columns, self.relations.arrays(), scratch)
                    if events := int(self.stream["events"]):
                        if events & (at.FIT | at.SUDDEN | at.GRADUAL):
                            self.screening.remember(records.values[remembered : first + done])
                            remembered = first + done
                        self._act(events, int(slots[first + done - 1]))
        self.screening.remember(records.values[remembered:])

    def succeeded_by(self, successor: "Detector") -> "Detector":
        """Hand the series and their episodes to a detector with other baselines. Open episodes end as accepted."""
        keys, ordinals = dict(self.keys), dict(self.history.ordinals)
        for slot in keys:
            self._retire(slot, "accepted")
        successor.history, successor.history.ordinals = self.history, ordinals
        successor.widen(successor.names)
        successor.baselines = successor.baselines.grown(max(keys, default=-1) + 1, 0, 0)
        successor._start(keys)
        return successor

    def episodes(self) -> list[Episode]:
        """Those that are remembered, in the order in which they were found."""
        changed = [replace(each, last=self._last_off(slot)) for slot, each in self.history.changed.items()]
        every = [*self.history.ended, *changed, *self.history.silent.values()]
        return sorted(every, key=lambda episode: (episode.alarm.offset, episode.key or ""))

    def evidence(self, slot: int) -> Evidence:
        return Evidence(self.baselines, slot, self.names, self.categories.values)

    def slot_of(self, key: str | None) -> int | None:
        return self._slot_of.get(key)

    def armed(self) -> NDArray[np.bool_]:
        """(slots,), the series that have enough of a baseline to be judged."""
        least = 1 if self.has_reference else limits.ARMED + 2 * BLOCK
        armed: NDArray[np.bool_] = self.baselines.series["rows"] >= least
        return armed

    def trace(self) -> list[tuple[int, int, float]]:
        """The first offset, last offset and worst score of successive stretches of the records."""
        used = -(-int(self.stream["turn"]) >> int(self.stream["trace_shift"]))
        firsts, lasts, scores = (self.stream[f"trace_{name}"][:used].tolist() for name in ("first", "last", "score"))
        return list(zip(firsts, lasts, scores, strict=True))

    def widen(self, names: tuple[str, ...]) -> None:
        """Watch `names`, which begin with the present ones."""
        self.names, tiles = names, at.tiles_for(len(names))
        self.baselines = self.baselines.grown(0, tiles, len(self.categories.values))
        if tiles != len(self._row):
            self._row = np.zeros(tiles, at.ROW)
            self.relations.widen(tiles)
            self.screening.widen(tiles * LANES)

    def occupy(self, keys: dict[int, str | None]) -> None:
        """Note which series are in these slots."""
        self.keys |= keys
        self._slot_of |= {key: slot for slot, key in keys.items()}

    def fit_relations(self) -> None:
        """Refit the shared model to the sample, and make room for the next one."""
        stream, slots = self.stream, np.arange(len(self.baselines.series))[:, None]
        if stream["sampled"] >= LEAST_SAMPLE:
            changed = self.relations.fit(int(stream["sampled"]), min(self.options.rank, at.RANK))
            self.baselines.restart_statistic(slots, changed, at.RELATION)
            stream["fitted"] = 1
        width, turn = int(np.count_nonzero(self.baselines.features["rows"].any(axis=0))), int(stream["turn"])
        stream["next_fit"] = turn + min(2 * turn if width > _WIDE else max(turn // 2, _FIRST_FIT), _LONGEST_WAIT)
        stream["sampled"] = min(stream["sampled"], self.relations.make_room(width, int(stream["next_fit"])))
        self.screening.make_room(width)

    def _admit(self, records: Records) -> None:
        """Make room for new columns and categories, and find where each watched column is in the records."""
        if not self.has_reference:
            self.categories.admit(records.categories)
        self.widen(self.names if self.has_reference else records.names)
        for field in self.categories.withdrawn(records.categories):
            self.baselines.restart_category(slice(None), field)
        if records.names is not self._arriving and records.names != self._arriving:
            self._arriving, place = records.names, {name: index for index, name in enumerate(records.names)}
            self._positions = np.full(len(self._row) * LANES, -1)
            self._positions[: len(self.names)] = [
                -1 if self.options.skipped(name) else place.get(name, -1) for name in self.names
            ]
            self._sources = np.where(self.screening.unwatched, -1, self._positions)
            self._sparse = np.zeros(len(self._positions), np.bool_)
            self._sparse[: len(self.names)] = [name in self.zero_if_absent for name in self.names]
        if records.sparse is not None and not self.has_reference:
            self._sparse[: len(self.names)] = records.sparse & (self._positions[: len(self.names)] >= 0)

    def _stretches(self, series: Membership) -> Iterator[tuple[int, int]]:
        """Start the new series, and give the ranges of records between those that displace another."""
        firsts = np.flatnonzero(series.first)
        if not self.keys and not series.first[0]:
            firsts = np.append(0, firsts)
        start, fresh = 0, dict[int, str | None]()
        slots = series.slots[firsts].tolist()
        needed, (have, tiles, fields) = max(slots, default=0) + 1, self.baselines.size
        if needed > have:
            self.baselines = self.baselines.grown(needed + have // 2, tiles, fields)
        for index, slot in zip(firsts.tolist(), slots, strict=True):
            key = series.keys[slot]
            if displaced := {each for each in (slot, self._slot_of.get(key)) if each in self.keys}:
                self._start(fresh)
                yield start, index
                start, fresh = index, {}
                for each in sorted(filter(lambda each: each is not None, displaced)):
                    self._retire(each, "recovered" if self.keys[each] == key else "accepted")
            fresh[slot] = key
        self._start(fresh)
        yield start, len(series.slots)

    def _start(self, keys: dict[int, str | None]) -> None:
        self.occupy(keys)
        if self.reference and keys:
            self.reference.start(self.baselines, keys)

    def _retire(self, slot: int, silence: Outcome) -> None:
        """Free the slot of a series that has expired. `silence` is the outcome if it was known to be silent."""
        if episode := self.history.changed.pop(slot, None):
            self.history.end(episode, "accepted", self._last_off(slot))
        if episode := self.history.silent.pop(slot, None):
            self.history.end(episode, silence, episode.last)
        self.history.ordinals.pop(slot, None)
        del self._slot_of[self.keys.pop(slot)]
        self.stream["started"] -= 1
        self.baselines.assign(slot, Baselines.blank(1, *self.baselines.size[1:]), 0)

    def _act(self, events: int, slot: int) -> None:
        series = self.baselines.series[slot]
        now = Place(int(series["last_offset"]), float(series["last_time"]))
        if events & at.RESUMED:
            series["silent"] = series["patience"] = 0
            if episode := self.history.silent.pop(slot, None):
                self.history.end(episode, "recovered", now)
        if events & (at.SUDDEN | at.GRADUAL):
            self._open(slot, now, sudden=bool(events & at.SUDDEN))
        elif events & (at.REVIEW | at.LASTED):
            episode = self.history.changed[slot]
            self._keep(slot, replace(episode, changes=combined(episode.changes, self._changes(slot))))
        if events & (at.RECOVERED | at.LASTED):
            episode = self.history.changed.pop(slot)
            self.history.end(episode, "accepted" if events & at.LASTED else "recovered", self._last_off(slot))
            if self._is_cycle(slot, episode):
                self._absorb(slot)
            elif events & at.LASTED:
                self._accept(slot)
            self.baselines.drop_evidence(slot)
        if events & at.OVERDUE:
            self._find_silent(now)
        if events & at.FIT:
            self._screen()
            if self.has_reference:
                self.stream["next_fit"] += min(self.stream["turn"], _LONGEST_WAIT)
            else:
                self.fit_relations()

    def _open(self, slot: int, now: Place, sudden: bool) -> None:
        first = self.evidence(slot).onset()
        if sudden:
            self._recall_only_last_record(slot)
        if len(self._screen()) or not (changes := self._changes(slot)):
            # The alarm may have been for a marker or a counter. If it was not, it comes again.
            self.baselines.drop_evidence(slot)
        else:
            self._keep(slot, self.history.begin(slot, self.keys[slot], first, now, changes))

    def _recall_only_last_record(self, slot: int) -> None:
        """What is told of a sudden change must not be watered down by the records just before it."""
        features, row = self.baselines.features[slot], self._row
        present = row["value"] == row["value"]
        z = np.where(present, (row["value"] - features["centre"]) * features["inverse_unit"], 0).clip(-1e16, 1e16)
        features["recent_sum"], features["recent_squares"] = z, z * z
        features["recent_count"] = present - features["seen"]
        bins = np.ceil(2 * row["z"]).clip(1 - at.BINS // 2, at.BINS // 2) + at.BINS // 2 - 1
        features["recent_bins"] = (bins[:, None] == np.arange(at.BINS)[:, None]) & present[:, None]

    def _changes(self, slot: int) -> list[Change]:
        series, culprits = self.baselines.series[slot], []
        if self.stream["vector_score"]:
            vector = np.stack([self._row["level"], self._row["jump"]], axis=1).ravel()
            allowed = np.sqrt(series["usual_score"] * series["score_limit"]) * series["width"]
            culprits = self.relations.culprits(vector, allowed, MAX_HISTOGRAMS)
        return self.evidence(slot).changes(self.relations, culprits)

    def _keep(self, slot: int, episode: Episode) -> None:
        """Store an open episode, and ask to see it again when it is twice as long."""
        self.history.changed[slot] = episode
        series, stream = self.baselines.series[slot], self.stream
        series["score"], series["next_review"] = episode.score, max(2 * series["age"], limits.FAR_RECORDS)
        if series["age"] <= BLOCK:
            series["first_score"] = episode.score
        stretch = (stream["turn"] - 1) >> stream["trace_shift"]
        stream["trace_score"][stretch] = max(stream["trace_score"][stretch], episode.score)

    def _last_off(self, slot: int) -> Place:
        series = self.baselines.series[slot]
        return Place(int(series["hot_offset"]), float(series["hot_time"]))

    def _is_cycle(self, slot: int, episode: Episode) -> bool:
        """Whether an episode that has just ended is better taken for a part of a cycle that the baseline had not seen.

        It must have lasted a third as long as the baseline, and either have built up gradually or be a recurrence.
        """
        series = self.baselines.series[slot]
        if 3 * series["age"] < min(self.baselines.features["rows"][slot].max(), 3 * limits.ACCEPT_AFTER):
            return False
        if (
            self.has_reference
            or series["temper"] == at.RESTLESS
            or episode.changes[0].kind not in ("level", "spread", "distribution", "joint", "relation")
        ):
            return False
        earlier = [each for each in self.history.ended[:-1] if each.key == episode.key]
        same = [each.outcome for each in earlier if any(change.feature == episode.changes[0].feature for change in each.changes)]
        return episode.score - 1 > 1.4 * (series["first_score"] - 1) or len(same) + same.count("accepted") >= 2

    def _absorb(self, slot: int) -> None:
        baselines = self.baselines
        baselines.absorb(
            slot, np.flatnonzero((baselines.feature("rows", slot) > 0) & (baselines.feature("recent_count", slot) > 0))
        )
        for tile in baselines.features[slot]:
            derive_limits(tile, float(self.stream["strictness"]), int(baselines.series["temper"][slot]))
        self._forget_whole(slot)

    def _accept(self, slot: int) -> None:
        """Let whatever has changed learn a new baseline. The other features keep theirs, and stay watched."""
        baselines, evidence = self.baselines, self.evidence(slot)
        moved = (np.delete(evidence.sizes, at.RELATION, axis=0) >= limits.SUSPECT).any(axis=0) | evidence.far
        columns = np.flatnonzero(moved)
        reach = (baselines.feature("reach", slot) / baselines.feature("inverse_unit", slot))[columns]
        baselines.restart_features(slot, columns)
        if baselines.series["temper"][slot] != at.INDEPENDENT:
            for name in ("reach", "peak"):
                baselines.features[name][slot, columns // LANES, columns % LANES] = np.minimum(reach, 1e30)
        related = moved[self.relations.partners].any(axis=0) | (evidence.sizes[at.RELATION] >= limits.SUSPECT)
        baselines.restart_statistic(slot, np.flatnonzero(related), at.RELATION)
        self._forget_whole(slot)

    def _forget_whole(self, slot: int) -> None:
        """Restart the tests on the whole vector, and on the categories that have changed."""
        baselines = self.baselines
        for field in np.flatnonzero((np.abs(baselines.share("evidence", slot)) >= limits.SUSPECT).any(axis=1)):
            baselines.restart_category(slot, int(field))
        baselines.joints[slot] = 0
        for name in ("scores", "scored", "score_limit"):
            baselines.series[name][slot] = 0

    def _find_silent(self, now: Place) -> None:
        every = self.baselines.series
        waited, seconds = self.stream["turn"] - every["last_turn"], now.time - every["last_time"]
        overdue = (every["patience"] > 0) & (waited > every["patience"]) & (seconds >= 3 * every["gap_seconds"])
        for slot in np.flatnonzero(overdue).tolist():
            series = every[slot]
            score = min(float(waited[slot] / series["patience"]), 2.0)
            change = Change(None, "silent", float(series["gap_seconds"]), float(seconds[slot]), score)
            if series["silent"]:
                self.history.end(replace(self.history.silent.pop(slot), changes=[change]), "accepted", now)
                series["patience"] = 0
            else:
                last = Place(int(series["last_offset"]), float(series["last_time"]))
                self.history.silent[slot] = self.history.begin(slot, self.keys[slot], last, now, [change])
                series["silent"], series["patience"] = 1, series["patience"] + limits.ACCEPT_AFTER * series["gap"]

    def _screen(self) -> NDArray[np.intp]:
        """Look for roles and markers in the latest records. Gives the columns for which there is news."""
        latest, positions, screening = self.screening.latest, self._positions[: len(self.names)], self.screening
        changed = screening.screen(
            np.where(positions >= 0, latest[:, positions], np.nan) if latest.size else latest, self.names, self._sparse
        )
        self._sources = np.where(screening.unwatched, -1, self._positions)
        if len(changed) and not self.has_reference:
            features = {
                name: self.baselines.features[name][:, changed // LANES, changed % LANES]
                for name in ("centre", "inverse_unit", "reach")
            }
            distance = np.abs(screening.markers[changed] - features["centre"]) * features["inverse_unit"]
            spoilt = screening.unwatched[changed] | (distance < 2 * features["reach"] + limits.CLIP)
            slots, columns = np.nonzero(spoilt)
            self.baselines.restart_features(slots, changed[columns])
        return changed


def compile_kernels() -> None:
    """Run the scan once, so that it is compiled and cached."""
    Detector(Options()).add(Records(("x",), np.zeros((1, 1)), np.zeros(1, np.int64), np.zeros(1)))
