"""Series that several partitions hold, as summaries: one for each series, and one of the variation within all."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.series import update as u
from eigenstream.series.accumulator import Finished
from eigenstream.series.moments import Moments
from eigenstream.series.residuals import ageing, scale
from eigenstream.series.slots import Integers, Mask
from eigenstream.sketch.gram import Gram
from eigenstream.sketch.sketch import NARROW, Sketch
from eigenstream.summary import columns as c
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from eigenstream.summary.weights import Totals

Columns = NDArray[np.intp]

# Under a half-life, a feature whose spread has fallen this far below its distance from its first value is constant:
# what is left of its cross-products is rounding.
_FADED = 1e-12
# Residuals add up to the scatter within series exactly only if nothing is missing. Up to this many series, there is
# time to add up their own exact scatters instead.
_FEW = 128
_CELLS_AT_ONCE = 16_384  # Series times features, so that their tables stay in the cache.

# The rows of the tables here, and the rows of a summary's table that they stand for.
_OBSERVED, _M2, _WITHIN, _STEPS, _NONZERO, _MEAN, _LOW, _HIGH = range(8)
_IN_SUMMARY = [c.OBSERVED, c.M2, c.WITHIN, c.STEPS, c.NONZERO, c.MEAN, c.MINIMUM, c.MAXIMUM]
_UNSEEN = np.array([0.0] * _LOW + [np.nan] * 2)[:, None, None]


class Holder(NamedTuple):
    """Some of one partition's series.

    Attributes:
        positions: (m,), each of its columns' place among the stream's features, or -1.
        slots: (series,), the slot of each series of the stream, or -1 if it is not here.
    """

    moments: Moments
    positions: Columns
    slots: Integers


def holders(finished: Finished, positions: Columns, slots: Integers) -> tuple[Holder, Holder]:
    """A partition's series in two parts. The second has what is pooled. The arguments are as in `Holder`."""
    earlier, recent, copied = finished
    earlier.reserve(int(slots.max(initial=-1)) + 1)
    places = np.full(len(earlier.totals) + 1, -1)
    places[copied] = np.arange(len(copied))
    return (
        Holder(earlier, positions[: earlier.n_features], np.where(places[slots] < 0, slots, -1)),
        Holder(recent, positions, places[slots]),
    )


class _Assembled(Summary):
    """A summary that is made of its sums, only to be read. They have been aged already."""

    def __init__(self, config: SummaryConfig, totals: Totals, table: Floats, sketch: Sketch) -> None:
        super().__init__(replace(config, half_life=None), table.shape[1])
        self._totals, self._sketch = totals, sketch
        self._table[_IN_SUMMARY], self._table[c.VALUES] = table, 1.0
        self._table[c.NONZERO] /= np.where(table[_OBSERVED] > 0, table[_OBSERVED], 1.0)


