"""What keeps a lossless scatter exact when values are missing.

A missing value stands at its feature's mean, and that mean moves with every block and merge. To move the scatter
with it takes, for each feature k that has gaps and each feature j, two sums over the records in which k is present:
j's deviations, and the weight in which j is present too. Features without gaps need neither.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import kernel
from eigenstream._compiled.lanes import WIDTH, full, item, load, store, where
from eigenstream.arrays import Flags, Floats, Rows, frozen, spread_columns
from eigenstream.summary import columns as c
from eigenstream.summary.sides import Side

Indices = NDArray[np.intp]


def gappy(table: Floats, records: int) -> Indices:
    """The features that had a value in some of these records of positive weight, but not in all."""
    values = table[c.VALUES]
    columns: Indices = ((values < records) & (values > 0)).nonzero()[0]
    return columns


@dataclass(frozen=True)
class Gaps:
    """The pairwise sums of some records. It never changes.

    Attributes:
        columns: (g,), the features with gaps. Each of the others was always present or always missing.
        deviations, weights: (g, m), the two sums.
    """

    columns: Indices
    deviations: Floats
    weights: Floats

    @classmethod
    def none(cls, n_features: int) -> Self:
        """The sums of records without gaps."""
        return cls(np.zeros(0, np.intp), np.zeros((0, n_features)), np.zeros((0, n_features)))

    @classmethod
    def of_block(cls, rows: Rows, weights: Floats, table: Floats) -> Self:
        """The sums of (n, m) rows with (n,) weights, which `table` describes."""
        columns = gappy(table, len(rows))
        sums = np.empty((2, len(columns), rows.shape[1]))
        if columns.size:
            missing = np.ascontiguousarray(np.isnan(rows).T[columns])
            _sum_pairs(frozen(rows), weights.reshape(-1, 1), frozen(table), columns, missing, *sums)
        return cls(columns, *sums)

    @classmethod
    def assumed(cls, table: Floats, records: int, weight: float) -> Self:
        """A stand-in where the sums were not kept: those of gaps that fall independently of everything else."""
        columns, observed = gappy(table, records), table[c.OBSERVED]
        weights = np.outer(observed[columns] / (weight or 1.0), observed)
        weights[np.arange(len(columns)), columns] = observed[columns]
        return cls(columns, np.zeros_like(weights), weights)

    def without(self, emptied: Flags) -> Self:
        """The sums once every value of some constant features, (m,), counts as missing."""
        kept = ~emptied[self.columns]
        return type(self)(self.columns[kept], self.deviations[kept], self.weights[kept] * ~emptied)

    def restricted(self, columns: Indices) -> Self:
        """The sums of only these features, which are in rising order."""
        kept = np.isin(self.columns, columns)
        sums = (each[kept].take(columns, axis=1) for each in (self.deviations, self.weights))
        return type(self)(np.searchsorted(columns, self.columns[kept]), *sums)

    def reindexed(self, positions: Indices, observed: Floats) -> Self:
        """The sums with feature j moved to positions[j]. `observed` is that row of the wider table."""
        columns, m = positions[self.columns], len(observed)
        always = np.outer(observed[columns], observed > 0)
        return type(self)(
            columns,
            spread_columns(self.deviations, positions, m, 0.0),
            spread_columns(self.weights, positions, m, always),
        )


def combine_gaps(a: Side, of_a: Gaps, b: Side, of_b: Gaps, columns: Indices) -> tuple[Gaps, Floats]:
    """The sums of both sides about their common means, and what moving to those means adds to the scatter.

    Args:
        columns: (g,), the features that have gaps in the two together.

    Returns:
        The sums, and (g, m) rows for `Gram.add_symmetric`. They cover every pair that has one of `columns`.
    """
    m = a.table.shape[1]
    deviations, weights, added = np.zeros((3, len(columns), m))
    # A pair of features that both have gaps comes up twice.
    share = np.ones(m)
    share[columns] = 0.5
    for side, own, other in ((a, of_a, b), (b, of_b, a)):
        gaps = own if side.emptied is None else own.without(side.emptied)
        slots = np.full(m, -1)
        slots[gaps.columns] = np.arange(len(gaps.columns))
        old = frozen(gaps.deviations), frozen(gaps.weights), side.keep, slots, side.keep * side.table[c.OBSERVED]
        _move_means(*old, side.mean_shift(other), share, columns, deviations, weights, added)
    return Gaps(columns, deviations, weights), added


@kernel()
def _sum_pairs(
    rows: Rows, weights: Floats, table: Floats, columns: Indices, missing: Flags, deviations: Floats, present: Floats
) -> None:
    n, m = rows.shape
    # For each feature k, sum over whichever is lighter: the rows that lack k, or those that have it.
    lacking = 2 * table[c.OBSERVED][columns] > weights.sum()
    chosen, counts = np.empty(missing.shape, np.uint32), np.zeros(len(columns), np.intp)
    for r in range(len(columns)):
        count = 0
        for i in range(n):
            chosen[r, count] = i
            count += missing[r, i] == lacking[r]
        counts[r] = count
    # Eight features at a time, side by side, so that the rows are read from the cache in any order.
    terms = np.empty((n, 2 * WIDTH))
    for j in range(0, m, WIDTH):
        mean, observed = load(table, c.MEAN, j), load(table, c.OBSERVED, j)
        for i in range(n):
            x, w = load(rows, i, j), item(weights, i, 0)
            store(terms, i, 0, where(x == x, x - mean, 0.0) * w)
            store(terms, i, WIDTH, where(x == x, w, 0.0))
        for r in range(len(columns)):
            deviation = weight = full(0.0)
            for at in range(counts[r]):
                deviation += load(terms, chosen[r, at], 0)
                weight += load(terms, chosen[r, at], WIDTH)
            # Over all rows, the deviations add up to 0.
            store(deviations, r, j, 0.0 - deviation if lacking[r] else deviation)
            store(present, r, j, observed - weight if lacking[r] else weight)


@kernel()
def _move_means(
    old_deviations: Floats,
    old_weights: Floats,
    keep: float,
    slots: Indices,
    observed: Floats,
    shift: Floats,
    share: Floats,
    columns: Indices,
    deviations: Floats,
    weights: Floats,
    added: Floats,
) -> None:
    """Add one side's sums to the last three arrays, with `shift`, (m,), added to each of its deviations."""
    for r, k in enumerate(columns):
        slot, own = slots[k], shift[k]
        if not observed[k] > 0:
            continue
        for j in range(len(shift)):
            deviation = keep * old_deviations[slot, j] if slot >= 0 else 0.0
            weight = keep * old_weights[slot, j] if slot >= 0 else observed[j]
            deviations[r, j] += deviation + shift[j] * weight
            weights[r, j] += weight
            added[r, j] += own * (deviation + share[j] * shift[j] * weight)
