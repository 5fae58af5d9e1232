"""Baselines from a table of normal records. They never age, and learn nothing from the stream that they judge."""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, kernel
from eigenstream.arrays import Floats
from eigenstream.drift import layout as at
from eigenstream.drift import limits
from eigenstream.drift.baselines import Baselines, Moments
from eigenstream.drift.categories import Categories
from eigenstream.drift.columns import ROLE_RECORDS, Columns
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.distance import score_limit
from eigenstream.drift.layout import BLOCK
from eigenstream.drift.records import Membership, Records, Texts

LEAST_RECORDS = 2 * BLOCK
"""Fewer records cannot show how blocks vary."""
_LEAST_SERIES_RECORDS = 16
"""A series with fewer records in the reference is judged like one that has none."""
_OWN_LIMITS = 512
"""A series with this many has limits of its own. Shorter ones have their own means, and pool the rest."""
_CALIBRATION_RECORDS = 1024
"""Fewer records are read several times, so that they are cut into blocks at many places."""
_KEPT_VALUES, _RUN = 1 << 24, 256
"""A larger table is thinned to this many values, in runs of records that keep their order."""
_EVERYONE = 0

Indices = NDArray[np.intp]


class Reference:
    """What a table shows of each of its series, and of them all together.

    Raises:
        ValueError: The table has too few records, or nothing to watch.
    """

    def __init__(self, options: Options, table: Iterable[Records]) -> None:
        self._options, kept = options, _Kept(table)
        if len(kept.values) < LEAST_RECORDS:
            raise ValueError(f"a reference needs at least {LEAST_RECORDS} records, and this has {len(kept.values)}")
        self._calibrator = Detector(options)
        self._categories, self._lanes = kept.categories, kept.lanes
        self._values = self._screened(kept)
        if not self._values.shape[1] and not self._categories:
            raise ValueError("the reference has no measurements and no categories")

        order = np.argsort(kept.series, kind="stable")
        members = dict(
            zip(kept.keys, np.split(order, np.bincount(kept.series, minlength=len(kept.keys)).cumsum()), strict=False)
        )
        members = members if len(members) > 1 else {}
        long = {key: rows for key, rows in members.items() if len(rows) >= _OWN_LIMITS}
        short = {key: rows for key, rows in members.items() if _LEAST_SERIES_RECORDS <= len(rows) < _OWN_LIMITS}
        short = short if sum(map(len, short.values())) >= LEAST_RECORDS else {}
        groups = [(self._values[rows], rows) for rows in map(_thinned, (order, *long.values()))]
        own = _own_moments([self._values[rows] for rows in short.values()])
        if short:
            pooled = [_standardised(self._values[rows], each) for rows, each in zip(short.values(), own, strict=True)]
            groups.append((np.concatenate(pooled), np.concatenate(list(short.values()))))
        pooled_moments = self._calibrate(groups)
        self._slots = {key: slot for slot, key in enumerate([*long, *short], 1)}
        self._give_short_series(len(long) + 1, own, pooled_moments)
        if members:
            # A series that the reference does not know may differ from the rest for good, as they do from each other.
            self._calibrator.baselines.cusums["step"][_EVERYONE] = 0
            self._calibrator.baselines.shares["step"][_EVERYONE] = 0
        self._templates, self._blank = self._calibrator.baselines, self._without_series()
        digest = hashlib.sha256(repr((self._calibrator.columns.names, self._categories, list(self._slots))).encode())
        digest.update(self._values.ravel().data)
        digest.update(self._lanes.tobytes())
        self.digest = digest.hexdigest()
        del self._values, self._lanes, self._calibrator

    def detector(self) -> Detector:
        """A new detector that judges against this reference."""
        detector = self._blank.copy()
        detector.reference = self
        return detector

    def start(self, baselines: Baselines, keys: Mapping[int, str | None]) -> None:
        """Put the baseline for each key in its slot."""
        sources = [self._slots.get(key, _EVERYONE) for key in keys.values()]
        baselines.assign(np.array(list(keys), np.intp), self._templates, np.array(sources, np.intp))

    def _screened(self, kept: "_Kept") -> Floats:
        """The measurements, with markers as NaN. The calibrator is set to watch them."""
        options, calibrator = self._options, self._calibrator
        every = Columns(options.spike_limit, options.pinned, options.skipped)
        every.widen(kept.names)
        every.set_field("sparse", kept.sparse)
        every.screen(kept.values[: 16 * ROLE_RECORDS])
        values = kept.values
        values[values == every.field("marker")] = np.nan
        enough = np.count_nonzero(values == values, axis=0) >= _LEAST_SERIES_RECORDS
        watched = enough & (every.field("watched") > 0)
        calibrator.categories = Categories(self._categories)
        calibrator.widen(tuple(compress(kept.names, watched)))
        for name in ("marker", "sparse"):
            calibrator.columns.set_field(name, every.field(name)[watched])
        calibrator.columns.settled[:] = True
        return values if watched.all() else values.compress(watched, axis=1)

    def _calibrate(self, groups: list[tuple[Floats, Indices]]) -> Moments:
        """Learn limits for each group, in the slot of its number. Gives the last one's moments.

        A first pass samples the records for the shared model, and a second sees how the tests behave under it.
        """
        calibrator, stream = self._calibrator, self._calibrator.stream
        strictness, moments = float(stream["strictness"]), [_moments(values) for values, _ in groups]
        stream["mode"] = at.CALIBRATING
        calibrator.start({slot: str(slot) for slot in range(len(groups))})
        calibrator.relations.make_room(len(calibrator.columns.names), limits.MEMORY)
        for fitted in (False, True):
            calibrator.baselines = Baselines.blank(len(groups), *calibrator.baselines.size[1:])
            stream["next_fit"] = np.iinfo(np.int64).max
            for slot, (values, rows) in enumerate(groups):
                calibrator.baselines.set_moments(slot, moments[slot], strictness)
                calibrator.baselines.series["width"][slot] = np.count_nonzero(moments[slot].rows)
                calibrator.add(self._calibration_records(slot, values, rows))
            if not fitted:
                calibrator.refit()

        baselines = calibrator.baselines
        for slot, (values, _) in enumerate(groups):
            for cusums in (baselines.cusums, baselines.joints, baselines.shares):
                cusums["count"][slot] = np.minimum(cusums["count"][slot], len(values) / BLOCK)
            series = baselines.series[slot].copy()
            baselines.series[slot] = 0
            for name in ("width", "temper", "usual_score"):
                baselines.series[name][slot] = series[name]
            baselines.series["score_limit"][slot] = score_limit(series["usual_score"], float(len(values)), strictness)
            baselines.set_moments(slot, moments[slot], strictness)
        baselines.features["lately_bins"], baselines.features["previous"] = 0, np.nan
        return moments[-1]

    def _calibration_records(self, slot: int, values: Floats, rows: Indices) -> Records:
        """Whole blocks of a group. Where it is read again it is read backwards, so that it makes no jump."""
        count = max(len(values), _CALIBRATION_RECORDS) // BLOCK * BLOCK
        order = np.resize(np.r_[: len(values), len(values) - 2 : 0 : -1], count)
        categories = {
            name: Texts(self._lanes[rows[order], field].astype(np.int32) - at.OTHER, texts)
            for field, (name, texts) in enumerate(self._categories.items())
        }
        series = Membership(np.full(count, slot, np.int32), np.zeros(count, np.bool_), [])
        return Records(
            self._calibrator.columns.names, values[order], np.arange(count), np.zeros(count), categories, series
        )

    def _give_short_series(self, first: int, own: list[Moments], pooled: Moments) -> None:
        """Copy the pooled limits, which are in slot `first`, to each short series, around its own means."""
        baselines = self._calibrator.baselines = self._calibrator.baselines.grown(first + len(own), 0, 0)
        if own:
            baselines.assign(slice(first, first + len(own)), baselines, np.full(len(own), first))
        for slot, each in enumerate(own, first):
            moments = each._replace(sd=each.sd * pooled.sd, jitter=pooled.jitter, reach=pooled.reach)
            baselines.set_moments(slot, moments, float(self._calibrator.stream["strictness"]))

    def _without_series(self) -> Detector:
        """A detector that has the shared model and has had no record."""
        calibrator, detector = self._calibrator, Detector(self._options)
        detector.categories = Categories(self._categories)
        detector.widen(calibrator.columns.names)
        detector.relations, detector.stream["mode"] = calibrator.relations, at.REFERENCE
        detector.relations.sample = detector.relations.sample[:0]
        detector.columns.table, detector.columns.settled = calibrator.columns.table, calibrator.columns.settled
        detector.columns.table["arrived"] = 0
        return detector