def own_summary(
    partitions: Sequence[tuple[Holder, Holder]], series: int, n_features: int, lossless: bool = False
) -> tuple[Columns, Summary]:
    """The features that one series has had, and its summary of them. `lossless` overrules the config's size."""
    held = [(holder, slot) for pair in partitions for holder in pair if (slot := int(holder.slots[series])) >= 0]
    config = held[0][0].moments.config
    now = max(holder.moments.totals[slot, u.ORIGIN] for holder, slot in held)
    gains = [float(ageing(now - holder.moments.totals[slot, u.ORIGIN], config.half_life)) for holder, slot in held]
    totals = sum(
        holder.moments.totals[slot, : u.ORIGIN] * (gain, gain * gain, 1.0)
        for (holder, slot), gain in zip(held, gains, strict=True)
    )
    weight, squares, count = np.asarray(totals).tolist()
    usual = squares / (weight or 1.0)
    tables = [
        _table(holder, np.array([slot]), np.array([gain]), usual, n_features)[:, 0]
        for (holder, slot), gain in zip(held, gains, strict=True)
    ]
    table = tables[0]
    for other in tables[1:]:
        table, _ = _combined(table, other)
    (features,) = np.nonzero(table[_OBSERVED])
    places = np.full(n_features + 1, -1)
    places[features] = np.arange(len(features))
    table = table[:, features]

    scatter, wide = np.zeros((0, 0)), None
    for (holder, slot), gain, own in zip(held, gains, tables, strict=True):
        positions = places[holder.positions]
        if residuals := holder.moments.sketches.get(slot):
            sketch = residuals.sketch(positions, len(features))
            gain = float(ageing(now - residuals.now, config.half_life)) if config.half_life else 1.0
            # The scatter about the common mean is that about its own, and the gap between the two.
            gap = np.sqrt(own[_OBSERVED, features]) * (own[_MEAN, features] - table[_MEAN])
            wide = wide or Sketch.empty(len(features), sketch.size)
            wide.merge(sketch, 1.0, gain, gap, scale(table[_M2], config))
        elif len(columns := np.flatnonzero(positions >= 0)) and holder.moments.totals[slot, u.COUNT]:
            scatter = scatter if len(scatter) else np.zeros((len(features), len(features)))
            where = positions[columns]
            scatter[np.ix_(where, where)] += gain * holder.moments.scatter(slot, columns, table[_MEAN, where])
    sketch = wide or Sketch.empty(0, None)
    if len(scatter):
        scatter *= np.outer(varying := table[_M2] > 0, varying)
        np.fill_diagonal(scatter, np.minimum(scatter.diagonal(), table[_M2]) if wide else table[_M2])
        exact = Sketch(Gram(np.tril(scatter)), None if lossless or wide else config.shrunk_size(len(features)))
        if wide:
            exact.merge(wide)
        sketch = exact
    return features, _Assembled(config, Totals(int(count), int(count), weight, squares, newest=now), table, sketch)


