"""Records seen along a set of principal axes."""

import numpy as np

from eigenstream.answers.pca import Axes
from eigenstream.arrays import Floats, Rows
from eigenstream.estimators.inputs import check_values

# Subtracting the mean after the product saves a pass over the rows, at the cost of this factor in precision.
_MODEST_OFFSET = 1e3


class Projection:
    """Axes, with what every call would otherwise work out again. A missing value stands at the mean.

    Residuals are measured off the first `q_axes` of the axes with any variance, or off all of those.
    """

    def __init__(self, axes: Axes, q_axes: int | None = None) -> None:
        self.axes, real = axes, axes.real
        self.fitted = axes.components[real][:q_axes]
        self.spread = np.sqrt(axes.explained_variance) * real
        self.whitening = np.divide(1.0, self.spread, out=np.zeros_like(self.spread), where=real)
        self._matrix = np.ascontiguousarray((axes.components / axes.scale).T)
        self._origin = axes.mean @ self._matrix
        offsets = np.abs(axes.mean) @ np.abs(self._matrix)
        self._modest = bool(np.all(offsets <= _MODEST_OFFSET * self.spread))

    def scores(self, rows: Rows) -> Floats:
        """(n, k) the rows' coordinates."""
        if self._modest:
            with np.errstate(invalid="ignore", over="ignore"):
                scores: Floats = rows @ self._matrix
            # A NaN or an infinity in a row shows in its scores.
            if np.isfinite(np.vdot(scores, scores)):
                scores -= self._origin
                return scores
        return self._centred(rows) @ self._matrix

    def residuals(self, rows: Rows) -> Floats:
        """(n, m) what the axes leave of the scaled rows."""
        scaled = self._centred(rows) / self.axes.scale
        scaled -= scaled @ self.fitted.T @ self.fitted
        return scaled

    def _centred(self, rows: Rows) -> Floats:
        centred: Floats = rows - self.axes.mean
        if not np.isfinite(np.vdot(centred, centred)):
            check_values(rows)
            centred[np.isnan(centred)] = 0.0
        return centred
