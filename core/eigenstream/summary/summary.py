"""The one mergeable summary of a stream, from which every result is computed."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.arrays import Floats, dense, frozen, spread_columns
from eigenstream.encoding import Fields
from eigenstream.sketch.gram import Gram
from eigenstream.sketch.shrinking import Factor
from eigenstream.sketch.sketch import Sketch
from eigenstream.summary import columns as c
from eigenstream.summary import saved
from eigenstream.summary.block import Block
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.gaps import Gaps, combine_gaps, gappy
from eigenstream.summary.imputation import Imputation, combine_imputation
from eigenstream.summary.screen import Screen
from eigenstream.summary.sides import Joined
from eigenstream.summary.sparse import centre_sparse
from eigenstream.summary.statistics import spreads


class Summary(Screen):
    """Counts, per-feature statistics and a sketch of the scatter sum(w * (x - mean)(x - mean)').

    The scatter is centred and in the features' own units whatever the scaling, which only decides what a
    shrinking sketch gives up. For scaling "none", add total_weight * outer(mean, mean) to it; the error
    is the same. A missing value stands at its feature's mean. A whole Gram matrix keeps that exact (`Gaps`),
    and a sketch of a few rows adds what it misses to its error (`Imputation`).
    """

    KIND = "summary"

    def __init__(self, config: SummaryConfig, n_features: int = 0) -> None:
        super().__init__(config, n_features)
        self._sketch = Sketch.empty(n_features, config.shrunk_size(n_features))
        self._gaps, self._imputation = Gaps.none(n_features), Imputation.none(n_features)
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
        """(l, m): a shrinking summary's sketch, with scatter - factor' factor within +-diag(error).

        Without gaps, that difference is also never negative.
        """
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
        narrow._imputation = Imputation(*(each[columns] for each in self._imputation))
        return narrow

    def _takes_sparse(self) -> bool:
        return isinstance(self._sketch.held, Factor)

    def _add_block(self, joined: Joined, block: Block, deviations: Floats) -> None:
        sketch, keep, columns = self._sketch, joined.earlier.keep, gappy(joined.table, joined.totals.weighted_records)
        if self._classic:
            self._classic.add(block.uncentred(joined.table[c.MEAN]), keep)
        if isinstance(sketch.held, Gram):
            if columns.size:
                deviations[-1, columns] = 0.0
            sketch.add(deviations, keep)
            if columns.size:
                own = Gaps.of_block(dense(block.rows), block.weights, block.table)
                self._gaps, added = combine_gaps(joined.earlier, self._gaps, joined.later, own, columns)
                sketch.held.add_symmetric(columns, added)
        else:
            imputation, scale = self._imputation, self._shrink_scale(joined)
            if columns.size:
                own_imputation = Imputation.none(self.n_features)
                imputation, deviations[-1] = combine_imputation(
                    joined.earlier, imputation, joined.later, own_imputation
                )
            if isinstance(block.rows, np.ndarray):
                sketch.add(deviations, keep, scale)
            else:
                rows = centre_sparse(block.rows, block.weights, block.table)
                sketch.held = sketch.held.aged(keep).added_sparse(rows, deviations, scale)
            self._imputation = imputation
        self._cached = None

    def _add_other(self, joined: Joined, other: Self, between: Floats) -> None:
        earlier, later, columns = joined.earlier, joined.later, gappy(joined.table, joined.totals.weighted_records)
        if self._classic and other._classic:
            self._classic.merge(other._classic, earlier.keep, later.keep)
        gaps, imputation, added = self._gaps, self._imputation, None
        if columns.size and isinstance(self._sketch.held, Factor) and isinstance(other._sketch.held, Factor):
            imputation, between = combine_imputation(earlier, imputation, later, other._imputation)
        elif columns.size:
            gaps, added = combine_gaps(earlier, self._pairwise_sums(), later, other._pairwise_sums(), columns)
            between[columns] = 0.0
        self._sketch.merge(other._sketch, earlier.keep, later.keep, between, self._shrink_scale(joined))
        if added is not None and isinstance(self._sketch.held, Gram):
            self._sketch.held.add_symmetric(columns, added)
        self._gaps, self._imputation, self._cached = gaps, imputation, None

    def _shrink_scale(self, joined: Joined | None = None) -> Floats:
        """(m,): the scale in which the sketch shrinks; 0 for a constant. Any scale keeps the error bound true."""
        spread = spreads(joined.table, joined.totals.weight) if joined else spreads(self._table, self.total_weight)
        return spread if self.config.standardises else np.sign(spread)

    def _pairwise_sums(self) -> Gaps:
        if isinstance(self._sketch.held, Gram):
            return self._gaps
        return Gaps.assumed(self._table, self.weighted_records, self.total_weight)

    def _move_columns(self, moved: Self, places: NDArray[np.intp]) -> None:
        m, scale = moved.n_features, self._shrink_scale()
        moved._sketch, moved._cached = self._sketch.reindexed(places, m, self.config.shrunk_size(m), scale), None
        moved._classic = self._classic and Sketch(self._classic_sketch().reindexed(places, m), self._classic.size)
        whole = isinstance(moved._sketch.held, Gram)
        moved._gaps = self._gaps.reindexed(places, moved._table[c.OBSERVED]) if whole else Gaps.none(m)
        moved._imputation = Imputation(*(spread_columns(each, places, m, 0.0) for each in self._imputation))

    def _fields(self) -> dict[str, ArrayLike | None]:
        classic = self._classic.fields("classic") if self._classic else {}
        return (
            super()._fields() | self._sketch.fields("sketch") | saved.write_gaps(self._gaps, self._imputation) | classic
        )

    def _restore(self, fields: Fields) -> None:
        if self.config.classic != ("classic.size" in fields):
            raise ValueError(f"the summary was not saved with classic={self.config.classic}")
        super()._restore(fields)
        m = self.n_features
        self._sketch = Sketch.from_fields(fields, "sketch", m)
        self._classic = self._classic and Sketch.from_fields(fields, "classic", m)
        self._gaps = saved.read_gaps(fields, self._totals, self._table) if "gram" in fields else Gaps.none(m)
        self._imputation = saved.read_imputation(fields, m)

    def _factor(self) -> Factor:
        if self._cached is None:
            scale = self._shrink_scale()
            factor = self._sketch.factor(scale)
            self._cached = replace(factor, error=factor.error + self._imputation.error(factor, scale))
        return self._cached

    def _classic_sketch(self) -> Factor:
        if self._classic is None:
            raise AttributeError("only a classic summary has a classic sketch")
        return self._classic.factor(np.ones(self.n_features))