def within_summary(whole: Summary, keep: Mask, partitions: Sequence[tuple[Holder, Holder]]) -> Summary:
    """The summary of the kept columns of `whole`, with each row's own series' mean in place of the common one."""
    config, m = partitions[0][0].moments.config, int(keep.sum())
    usual = whole.total_weight / (whole.effective_records or 1.0)

    def gain(time: Floats | float) -> Floats:
        """What brings weights of that time to the time and unit of `whole`."""
        elapsed = 0.0 if whole.newest is None else np.maximum(whole.newest - time, 0.0)
        return whole.total_weight / (whole.absolute_weight or 1.0) * ageing(elapsed, config.half_life)

    sketch, squares, means = Sketch.empty(m, config.shrunk_size(m)), np.zeros(m), 0.0
    for _, (moments, positions, _) in partitions:
        factor = float(gain(moments.pooled.now))
        squares[positions[positions >= 0]] += factor * moments.pooled.squares[positions >= 0]
        sketch.merge(moments.pooled.sketch(positions, m), 1.0, factor, None, scale(squares, config))
        means += factor * moments.openings / (usual or 1.0)

    live, most = np.zeros((len(_UNSEEN), m)), max(1, _CELLS_AT_ONCE // m)
    for start in range(0, len(partitions[0][0].slots), most):
        series = np.tile(_UNSEEN, (len(partitions[0][0].slots[start : start + most]), m))
        for holder in chain.from_iterable(partitions):
            if not len(here := np.flatnonzero(holder.slots[start : start + most] >= 0)):
                continue
            slots = holder.slots[start + here]
            own = _table(holder, slots, gain(holder.moments.totals[slots, u.ORIGIN]) * np.ones(len(here)), usual, m)
            # A series that an earlier partition holds too has one mean, not two.
            if len(shared := np.flatnonzero(series[_OBSERVED, here].any(axis=1))):
                own[:, shared], gaps = _combined(series[:, here[shared]], own[:, shared])
                squares, means = squares + np.einsum("ij,ij->j", gaps, gaps), means - len(shared)
                sketch.add(gaps, 1.0, scale(squares, config))
            series[:, here] = own
        live[:_MEAN] += series[:_MEAN].sum(axis=1)
        live[_LOW:] = np.fmax(live[_LOW:], np.fmax.reduce(np.abs(series[_LOW:] - series[_MEAN]), axis=1))
    observed, count = whole.observed[keep], len(partitions[0][0].slots)
    all_live = np.allclose(live[_OBSERVED], observed, rtol=1e-9, atol=0.0)
    narrow = m <= NARROW and not any(holder.moments.sketches for holder in chain.from_iterable(partitions))
    if count <= _FEW and all_live and narrow and (whole.values[keep] < whole.weighted_records).any():
        scatter = np.zeros((m, m))
        for features, summary in (own_summary(partitions, series, m, lossless=True) for series in range(count)):
            scatter[np.ix_(features, features)] += gain(summary.newest or 0.0) * summary.gram
        sketch = Sketch(Gram(np.tril(scatter)), sketch.size)
    return _Assembled(config, _less_means(whole, means), _pooled_table(whole, keep, live, squares), sketch)


def _less_means(whole: Summary, means: float) -> Totals:
    """Each mean but one, which a single series would have too, uses up a record."""
    effective = max(whole.effective_records - max(means - 1, 0.0), 1.0)
    return Totals(whole.records, whole.weighted_records, whole.total_weight, whole.total_weight**2 / effective)


def _pooled_table(whole: Summary, keep: Mask, live: Floats, squares: Floats) -> Floats:
    """(8, m). `live` has the live series' sums, and how far their extremes lie from their means.

    Series that have ended are taken to have been as slow as the live ones.
    """
    table, mean = np.empty(live.shape), whole.mean[keep]
    table[_OBSERVED], table[_MEAN], table[_M2] = whole.observed[keep], mean, squares * ~whole.constant[keep]
    table[_NONZERO] = (whole.nonzero_share * whole.observed)[keep]
    for row, default in ((_STEPS, 2.0), (_WITHIN, 1.0)):
        table[row] = squares * np.divide(live[row], live[_M2], out=np.full_like(mean, default), where=live[_M2] > 0)
    table[_LOW], table[_HIGH] = np.maximum(mean - live[_LOW], whole.minimum[keep]), mean + live[_HIGH]
    return table


def _table(holder: Holder, slots: Integers, gains: Floats, usual: float, n_features: int) -> Floats:
    """(8, slots, n_features), with each series' weights multiplied by its gain. `usual` is a record's weight."""
    (columns,) = np.nonzero(holder.positions >= 0)
    own = holder.moments.statistics[slots].transpose(1, 0, 2)
    part = np.empty((len(_UNSEEN), *own.shape[1:]))
    np.multiply(own[: u.NONZERO + 1], gains[:, None], out=part[:_MEAN])
    part[_MEAN], part[_LOW:] = own[u.MEAN], own[u.LOW : u.HIGH + 1]
    if holder.moments.config.half_life is not None:
        # An extreme record of less than the usual weight adds as much to M2 as a nearer one of that weight would.
        nearer = np.sqrt(np.minimum(own[u.LOW_WEIGHT :] * gains[:, None] / (usual or 1.0), 1.0))
        part[_LOW:] = part[_MEAN] + (part[_LOW:] - part[_MEAN]) * nearer
        part[_M2] *= own[u.M2] > _FADED * own[u.OBSERVED] * own[u.MEAN] ** 2
    part[_MEAN:] += own[u.SHIFT]
    part[_LOW:, part[_OBSERVED] == 0] = np.nan
    if len(holder.positions) == n_features and (holder.positions == np.arange(n_features)).all():
        return part
    table = np.tile(_UNSEEN, (len(slots), n_features))
    table[:, :, holder.positions[columns]] = part[:, :, columns]
    return table


def _combined(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The table of two sets of records together, and the row whose square the gap between their means adds to M2."""
    table, gap = a + b, b[_MEAN] - a[_MEAN]
    share = b[_OBSERVED] / np.where(table[_OBSERVED] > 0, table[_OBSERVED], 1.0)
    between = gap * np.sqrt(a[_OBSERVED] * share)
    table[_M2] += between**2
    table[_MEAN] = np.where(a[_OBSERVED] > 0, a[_MEAN] + gap * share, b[_MEAN])
    table[_LOW], table[_HIGH] = np.fmin(a[_LOW], b[_LOW]), np.fmax(a[_HIGH], b[_HIGH])
    return table, between
