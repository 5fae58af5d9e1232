"""The features' exact cross-products with a target, which no sketch shrinks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse

from eigenstream.answers.spectrum import Indices, Mask
from eigenstream.arrays import Floats, Matrix, dense, spread_columns
from eigenstream.encoding import Fields
from eigenstream.target.random_sketch import ROWS, RandomSketch


@dataclass(frozen=True)
class CrossProducts:
    """Weighted averages over some records of m features and k target columns. It never changes.

    The target is one column of quantities, or an indicator for each class. A missing feature stands at its mean,
    which is known only at the end, so the target's sum over those records is kept apart.

    Attributes:
        target_mean: (k,).
        observed: (m,) the share of the weight in which each feature had a value.
        mean: (m,) the mean of those values.
        cross: (k, m) the average of (target - its mean) * (feature - its mean).
        sketch: A random sketch of both.
        in_gaps: (k, m) the average of (target - its mean) * (1 if the feature is missing). None without gaps.
    """

    target_mean: Floats
    observed: Floats
    mean: Floats
    cross: Floats
    sketch: RandomSketch
    in_gaps: Floats | None = None

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros((0, 0)), RandomSketch(*np.zeros((2, ROWS, 0))))

    @classmethod
    def of(cls, rows: Matrix, target: Floats, weights: Floats, classes: int) -> Self:
        """Of rows (n, m), their weights (n,) that sum to 1, and their quantities or class numbers (n,)."""
        n, origin = len(target), 0.0 if classes else target[0]
        columns: Matrix = (target - origin)[:, None]
        if classes:
            columns = scipy.sparse.csr_array((np.ones(n), target.astype(np.intp), np.arange(n + 1)), (n, classes))
        weighted, target_mean = (columns * weights[:, None]).T, weights @ columns

        def products(values: Matrix, means: Floats) -> Floats:
            return np.asarray(dense(weighted @ values) - np.outer(target_mean, means))

        values, gaps, pivot = _filled(rows)
        missing = np.zeros(len(pivot)) if gaps is None else weights @ gaps
        observed = np.where(missing < 1 - 1e-12, 1 - missing, 0.0)
        total = weights @ values
        shift = np.divide(total, observed, out=np.zeros_like(total), where=observed > 0)
        cross, in_gaps = products(values, total), None
        if gaps is not None:
            in_gaps = products(gaps, missing)
            cross += in_gaps * shift
            values = values + gaps * shift
        sketch = RandomSketch.of(values, columns, weights)
        return cls(origin + target_mean, observed, pivot + shift, cross, sketch, in_gaps)

    def blended(self, other: "CrossProducts", share: float, seed: int) -> "CrossProducts":
        """Of both sets of records, where the other's have this share of the weight. Give each call a new seed."""
        if share in (0, 1):
            return other if share else self
        rest, step, gap = 1 - share, other.target_mean - self.target_mean, other.mean - self.mean
        ours, theirs = rest * self.observed, share * other.observed
        observed = ours + theirs
        pull = np.divide(theirs, observed, out=np.zeros_like(observed), where=observed > 0)
        # The update of Chan, Golub and LeVeque, with each feature's own observed weights.
        cross = rest * self.cross + share * other.cross + np.outer(step, gap * ours * pull)
        in_gaps = None
        if self.in_gaps is not None or other.in_gaps is not None:
            in_gaps = np.outer(step, rest * share * (self.observed - other.observed))
            for side, weight, move in ((self, rest, pull * gap), (other, share, (pull - 1) * gap)):
                if side.in_gaps is not None:
                    in_gaps += weight * side.in_gaps
                    cross += side.in_gaps * (weight * move)
        return CrossProducts(
            self.target_mean + share * step,
            observed,
            np.where(pull > 0.5, other.mean + (pull - 1) * gap, self.mean + pull * gap),
            cross,
            self.sketch.blended(other.sketch, share, (gap * np.sqrt(ours * pull), step * np.sqrt(rest * share)), seed),
            in_gaps,
        )

    def reindexed(self, targets: Indices, height: int, columns: Indices, zeros: Mask) -> "CrossProducts":
        """With target column i moved to targets[i] of `height`, and feature j to columns[j] of len(zeros).

        A new class never occurred. A new feature was 0 where `zeros` is true, and otherwise missing.
        """
        width = len(zeros)

        def moved(matrix: Floats) -> Floats:
            wider = np.zeros((height, width))
            wider[np.ix_(targets, columns)] = matrix
            return wider

        observed = zeros.astype(float)
        observed[columns] = self.observed
        in_gaps = moved(self.in_gaps) if self.in_gaps is not None else None
        if in_gaps is None and len(self.mean) and observed.min(initial=1.0) < 1:
            in_gaps = np.zeros((height, width))
        return CrossProducts(
            spread_columns(self.target_mean, targets, height, 0.0),
            observed,
            spread_columns(self.mean, columns, width, 0.0),
            moved(self.cross),
            RandomSketch(
                spread_columns(self.sketch.features, columns, width, 0.0),
                spread_columns(self.sketch.target, targets, height, 0.0),
            ),
            in_gaps,
        )

    def without(self, values: dict[int, float]) -> "CrossProducts":
        """Where a column has held nothing but its entry in `values`, it was missing throughout."""
        void = [j for j, value in values.items() if self.observed[j] and np.isclose(self.mean[j], value, 1e-12, 0)]
        if not void:
            return self
        observed = self.observed.copy()
        in_gaps = np.zeros_like(self.cross) if self.in_gaps is None else self.in_gaps.copy()
        mean = self.mean.copy()
        observed[void] = mean[void] = in_gaps[:, void] = 0.0
        return replace(self, observed=observed, mean=mean, in_gaps=in_gaps)

    def saved(self) -> dict[str, Floats | None]:
        own = {name: value for name, value in vars(self).items() if name != "sketch"}
        return own | {"sketch.features": self.sketch.features, "sketch.target": self.sketch.target}

    @classmethod
    def restored(cls, saved: Fields, height: int, width: int) -> Self:
        """The inverse of `saved`. Raises ValueError for other shapes than these."""
        return cls(
            saved.shaped("target_mean", height),
            saved.shaped("observed", width),
            saved.shaped("mean", width),
            saved.shaped("cross", height, width),
            RandomSketch(saved.shaped("sketch.features", ROWS, width), saved.shaped("sketch.target", ROWS, height)),
            saved.shaped("in_gaps", height, width) if "in_gaps" in saved else None,
        )


def _filled(rows: Matrix) -> tuple[Matrix, Matrix | None, Floats]:
    """Rows (n, m) less a pivot and with 0 for a gap; 1 for each gap, or None; and the pivot (m,).

    The pivot is a value that the column has, so that a large offset costs no precision.
    """
    if not isinstance(rows, np.ndarray):
        missing = np.isnan(rows.data)
        values, gaps = (
            scipy.sparse.csr_array((data, rows.indices, rows.indptr), rows.shape, dtype=np.float64)
            for data in (np.where(missing, 0.0, rows.data), missing)
        )
        return values, gaps if missing.any() else None, np.zeros(rows.shape[1])
    missing = np.isnan(rows)
    if not missing.any():
        pivot = rows[0].astype(np.float64)
        return rows - pivot, None, pivot
    pivot = np.nan_to_num(rows[missing.argmin(axis=0), np.arange(rows.shape[1])].astype(np.float64))
    return np.where(missing, 0.0, rows - pivot), missing.astype(np.float64), pivot