class _Kept:
    """The records of a table that are kept, as one array each of values, category lanes and series numbers."""

    def __init__(self, table: Iterable[Records]) -> None:
        categories, keys = Categories(), dict[str | None, int]()
        pieces: list[tuple[Indices, Floats, NDArray[np.uint8], Indices]] = []
        seen, stride, size, last = 0, 1, 0, Records((), np.zeros((0, 0)), np.zeros(0, np.int64), np.zeros(0))
        for last in filter(lambda records: len(records.values), table):
            count = len(last.values)
            categories.admit(last.categories)
            slots, places = np.unique(last.series.slots if last.series else np.zeros(count, int), return_inverse=True)
            numbers = [keys.setdefault(last.series.keys[slot] if last.series else None, len(keys)) for slot in slots]
            runs = np.arange(seen, seen + count) // _RUN
            piece = runs, last.values, categories.lanes(last.categories, count), np.array(numbers)[places]
            pieces.append(tuple(each[runs % stride == 0] for each in piece))
            seen, size = seen + count, size + len(pieces[-1][0])
            while size * (len(last.names) + 1) > _KEPT_VALUES and size > _CALIBRATION_RECORDS:
                stride *= 2
                pieces = [tuple(each[piece[0] % stride == 0] for each in piece) for piece in pieces]
                size = sum(len(piece[0]) for piece in pieces)

        self.names, self.keys = last.names, list(keys)
        self.sparse = np.zeros(len(self.names), np.bool_) if last.sparse is None else last.sparse
        self.values = np.tile(np.where(self.sparse, 0.0, np.nan), (size, 1))
        lanes, self.series = np.full((size, len(categories.values)), at.ABSENT, np.uint8), np.zeros(size, np.intp)
        start = 0
        for _, values, some_lanes, series in pieces:
            rows = slice(start, start := start + len(values))
            self.values[rows, : values.shape[1]], lanes[rows, : some_lanes.shape[1]] = values, some_lanes
            self.series[rows] = series
        # Text in which most values are new is an id, which a short table is too short to show otherwise.
        real = [
            name in last.categories and len(last.categories[name].vocabulary) <= seen / 2 for name in categories.values
        ]
        self.categories = {name: texts for (name, texts), on in zip(categories.values.items(), real, strict=True) if on}
        self.lanes = lanes[:, np.array(real, np.bool_)]


