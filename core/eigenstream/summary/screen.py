"""Per-feature statistics of a stream, and the screens that decide which of its values count."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.arrays import Flags, Floats, Matrix, as_block, frozen, spread_columns
from eigenstream.encoding import Fields, decode, encode
from eigenstream.summary import columns as c
from eigenstream.summary import saved
from eigenstream.summary.block import Block
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.markers import History, Markers
from eigenstream.summary.sides import Joined, Side
from eigenstream.summary.sparse import is_sparse
from eigenstream.summary.spikes import set_spikes_aside
from eigenstream.summary.statistics import Statistics
from eigenstream.summary.times import BUSY, FAR_AHEAD, RECENT, plausible
from eigenstream.summary.weights import Totals, add_totals

_OUTGROWN_RANGES = 3  # A block that has not outgrown the earlier values spans at most so many of their ranges.


class Screen(Statistics):
    """Counts and per-feature statistics, with markers and spikes counted as missing. It is a `Summary` less the sketch.

    Values must be NaN or at most 1e150 in magnitude, weights finite and not negative, and times finite.
    That is the caller's to check. A call that raises leaves it as it was.
    """

    KIND: ClassVar[str] = "screen"
    """What its bytes call themselves."""

    def __init__(self, config: SummaryConfig, n_features: int = 0) -> None:
        super().__init__(config, Totals(), np.repeat(c.UNSEEN, n_features, axis=1), Markers())
        self._recent_times: Floats = np.zeros(0)

    def fold(self, rows: Any, weights: ArrayLike | None = None, times: ArrayLike | None = None) -> Matrix:
        """Take in one block.

        Args:
            rows: (n, m), with NaN for a missing value; or a sparse matrix.
            weights: (n,). A record of weight 0 is counted, and its values are not looked at.
            times: (n,). Needed with a half-life, and otherwise unused.

        Returns:
            The rows of positive weight, with NaN for each marker and spike. They may be the given array itself.
        """
        rows, weights, times = as_block(rows, weights, times)
        self._require_width(rows.shape[1])
        return self.fold_block(rows, weights, times).rows if rows.shape[0] else rows

    def fold_block(self, rows: Matrix, weights: Floats | None, times: Floats | None) -> Block:
        """As `fold`, for one or more rows from `as_block`. The block has the rows and weights that counted."""
        if not isinstance(rows, np.ndarray) and not (self._takes_sparse() and is_sparse(rows)):
            rows = rows.toarray()
        config, recent = self.config, self._recent_times
        if config.screens and config.half_life is not None and times is not None:
            recent = np.concatenate([recent, times[-RECENT:]])[-RECENT:]
            times = plausible(times, self._recent_times, self.newest, config.half_life)
        block = Block(rows, weights, times, config.half_life, self._table)
        markers, emptied = self._screen(block) if config.screens else (self._markers, None)
        totals, keep, gain = self._total_with(block.totals, block.table)
        deviations = block.finish(gain)
        earlier = Side.of(self._table, keep, self.total_weight, emptied)
        joined = Joined.of(totals, earlier, Side(block.table, 1.0, gain * block.totals.weight), deviations[-1])
        self._add_block(joined, block, deviations)
        self._totals, self._table, self._markers, self._recent_times = totals, joined.table, markers, recent
        return block

    def merge(self, other: Self) -> None:
        """Take in another of the same features. Both age to the newer one's time."""
        self._require_width(other.n_features)
        for name in ("scaling", "classic", "half_life"):
            if (mine := getattr(self.config, name)) != (theirs := getattr(other.config, name)):
                raise ValueError(f"cannot merge a summary with {name}={theirs!r} into one with {mine!r}")
        if not other.records:
            return
        if not self.records and self.config == other.config:
            vars(self).update(vars(other.copy()))
            return
        markers, emptied, other_emptied = self._markers.plus(other._markers.counts.items()), None, None
        if self.config.screens:
            markers, other_emptied = markers.after_constants(other._table, self._history(), self.config.spike_limit)
            markers, emptied = markers.after_constants(self._table, other._history(), self.config.spike_limit)
        largest = max(c.largest(frozen(self._table)), c.largest(frozen(other._table)))
        totals, keep, gain = add_totals(self._beside(other), other._beside(self), self.config.half_life, largest)
        between = np.empty(self.n_features)
        earlier = Side.of(self._table, keep, self.total_weight, emptied)
        joined = Joined.of(totals, earlier, Side.of(other._table, gain, other.total_weight, other_emptied), between)
        self._add_other(joined, other, between)
        self._totals, self._table, self._markers = totals, joined.table, markers

    def copy(self) -> Self:
        """An independent one. The two share their arrays until one changes, so this costs nothing."""
        return copy.copy(self)

    def reindexed(self, positions: ArrayLike, n_features: int, zeros: Flags | None = None) -> Self:
        """One whose column positions[j] is this one's column j. The others were absent throughout.

        Args:
            zeros: (n_features,), the features that are 0, not missing, where they are absent.
        """
        places = _places(positions, self.n_features, n_features)
        if n_features == self.n_features and (places[1:] > places[:-1]).all():
            return self.copy()
        if not self.records:
            return type(self)(self.config, n_features)
        zero = (self.config.absent_is_zero or (False if zeros is None else zeros)) & (self.weighted_records > 0)
        absent = np.where(zero, c.always_zero(self.total_weight, self.weighted_records), c.UNSEEN)
        moved = copy.copy(self)
        moved._table = spread_columns(self._table, places, n_features, absent)
        moved._markers = self._markers.reindexed(places, n_features)
        self._move_columns(moved, places)
        return moved

    def restricted(self, columns: NDArray[np.intp]) -> Self:
        """One of only these columns, which must be in rising order."""
        narrow = copy.copy(self)
        narrow._table, narrow._markers = self._table.take(columns, axis=1), self._markers.restricted(columns)
        return narrow

    def to_bytes(self) -> bytes:
        """Everything but the config, exactly. `eigenstream.summary.saved` has the layout."""
        return encode(self.KIND, self._fields(), saved.VERSION)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview, config: SummaryConfig) -> Self:
        """Restore one. Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
        restored = cls(config)
        restored._restore(decode(data, cls.KIND, saved.VERSION))
        return restored

    def _takes_sparse(self) -> bool:
        """Whether a sparse block is folded as it is, rather than written out."""
        return True

    def _add_block(self, joined: Joined, block: Block, deviations: Floats) -> None:
        """Where a subclass takes in the block. The last row of `deviations` is for the gap between the means."""

    def _add_other(self, joined: Joined, other: Self, between: Floats) -> None:
        """Where a subclass takes in its own part of `other`."""

    def _move_columns(self, moved: Self, places: NDArray[np.intp]) -> None:
        """Where a subclass reindexes its own part."""

    def _fields(self) -> dict[str, ArrayLike | None]:
        return saved.write(self._totals, self._table, self._markers, self._recent_times)

    def _restore(self, fields: Fields) -> None:
        self._totals, self._table, self._markers, self._recent_times = saved.read(fields)

    def _screen(self, block: Block) -> tuple[Markers, Flags | None]:
        earlier, limit = self._history(), self.config.spike_limit
        if limit >= _OUTGROWN_RANGES and not self._markers.counts and not earlier.outgrown_by(block.table).any():
            return self._markers, None
        markers = self._markers.after_block(block, earlier, limit)
        later = History(block.table, block.table[c.MINIMUM], block.table[c.MAXIMUM])
        markers, emptied = markers.after_constants(self._table, later, limit)
        set_spikes_aside(block, Side.of(self._table, 1.0, 0.0, emptied).table, earlier.high - earlier.low, limit)
        return markers, emptied

    def _beside(self, other: Self) -> Totals:
        """The totals to merge with `other`. A few records far ahead of a busy stream are taken to be of its time."""
        half_life, totals = self.config.half_life, self._totals
        if not self.config.screens or half_life is None or self.newest is None or other.newest is None:
            return totals
        doubtful = self.records <= BUSY <= other.effective_records and self.effective_records < 1.5
        ahead = self.newest - other.newest > FAR_AHEAD * half_life
        return totals._replace(newest=other.newest) if doubtful and ahead else totals

    def _require_width(self, width: int) -> None:
        if width != self.n_features:
            raise ValueError(f"got {width} features, but the summary has {self.n_features}")

    def _total_with(self, totals: Totals, table: Floats) -> tuple[Totals, float, float]:
        largest = max(c.largest(frozen(self._table)), c.largest(frozen(table)))
        return add_totals(self._totals, totals, self.config.half_life, largest)


def _places(positions: ArrayLike, count: int, n_features: int) -> NDArray[np.intp]:
    places = np.ascontiguousarray(positions, np.intp)
    ordered = np.sort(places)
    if places.shape != (count,) or (np.diff(ordered, prepend=-1, append=n_features) <= 0).any():
        raise ValueError(f"positions must be {count} different columns below {n_features}")
    return places
