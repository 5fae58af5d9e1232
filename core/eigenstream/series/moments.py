"""The means, spreads and cross-products of many series, in a few shared arrays."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream._compiled.lanes import WIDTH
from eigenstream.arrays import Flags, Floats, frozen
from eigenstream.encoding import Fields, nested
from eigenstream.series import update as u
from eigenstream.series.residuals import Residuals, ageing
from eigenstream.series.slots import Integers, Mask, grown, paged_zeros
from eigenstream.sketch.sketch import NARROW
from eigenstream.summary.config import SummaryConfig

SKETCH_SIZE = 32
"""The directions that a series keeps once it has more than NARROW features."""
MEMORY = 256 << 20
"""The bytes that one partition's series may take. A checkpoint is a copy of them."""


class SeriesBlock(NamedTuple):
    """Rows of many series. `values` is (n, m) with NaN for a missing value, and the others are (n,).

    Attributes:
        first: True where the slot starts a new series.
    """

    values: Floats
    slots: Integers
    first: Mask
    weights: Floats
    times: Floats


def most_series(n_features: int) -> int:
    """How many series of this width fit in MEMORY, if they have no gaps."""
    products = (n_features + 1) * (n_features + WIDTH) // 2 if n_features <= NARROW else 2 * SKETCH_SIZE * n_features
    return max(1, MEMORY // (8 * (products + (u.HIGH_WEIGHT + 2) * n_features)))


class Moments:
    """Takes blocks of rows, each row of some series. `eigenstream.series.update` has the arrays' layout.

    Attributes:
        n_slots: How many slots have been used. The arrays may have room for more.
        totals: (slots, 4).
        statistics: (slots, 12 or 14, m).
        pooled: The scatter within all series together, those that have ended included.
        openings: The weight of the rows that were the first of their series, at the time `pooled.now`.
        sketches: The scatter of each series that is too wide for exact cross-products, by slot.
    """

    def __init__(self, config: SummaryConfig) -> None:
        self.config = config
        self.totals = np.zeros((0, 4))
        self.statistics = np.zeros((0, u.LOW_WEIGHT if config.half_life is None else u.HIGH_WEIGHT + 1, 0))
        self.pooled, self.openings = Residuals(config, 0), 0.0
        self.sketches: dict[int, Residuals] = {}
        self._layout, self._terms = np.zeros((0, 3), np.int64), np.zeros((0, 2, 0), np.int16)
        self._arena, self._used = np.zeros((0, WIDTH)), 0
        self.n_slots = 0

    @property
    def n_features(self) -> int:
        return int(self.statistics.shape[2])

    def add(self, blocks: Sequence[SeriesBlock], zeros: Flags | None) -> None:
        """Take in blocks of one width. Up to NARROW features, it makes no difference how many come in one call.

        Args:
            zeros: (m,), the features that were 0, and not missing, before they had a column.
        """
        rows = SeriesBlock(*map(np.concatenate, zip(*blocks, strict=True)))
        self.n_slots = max(self.n_slots, int(rows.slots.max()) + 1)
        self._grow(self.n_slots, rows.values.shape[1], zeros)
        widened, residuals = self._update(rows), rows.values
        if widened or self.sketches:
            self._sketch(residuals, rows, widened)
        half_life = self.config.half_life
        for block, stop in zip(blocks, accumulate(len(block.slots) for block in blocks), strict=True):
            before, weights = self.pooled.now, block.weights
            self.pooled.add(residuals[stop - len(weights) : stop], weights, block.times)
            if half_life is not None:
                self.openings *= float(ageing(self.pooled.now - before, half_life))
                weights = weights * ageing(self.pooled.now - block.times, half_life)
            self.openings += float(weights[block.first].sum())

    def _update(self, rows: SeriesBlock) -> dict[int, tuple[int, Residuals]]:
        """Replace the values by residuals. Gives, for each series that became wide, the row and its sketch."""
        values, slots, first, weights, times = rows
        arguments = values, frozen(slots), first.copy(), frozen(weights), frozen(times)
        # Each series is fetched into the cache once for all its rows.
        order = np.argsort(slots.astype(np.min_scalar_type(self.n_slots)), kind="stable")
        widened, done = {}, 0
        while done < len(order):
            status, count, self._used = u.add_rows(
                *(*arguments, self.config.half_life or np.inf, order[done:]),
                *(self.totals, self.statistics, self._layout, self._terms, self._arena, self._used),
                *(np.empty((2, values.shape[1])), np.zeros((1, u.MOST_TERMS + WIDTH))),
            )
            done += count
            if status == u.NO_ROOM:
                self._repack(room=u.lines(min(4 * self.n_features + 1, u.MOST_TERMS)) + len(self._arena) // 2)
            elif status == u.TOO_WIDE:
                widened[int(slots[order[done]])] = order[done], self._start_sketch(int(slots[order[done]]))
        return widened

    def forget(self, columns: NDArray[np.intp]) -> None:
        """Take these features, which have had only one value each, to have been missing so far."""
        self._layout[:, u.FEATURES] -= np.count_nonzero(self._terms[:, u.VALUE_TERM, columns], axis=1)
        self.statistics[:, :, columns] = 0.0
        self._terms[:, :, columns] = 0

    def scatter(self, slot: int, columns: NDArray[np.intp], mean: Floats) -> Floats:
        """(k, k): an exact series' scatter about `mean` (k,), at its origin's weights. A missing value adds nothing."""
        start, count, _ = self._layout[slot].tolist()
        rows = np.arange(count)
        starts = WIDTH * (start + np.cumsum(rows // WIDTH + 1) - (rows // WIDTH + 1))
        products = self._arena.reshape(-1)[starts[np.maximum.outer(rows, rows)] + np.minimum.outer(rows, rows)]
        value, gap = self._terms[slot][:, columns]
        (own,) = np.nonzero(value)
        offset = (mean - self.statistics[slot, u.SHIFT, columns])[own]
        # A deviation is value - offset * (1 - missing). A feature without a gap term adds to a spare last row.
        weights = np.zeros((count + 1, len(columns)))
        weights[0, own], weights[value[own], own] = -offset, 1.0
        weights[np.where(gap > 0, gap, count)[own], own] = offset
        scatter: Floats = weights[:-1].T @ products @ weights[:-1]
        return scatter

    def reserve(self, slots: int) -> None:
        """Make room for so many slots, which read as series with no rows."""
        self._grow(slots, self.n_features, None)

    def subset(self, slots: Integers) -> Self:
        """An independent one, whose slot i is this one's slots[i]. What is pooled comes whole."""
        self.reserve(int(slots.max(initial=-1)) + 1)
        twin = copy.copy(self)
        for name in ("totals", "statistics", "_layout", "_terms"):
            setattr(twin, name, getattr(self, name)[slots])
        twin.n_slots, twin.pooled = len(slots), self.pooled.copy()
        wide = np.flatnonzero(twin._layout[:, u.TERMS] == u.SKETCHED).tolist()
        twin.sketches = {place: self.sketches[int(slots[place])].copy() for place in wide}
        twin._repack(0)
        return twin

    def fields(self) -> dict[str, ArrayLike | None]:
        """Everything but the config, exactly. The triangles are in the order of their slots, without their padding.

        A statistic that is the same for all of a series' features, as its weight mostly is, is saved once.
        """
        live, sizes = slice(self.n_slots), self._sizes()
        statistics = self.statistics[live]
        varies = (statistics != statistics[:, :, :1]).any(axis=2)
        if (self._layout[live, u.START] != np.cumsum(sizes) - sizes)[sizes > 0].any():
            self._repack(len(self._arena) - self._used)
        return {
            "totals": self.totals[live],
            "varies": varies,
            "varying": statistics[varies],
            "even": statistics[:, :, :1][~varies].reshape(-1),
            "layout": self._layout[live, u.TERMS :],
            "terms": self._terms[live].astype("<i2").view(np.uint8),
            "arena": self._arena[: sizes.sum()][_unpadded(sizes)],
            "pooled": nested(self.pooled.to_bytes()),
            "openings": self.openings,
            **{f"sketch {slot}": nested(self.sketches[slot].to_bytes()) for slot in sorted(self.sketches)},
        }

    @classmethod
    def from_fields(cls, fields: Fields, config: SummaryConfig) -> Self:
        """The one that gave these fields."""
        moments = cls(config)
        moments.totals = fields.shaped("totals", None, 4)
        slots = moments.n_slots = len(moments.totals)
        varies = fields.shaped("varies", slots, moments.statistics.shape[1])
        varying = fields.shaped("varying", int(varies.sum()), None)
        moments.statistics = paged_zeros((*varies.shape, varying.shape[1]))
        moments.statistics[varies] = varying
        moments.statistics[~varies] = fields.shaped("even", int((~varies).sum()))[:, None]
        moments._terms = fields.shaped("terms", slots, 2, 2 * moments.n_features).view("<i2")
        moments._layout = np.insert(fields.shaped("layout", slots, 2), u.START, 0, axis=1)
        sizes = moments._sizes()
        moments._layout[:, u.START] = np.cumsum(sizes) - sizes
        moments._used, unpadded = int(sizes.sum()), _unpadded(sizes)
        moments._arena = paged_zeros((moments._used, WIDTH))
        moments._arena[unpadded] = fields.shaped("arena", int(unpadded.sum()))
        moments.pooled = Residuals.from_bytes(fields.nested("pooled"), config)
        moments.openings = float(fields.shaped("openings"))
        for slot in np.flatnonzero(moments._layout[:, u.TERMS] == u.SKETCHED).tolist():
            moments.sketches[slot] = Residuals.from_bytes(fields.nested(f"sketch {slot}"), moments._small, SKETCH_SIZE)
        return moments

    @property
    def _small(self) -> SummaryConfig:
        return replace(self.config, sketch_size=min(self.config.sketch_size or SKETCH_SIZE, SKETCH_SIZE))

    def _grow(self, slots: int, width: int, zeros: Flags | None) -> None:
        before = self.n_features
        self.totals, self._layout = grown(self.totals, slots, 0.0), grown(self._layout, slots, 0)
        self.statistics, self._terms = grown(self.statistics, slots, 0.0, width), grown(self._terms, slots, 0, width)
        if width > before:
            for each in (self.pooled, *self.sketches.values()):
                each.widen(width)
            zero = np.broadcast_to(self.config.absent_is_zero or (False if zeros is None else zeros), width)
            self.statistics[:, u.OBSERVED, before:] = self.totals[:, u.WEIGHT, None] * zero[before:]

    def _sizes(self) -> Integers:
        """(slots,) each triangle's lines."""
        sizes: Integers = u.lines.py_func(np.maximum(self._layout[: self.n_slots, u.TERMS], 0))  # type: ignore[attr-defined]
        return sizes

    def _repack(self, room: int) -> None:
        """Close the holes that moved triangles left in the arena, and leave so many lines free."""
        sizes = self._sizes()
        starts, self._used = np.cumsum(sizes) - sizes, int(sizes.sum())
        sources = np.repeat(self._layout[: self.n_slots, u.START] - starts, sizes) + np.arange(self._used)
        arena = paged_zeros((self._used + room, WIDTH))
        np.take(self._arena, sources, axis=0, out=arena[: self._used], mode="clip")
        self._arena, self._layout[: self.n_slots, u.START] = arena, starts

    def _start_sketch(self, slot: int) -> Residuals:
        """A sketch that holds what the series' triangle did, which it gives up."""
        sketch, own = Residuals(self._small, self.n_features, SKETCH_SIZE), self.statistics[slot]
        if len(columns := np.flatnonzero(own[u.M2])):
            spread = np.sqrt(own[u.M2, columns])
            scatter = self.scatter(slot, columns, (own[u.SHIFT] + own[u.MEAN])[columns])
            values, vectors = np.linalg.eigh(scatter / np.outer(spread, spread))
            rows = np.zeros((len(columns), self.n_features))
            rows[:, columns] = (vectors * np.sqrt(np.maximum(values, 0.0))).T * spread
            sketch.add(rows, None, np.full(len(rows), self.totals[slot, u.ORIGIN]))
        self._layout[slot, u.TERMS] = u.SKETCHED
        return sketch

    def _sketch(self, residuals: Floats, rows: SeriesBlock, widened: dict[int, tuple[int, Residuals]]) -> None:
        """Give each wide series its rows."""
        slots = rows.slots
        for slot in np.unique(slots[rows.first]).tolist():
            self.sketches.pop(slot, None)
        for slot in np.unique(slots[self._layout[slots, u.TERMS] == u.SKETCHED]).tolist():
            start, self.sketches[slot] = widened[slot] if slot in widened else (0, self.sketches[slot])
            own = start + np.flatnonzero(slots[start:] == slot)
            self.sketches[slot].add(residuals[own], rows.weights[own], rows.times[own])


def _unpadded(sizes: Integers) -> Mask:
    """(lines, WIDTH): which places of successive triangles of so many lines are not padding."""
    rows = np.arange(u.MOST_TERMS)
    lengths = rows // WIDTH + 1
    row = np.repeat(rows, lengths)[: sizes.max(initial=0)]
    first_column = WIDTH * (np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row])
    largest = first_column[:, None] + np.arange(WIDTH) <= row[:, None]
    places: Mask = largest[np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)]
    return places
