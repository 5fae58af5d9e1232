"""The one mergeable summary of a stream, from which every result is computed."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.arrays import Floats, as_block, frozen, spread_columns
from eigenstream.sketch.gram import Gram, empty_sketch
from eigenstream.sketch.shrinking import Factor
from eigenstream.summary import columns as c
from eigenstream.summary import saved
from eigenstream.summary.block import Block
from eigenstream.summary.config import CHUNK_ROWS, NARROW, SummaryConfig
from eigenstream.summary.scan import LAG
from eigenstream.summary.statistics import Statistics, spreads
from eigenstream.summary.weights import Totals, add_totals


class Summary(Statistics):
    """Counts, per-feature statistics and a sketch of the scatter sum(w * (x - mean)(x - mean)').

    The scatter is centred and in the features' own units whatever the scaling, which only decides what a
    shrinking sketch gives up. For scaling "none", add total_weight * outer(mean, mean) to it; the error
    is the same. A missing value adds no deviation.

    Values must be NaN or at most 1e150 in magnitude, weights finite and not negative, and times finite.
    That is the caller's to check. A call that raises leaves the summary as it was.
    """

    def __init__(self, config: SummaryConfig, n_features: int = 0) -> None:
        super().__init__(config, Totals(), np.repeat(c.UNSEEN, n_features, axis=1))
        self._recent = np.full((LAG, n_features), np.nan)
        self._sketch = empty_sketch(n_features, config.shrunk_size(n_features))
        self._reading: Factor | None = None
        self._classic = Factor.empty(config.classic_size(n_features), n_features, classic=True)

    @property
    def lossless(self) -> bool:
        """Whether the scatter is held exactly, as `gram`, rather than as `factor`."""
        return self._sketch.size is None

    @property
    def sketch_size(self) -> int:
        """The number of directions kept."""
        return self._sketch.size or self.n_features

    @property
    def gram(self) -> Floats:
        """(m, m): a lossless summary's scatter, in a new array each time."""
        if isinstance(self._sketch, Factor) or not self.lossless:
            raise AttributeError("a shrinking summary has a factor, not a Gram matrix")
        return self._sketch.full()

    @property
    def factor(self) -> Floats:
        """(l, m): a shrinking summary's sketch, with 0 <= scatter - factor' factor <= diag(error)."""
        if self.lossless:
            raise AttributeError("a lossless summary has a Gram matrix, not a factor")
        return frozen(self._read().padded())

    @property
    def error(self) -> Floats:
        """(m,): the bound on what the sketch has lost; zeros if it is lossless."""
        return np.zeros(self.n_features) if self.lossless else frozen(self._read().error)

    @property
    def classic_factor(self) -> Floats:
        """(l, m): the classic sketch of the uncentred rows; zeros unless the config is classic."""
        return frozen(self._classic.padded())

    @property
    def classic_error(self) -> float:
        """The bound on the spectral norm of what the classic sketch has lost."""
        return float(self._classic.error.max(initial=0.0))

    def fold(self, rows: ArrayLike, weights: ArrayLike | None = None, times: ArrayLike | None = None) -> None:
        """Take in one block.

        Args:
            rows: (n, m), with NaN for a missing value.
            weights: (n,). A record of weight 0 is counted, and its values are not looked at.
            times: (n,). Needed with a half-life, and otherwise unused.
        """
        rows, weights, times = as_block(rows, weights, times)
        self._require_width(rows.shape[1])
        if not len(rows):
            return
        block = Block(rows, weights, times, self.config, self._table, self._recent)
        totals, keep, gain = self._total_with(block.totals, block.table)
        deviations = block.deviations(gain)
        table = np.empty(self._table.shape)
        c.combine(frozen(self._table), keep, frozen(block.table), 1.0, table, deviations[-1])
        classic, sketch = self._classic, self._sketch
        if self.config.classic:
            classic = classic.aged(keep).added(block.uncentred(table[c.MEAN]))
        if isinstance(sketch, Gram):
            sketch.add(deviations, keep)
        else:
            sketch = sketch.aged(keep).added(deviations, self._shrink_scale(table, totals))
        self._totals, self._table, self._recent = totals, table, block.recent
        self._sketch, self._classic, self._reading = sketch, classic, None

    def merge(self, other: "Summary") -> None:
        """Take in another summary of the same features. Both age to the newer one's time."""
        self._require_width(other.n_features)
        for name in ("scaling", "classic", "half_life"):
            if (mine := getattr(self.config, name)) != (theirs := getattr(other.config, name)):
                raise ValueError(f"cannot merge a summary with {name}={theirs!r} into one with {mine!r}")
        if not other.records:
            return
        if not self.records and self.config == other.config:
            vars(self).update(vars(other.copy()))
            return
        totals, keep, gain = self._total_with(other._totals, other._table)
        table, between = np.empty(self._table.shape), np.empty((1, self.n_features))
        c.combine(frozen(self._table), keep, frozen(other._table), gain, table, between[0])
        classic, sketch = self._classic, self._sketch
        if self.config.classic:
            classic = classic.aged(keep).merged(other._classic.aged(gain))
        if isinstance(sketch, Gram) and isinstance(other._sketch, Gram):
            sketch.merge(keep, other._sketch, gain, between[0])
        else:
            size = max(side.sketch_size for side in (self, other) if not side.lossless)
            scale = self._shrink_scale(table, totals)
            sketch = self._shrunk(size).aged(keep).merged(other._shrunk(size).aged(gain), between, scale)
        self._totals, self._table, self._recent = totals, table, other._recent
        self._sketch, self._classic, self._reading = sketch, classic, None

    def copy(self) -> Self:
        """An independent summary. The two share their arrays until one changes, so this costs nothing."""
        twin = copy.copy(self)
        if isinstance(self._sketch, Gram):
            twin._sketch = self._sketch.copy()
        return twin

    def reindexed(self, positions: ArrayLike, n_features: int) -> Self:
        """A summary whose column positions[j] is this one's column j. The others were absent throughout.

        A lossless summary that becomes too wide for its config starts shrinking.
        """
        places = _places(positions, self.n_features, n_features)
        if n_features == self.n_features and (places[1:] > places[:-1]).all():
            return self.copy()
        if not self.records:
            return type(self)(self.config, n_features)
        moved = copy.copy(self)
        absent = c.UNSEEN
        if self.config.absent_is_zero and self.weighted_records:
            absent = c.always_zero(self.total_weight, self.weighted_records // CHUNK_ROWS)
        moved._table = spread_columns(self._table, places, n_features, absent)
        moved._recent = spread_columns(self._recent, places, n_features, absent[c.LAST])
        size = self._sketch.size or self.config.shrunk_size(n_features)
        sketch = self._sketch if size is None or n_features <= NARROW else self._shrunk(size)
        moved._sketch, moved._reading = sketch.reindexed(places, n_features), None
        if isinstance(moved._sketch, Gram):
            moved._sketch.size = size
        moved._classic = self._classic.reindexed(places, n_features)
        return moved

    def to_bytes(self) -> bytes:
        """Everything but the config, exactly. `saved` has the layout."""
        classic = self._classic if self.config.classic else None
        return saved.write(self._totals, self._table, self._recent, self._sketch, classic)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview, config: SummaryConfig) -> Self:
        """Restore a summary. Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
        summary = cls(config)
        parts = saved.read(data, config)
        summary._totals, summary._table, summary._recent, summary._sketch, summary._classic = parts
        return summary

    def _require_width(self, width: int) -> None:
        if width != self.n_features:
            raise ValueError(f"got {width} features, but the summary has {self.n_features}")

    def _total_with(self, totals: Totals, table: Floats) -> tuple[Totals, float, float]:
        largest = max(c.largest(self._table), c.largest(table))
        return add_totals(self._totals, totals, self.config.half_life, largest)

    def _shrink_scale(self, table: Floats, totals: Totals) -> Floats:
        spread = spreads(table, totals)
        return spread if self.config.standardises else np.sign(spread)

    def _read(self) -> Factor:
        if self._reading is None:
            self._reading = self._shrunk(self.sketch_size)
        return self._reading

    def _shrunk(self, size: int) -> Factor:
        """The sketch as a factor. One that is shrinking already keeps its own size."""
        if isinstance(self._sketch, Factor):
            return self._sketch
        return Factor.of_scatter(self._sketch.lower, size, self._shrink_scale(self._table, self._totals))


def _places(positions: ArrayLike, count: int, n_features: int) -> NDArray[np.intp]:
    places = np.ascontiguousarray(positions, np.intp)
    ordered = np.sort(places)
    if places.shape != (count,) or (np.diff(ordered, prepend=-1, append=n_features) <= 0).any():
        raise ValueError(f"positions must be {count} different columns below {n_features}")
    return places
