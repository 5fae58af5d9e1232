"""Markers: values that stand for "no reading", such as -999. They are found block by block, and count as missing."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import kernel
from eigenstream.arrays import Flags, Floats, frozen, spread_columns
from eigenstream.summary import columns as c
from eigenstream.summary.block import Block
from eigenstream.summary.marker_rule import JUST_OUTSIDE, Others, find_markers

MOST_MARKERS = 32
"""How many different markers a stream can have. Further ones are not recognised, except as spikes."""

_LEAST_SIZE = 9.0  # A smaller positive value is never taken for a new marker, which spares flags and small counts.
_WIDE_GAP = 0.25  # With a marker on each side, a range away, the widest gap is still a third of the extent.
_VARIED_MOVES = 8


class Marker(NamedTuple):
    """A value that was taken to mean "no reading", and how often."""

    value: float
    count: int  # type: ignore[assignment]  # It hides the method of tuples.


class History(NamedTuple):
    """Accepted values to compare new ones with: their table, and each feature's least and greatest value, (m,)."""

    table: Floats
    low: Floats
    high: Floats

    def outgrown_by(self, table: Floats) -> Flags:
        """(m,): the features that `table` takes a whole range beyond these values, or below 0 for the first time.

        No other feature can hold a new marker.
        """
        return _outgrown(frozen(table), frozen(self.low), frozen(self.high))

    def others(self, column: int) -> Others | None:
        own, low, high = self.table[:, column].tolist(), float(self.low[column]), float(self.high[column])
        if not own[c.OBSERVED] > 0:
            return None
        varied = own[c.MOVES] >= _VARIED_MOVES and high > low and (own[c.FRACTIONS] > 0 or high - low >= _VARIED_MOVES)
        noisy = varied and 4 * own[c.MOVES] >= own[c.VALUES] and 2 * own[c.LIVE] >= own[c.OBSERVED]
        # A block's M2 is not there until the block is finished.
        variance = max(own[c.M2], own[c.WITHIN]) / own[c.OBSERVED]
        return Others(own[c.VALUES], low, high, own[c.MEAN], variance, varied, noisy)


