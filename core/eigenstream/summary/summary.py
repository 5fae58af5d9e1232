"""The one mergeable summary of a stream, from which every result is computed."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.arrays import Floats, dense, frozen
from eigenstream.encoding import Fields
from eigenstream.sketch.gram import Gram
from eigenstream.sketch.shrinking import Factor
from eigenstream.sketch.sketch import Sketch
from eigenstream.summary import columns as c
from eigenstream.summary import saved
from eigenstream.summary.block import Block
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.gaps import Gaps, Weighed, combine_gaps, gappy
from eigenstream.summary.scaling import shrink_scale
from eigenstream.summary.screen import Joined, Screen, Side
from eigenstream.summary.sparse import centre_sparse


class Summary(Screen):
    """Counts, per-feature statistics and a sketch of the scatter sum(w * (x - mean)(x - mean)').

    The scatter is centred and in the features' own units whatever the scaling, which only decides what a
    shrinking sketch gives up. For scaling "none", add total_weight * outer(mean, mean) to it; the error
    is the same. A missing value stands at its feature's mean. In a sketch that is held as a few rows, that is
    the mean of its block.
    """

    KIND = "summary"

    def __init__(self, config: SummaryConfig, n_features: int = 0) -> None:
        super().__init__(config, n_features)
        self._sketch = Sketch.empty(n_features, config.shrunk_size(n_features))
        self._gaps = Gaps.none(n_features)
        self._classic = Sketch.classic(n_features, config.classic_size(n_features)) if config.classic else None
        self._cached: Factor | None = None

    @property
    def lossless(self) -> bool:
        """Whether the scatter is held whole, as `gram`, rather than as `factor`."""
        return self._sketch.size is None

    @property
    def sketch_size(self) -> int:
        """The number of directions kept."""
        return self._sketch.size or self.n_features

    @property
    def gram(self) -> Floats:
        """(m, m): a lossless summary's scatter, in a new array each time."""
        if isinstance(self._sketch.held, Factor) or not self.lossless:
            raise AttributeError("a shrinking summary has a factor, not a Gram matrix")
        return self._sketch.held.full()

    @property
    def factor(self) -> Floats:
        """(l, m): a shrinking summary's sketch, with 0 <= scatter - factor' factor <= diag(error)."""
        if self.lossless:
            raise AttributeError("a lossless summary has a Gram matrix, not a factor")
        return frozen(self._factor().padded())

    @property
    def error(self) -> Floats:
        """(m,): the bound on what the sketch has lost; zeros if nothing was."""
        return frozen(self._sketch.lossless_error if self.lossless else self._factor().error)

    @property
    def classic_factor(self) -> Floats:
        """(l, m): a classic summary's sketch of the uncentred rows."""
        return frozen(self._classic_sketch().padded())

    @property
    def classic_error(self) -> float:
        """The bound on the spectral norm of what the classic sketch has lost."""
        return float(self._classic_sketch().error.max(initial=0.0))

    def copy(self) -> Self:
        twin = super().copy()
        twin._sketch, twin._classic = self._sketch.copy(), self._classic and self._classic.copy()
        return twin

    def restricted(self, columns: NDArray[np.intp]) -> Self:
        narrow = super().restricted(columns)
        narrow._sketch, narrow._classic = (
            self._sketch.restricted(columns),
            self._classic and self._classic.restricted(columns),
        )
        narrow._gaps, narrow._cached = self._gaps.restricted(columns), None
        return narrow

    def _takes_sparse(self) -> bool:
        return isinstance(self._sketch.held, Factor)

    def _add_block(self, joined: Joined, block: Block, deviations: Floats) -> None:
        sketch, keep = self._sketch, joined.earlier.keep
        if self._classic:
            self._classic.add(block.uncentred(joined.table[c.MEAN]), keep)
        if isinstance(sketch.held, Factor):
            scale = shrink_scale(joined.table, joined.totals.weight, self.config)
            if isinstance(block.rows, np.ndarray):
                sketch.add(deviations, keep, scale)
            else:
                rows = centre_sparse(block.rows, block.weights, block.table)
                sketch.held = sketch.held.aged(keep).added_sparse(rows, deviations, scale)
        elif (columns := gappy(joined.table, joined.totals.weighted_records)).size:
            deviations[-1, columns] = 0.0
            sketch.add(deviations, keep)
            self._close_gaps(joined, Gaps.of_block(dense(block.rows), block.weights, block.table), columns)
        else:
            sketch.add(deviations, keep)
        self._cached = None

    def _add_other(self, joined: Joined, other: Self, between: Floats) -> None:
        keep, gain = joined.earlier.keep, joined.later.keep
        if self._classic and other._classic:
            self._classic.merge(other._classic, keep, gain)
        whole = isinstance(self._sketch.held, Gram) or isinstance(other._sketch.held, Gram)
        columns = gappy(joined.table, joined.totals.weighted_records) if whole else np.zeros(0, np.intp)
        between[columns] = 0.0
        if columns.size:
            self._gaps, theirs = self._pairwise_sums(), other._pairwise_sums()
        self._sketch.merge(
            other._sketch, keep, gain, between, shrink_scale(joined.table, joined.totals.weight, self.config)
        )
        if columns.size:
            self._close_gaps(joined, theirs, columns)
        self._cached = None

    def _close_gaps(self, joined: Joined, later: Gaps, columns: NDArray[np.intp]) -> None:
        """Add what the move to the common means adds to each pair of features that has one of `columns`."""

        def weighed(gaps: Gaps, side: Side) -> Weighed:
            return Weighed(gaps if side.emptied is None else gaps.without(side.emptied), side.table, side.keep)

        self._gaps, added = combine_gaps(weighed(self._gaps, joined.earlier), weighed(later, joined.later), columns)
        if isinstance(self._sketch.held, Gram):
            self._sketch.held.add_symmetric(columns, added)

    def _pairwise_sums(self) -> Gaps:
        if isinstance(self._sketch.held, Gram):
            return self._gaps
        return Gaps.assumed(self._table, self.weighted_records, self.total_weight)

    def _move_columns(self, moved: Self, places: NDArray[np.intp]) -> None:
        m, scale = moved.n_features, shrink_scale(self._table, self.total_weight, self.config)
        moved._sketch, moved._cached = self._sketch.reindexed(places, m, self.config.shrunk_size(m), scale), None
        moved._classic = self._classic and Sketch(self._classic_sketch().reindexed(places, m), self._classic.size)
        whole = isinstance(moved._sketch.held, Gram)
        moved._gaps = self._gaps.reindexed(places, moved._table[c.OBSERVED]) if whole else Gaps.none(m)

    def _fields(self) -> dict[str, ArrayLike | None]:
        classic = self._classic.fields("classic") if self._classic else {}
        return super()._fields() | self._sketch.fields("sketch") | saved.write_gaps(self._gaps) | classic

    def _restore(self, fields: Fields) -> None:
        if self.config.classic != ("classic.size" in fields):
            raise ValueError(f"the summary was not saved with classic={self.config.classic}")
        super()._restore(fields)
        m = self.n_features
        self._sketch = Sketch.from_fields(fields, "sketch", m)
        self._classic = self._classic and Sketch.from_fields(fields, "classic", m)
        self._gaps = saved.read_gaps(fields, self._totals, self._table) if "gram" in fields else Gaps.none(m)

    def _factor(self) -> Factor:
        if self._cached is None:
            self._cached = self._sketch.factor(shrink_scale(self._table, self.total_weight, self.config))
        return self._cached

    def _classic_sketch(self) -> Factor:
        if self._classic is None:
            raise AttributeError("only a classic summary has a classic sketch")
        return self._classic.factor(np.ones(self.n_features))