def _thinned(rows: Indices) -> Indices:
    """No more rows than a baseline weighs, in runs from all over the table."""
    return rows.compress(np.arange(len(rows)) // _RUN % -(-len(rows) // limits.MEMORY) == 0)


def _moments(values: Floats) -> Moments:
    """Of (n, m) values. Each column's highest and lowest are pulled in, so that no one record sets a limit."""
    ordered = values.T.copy()
    ordered.sort(axis=1)
    rows = np.count_nonzero(ordered == ordered, axis=1)
    low, high = ordered[:, 1].copy(), ordered[np.arange(len(rows)), np.maximum(rows - 2, 1)]
    sums = np.zeros((5, len(rows)))
    sums[-1] = np.nan
    _add_up(np.ascontiguousarray(values), low, high, sums)
    rows = np.where(rows >= 3, rows, 0).astype(np.float64)
    total, squares, jump_squares, reach, _ = np.where(rows > 0, sums, 0.0)
    shift = total / np.maximum(rows, 1)
    sd = np.sqrt(np.maximum(squares - shift * total, 0.0) / np.maximum(rows - 1, 1))
    unit = np.where(sd > 0, sd, 1.0)
    return Moments(rows, np.nan_to_num(low) + shift, sd, jump_squares / np.maximum(rows, 1) / unit**2, reach / unit)


@kernel(**ENTRY)
def _add_up(values: Floats, low: Floats, high: Floats, sums: Floats) -> None:
    """Fill `sums` (5, m), measuring from `low`: sums, squares, squared jumps, the largest jump and the average."""
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            if values[i, j] == values[i, j]:
                value = min(max(values[i, j], low[j]), high[j]) - low[j]
                average = sums[4, j] if sums[4, j] == sums[4, j] else value
                jump = value - average
                sums[0, j] += value
                sums[1, j] += value * value
                sums[2, j] += jump * jump
                sums[3, j] = max(sums[3, j], abs(jump))
                sums[4, j] = average + limits.AVERAGE_WEIGHT * jump


def _own_moments(groups: list[Floats]) -> list[Moments]:
    """The moments of short series. Each takes their median spread, unless its own differs by more than chance."""
    own = [_moments(values) for values in groups]
    if not own:
        return []
    spreads = np.array([each.sd for each in own])
    usual = np.nanmedian(np.where((spreads == 0) & spreads.any(axis=0), np.nan, spreads), axis=0)

    def spread(each: Moments) -> Floats:
        # Four standard errors of the logarithm of a standard deviation.
        factor = np.exp(4 / np.sqrt(2 * np.maximum(each.rows, 1)))
        return np.where((each.sd > usual * factor) | ((each.sd > 0) & (each.sd < usual / factor)), each.sd, usual)

    return [each._replace(sd=spread(each)) for each in own]


def _standardised(values: Floats, moments: Moments) -> Floats:
    z: Floats = np.where(moments.rows > 0, values - moments.mean, np.nan) / np.where(moments.sd > 0, moments.sd, np.inf)
    return z