@dataclass(frozen=True)
class Markers:
    """The markers found so far. It never changes.

    Attributes:
        counts: For each marker, (m,): how often each feature had it.
    """

    counts: Mapping[float, Floats] = field(default_factory=dict)

    def commonest(self) -> dict[int, Marker]:
        """For each feature that had any, its commonest marker."""
        if not self.counts:
            return {}
        values = sorted(self.counts)
        counts = np.array([self.counts[value] for value in values])
        best = counts.argmax(axis=0)
        return {int(j): Marker(values[best[j]], int(counts[best[j], j])) for j in np.flatnonzero(counts.any(axis=0))}

    def plus(self, more: Iterable[tuple[float, Floats]]) -> Self:
        """These and further counts. Markers past `MOST_MARKERS` are dropped."""
        counts = dict(self.counts)
        for value, each in more:
            if value in counts or len(counts) < MOST_MARKERS:
                counts[value] = counts.get(value, 0.0) + each
        return type(self)(counts)

    def reindexed(self, positions: NDArray[np.intp], n_features: int) -> Self:
        return type(self)(
            {value: spread_columns(each, positions, n_features, 0) for value, each in self.counts.items()}
        )

    def restricted(self, columns: NDArray[np.intp]) -> Self:
        return type(self)({value: each[columns] for value, each in self.counts.items()})

    def after_block(self, block: Block, earlier: History, spike_limit: float) -> Self:
        """Set aside the markers in a block, and count them."""
        markers = self._taken(block, self._usual(block.table, earlier))
        low, high = block.table[c.MINIMUM], block.table[c.MAXIMUM]
        sized = (low < 0) | (high >= _LEAST_SIZE)
        columns = np.flatnonzero(earlier.outgrown_by(block.table) & sized)
        if columns.size:
            least, most = block.ordinary_range(columns)
            ordinary = History(
                earlier.table, np.fmin(earlier.low[columns], least), np.fmax(earlier.high[columns], most)
            )
            # An earlier constant may be the marker itself.
            unsure = earlier.low[columns] == earlier.high[columns]
            columns = columns[ordinary.outgrown_by(block.table.take(columns, axis=1)) | unsure]
            columns = columns[_has_gap(np.sort(block.values(columns)))]

        def judge(column: int, known: set[float]) -> list[float]:
            values = block.values(np.array([column]))
            different, counts = np.unique(values[values == values], return_counts=True)
            return find_markers(different, counts, earlier.others(column), known, spike_limit)

        return markers._taken(block, markers._search(columns, low, high, judge))

    def after_constants(self, table: Floats, other: History, spike_limit: float) -> tuple[Self, Flags | None]:
        """Find the features whose only value in `table` turns out to be a marker, beside the values of `other`.

        Returns:
            The markers with those values counted, and (m,) the features, or None if there is none.
        """
        only = np.where(table[c.MINIMUM] == table[c.MAXIMUM], table[c.MINIMUM], 0.0)
        if not only.any():
            return self, None
        suspect = ((only < 0) | (only >= _LEAST_SIZE)) & ((only < other.low) | (only > other.high))

        def judge(column: int, known: set[float]) -> list[float]:
            others, at = other.others(column), slice(column, column + 1)
            if others and others.low == others.high == only[column]:
                others = None
            return find_markers(only[at], table[c.VALUES, at].astype(np.intp), others, known, spike_limit)

        found = self._search(np.flatnonzero(suspect), only, only, judge)
        if not found:
            return self, None
        emptied = np.isin(np.arange(len(only)), np.concatenate(list(found.values())))
        return self.plus((value, table[c.VALUES] * (emptied & (only == value))) for value in found), emptied

    def _usual(self, table: Floats, earlier: History) -> dict[float, list[int]]:
        """The features in which a block's extreme value is a marker that they have had before."""
        if not self.counts:
            return {}
        margin = JUST_OUTSIDE * (earlier.high - earlier.low)
        low = np.where(table[c.MINIMUM] >= earlier.low - margin, np.nan, table[c.MINIMUM])
        high = np.where(table[c.MAXIMUM] <= earlier.high + margin, np.nan, table[c.MAXIMUM])
        found = {value: ((low == value) | (high == value)) & (each > 0) for value, each in self.counts.items()}
        return {value: np.flatnonzero(which).tolist() for value, which in found.items() if which.any()}

    def _search(
        self, suspects: NDArray[np.intp], low: Floats, high: Floats, judge: Callable[[int, set[float]], list[float]]
    ) -> dict[float, list[int]]:
        """Each marker's features. Once one feature shows a marker, all whose extreme it is are judged with it."""

        def having(values: set[float]) -> list[int]:
            return sorted({j for value in values for j in np.flatnonzero((low == value) | (high == value)).tolist()})

        known = set(self.counts)
        waiting = sorted({*suspects.tolist(), *having(known)})
        verdicts: dict[int, list[float]] = {}
        while waiting:
            verdicts |= {column: judge(column, known) for column in waiting}
            new = sorted({value for each in verdicts.values() for value in each} - known)[: MOST_MARKERS - len(known)]
            known.update(new)
            waiting = having(set(new))
        found: dict[float, list[int]] = {}
        for column, values in verdicts.items():
            for value in known.intersection(values):
                found.setdefault(value, []).append(column)
        return dict(sorted(found.items()))

    def _taken(self, block: Block, found: dict[float, list[int]]) -> Self:
        """Set aside each marker in its features. One pass takes one marker from each feature."""
        m, markers = block.table.shape[1], self
        waiting = [(value, column) for value, columns in found.items() for column in columns]
        while waiting:
            turn = {column: value for value, column in waiting}
            values = spread_columns(np.array(list(turn.values())), np.array(list(turn)), m, np.nan)
            counts = block.set_values_aside(values)
            markers = markers.plus((value, counts * (values == value)) for value in sorted(set(turn.values())))
            waiting = [(value, column) for value, column in waiting if turn[column] != value]
        return markers


@kernel()
def _outgrown(table: Floats, low: Floats, high: Floats) -> Flags:
    found = np.empty(len(low), np.bool_)
    for j in range(len(low)):
        least, most, span = table[c.MINIMUM, j], table[c.MAXIMUM, j], high[j] - low[j]
        inside = least >= low[j] - span and most <= high[j] + span and not least < 0 <= low[j]
        found[j] = least == least and not inside
    return found


def _has_gap(ordered: Floats) -> Flags:
    """(k,): whether each feature's sorted values, (k, n), leave room for a new marker among them."""
    if not ordered.size:
        return np.zeros(len(ordered), np.bool_)
    widest = np.fmax.reduce(np.diff(ordered), axis=1, initial=0.0)
    least, most = ordered[:, 0], np.fmax.reduce(ordered, axis=1)
    negatives = (ordered < 0).sum(axis=1)
    one_negative = (least < 0) & (ordered[np.arange(len(ordered)), negatives - 1] == least)
    room: Flags = (widest >= _WIDE_GAP * (most - least)) | one_negative
    return room
