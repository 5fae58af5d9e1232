"""A sketch of the scatter within series, fed with each row's deviation from its own series' mean."""

import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.encoding import decode, encode
from eigenstream.sketch.sketch import Sketch
from eigenstream.summary.config import SummaryConfig


def ageing(elapsed: Floats | float, half_life: float | None) -> Floats:
    """What a weight is multiplied by after so long."""
    factor: Floats = np.exp2(-np.asarray(elapsed) / (half_life or np.inf))
    return factor


class Residuals:
    """sum(w * r r') of the rows r that `eigenstream.series.update` gives. They are not centred again.

    Attributes:
        squares: (m,), the exact diagonal.
        now: The time at which the weights are as they were given.
    """

    def __init__(self, config: SummaryConfig, n_features: int, batch: int = 1) -> None:
        """Rows wait until there are `batch`, since one shrinking step costs the same for few as for many."""
        self.config, self._batch = config, batch
        self.squares, self.now = np.zeros(n_features), -np.inf
        self._sketch = Sketch.empty(n_features, config.shrunk_size(n_features))
        self._waiting, self._owed = np.empty((0, n_features)), 1.0

    def add(self, rows: Floats, weights: Floats | None, times: Floats) -> None:
        """Take in (n, m) rows with their (n,) weights and times. The rows may be changed."""
        if self.config.half_life is not None:
            now = max(self.now, float(times.max()))
            keep = float(ageing(now - self.now, self.config.half_life))
            self.now, self._owed = now, keep * self._owed
            self.squares, self._waiting = keep * self.squares, np.sqrt(keep) * self._waiting
            weights = ageing(now - times, self.config.half_life) * (1.0 if weights is None else weights)
        if weights is not None and (weights != 1).any():
            rows *= np.sqrt(weights)[:, None]
        self.squares = self.squares + np.einsum("ij,ij->j", rows, rows)
        self._waiting = np.concatenate([self._waiting, rows]) if len(self._waiting) else rows
        if len(self._waiting) >= self._batch:
            self._sketch, self._waiting, self._owed = self._settled(self._sketch), np.empty((0, rows.shape[1])), 1.0

    def widen(self, n_features: int) -> None:
        """Add columns, in which the rows so far had no deviation."""
        if more := n_features - len(self.squares):
            self._sketch = self._moved(self._sketch, np.arange(len(self.squares)), self.squares, n_features)
            self.squares, self._waiting = np.pad(self.squares, (0, more)), np.pad(self._waiting, ((0, 0), (0, more)))

    def sketch(self, positions: NDArray[np.intp], n_features: int) -> Sketch:
        """The sketch of all rows, with column j moved to positions[j], or left out where that is -1."""
        (kept,) = np.nonzero(positions >= 0)
        sketch = self._settled(self._sketch.copy()).restricted(kept)
        return self._moved(sketch, positions[kept], self.squares[kept], n_features)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._sketch = self._sketch.copy()
        return twin

    def to_bytes(self) -> bytes:
        arrays, numbers = {"squares": self.squares, "waiting": self._waiting}, {"now": self.now, "owed": self._owed}
        return encode("residuals", {**arrays, **numbers, **self._sketch.fields("sketch")})

    @classmethod
    def from_bytes(cls, data: bytes, config: SummaryConfig, batch: int = 1) -> Self:
        fields, restored = decode(data, "residuals"), cls(config, 0, batch)
        restored.squares = fields.shaped("squares", None)
        restored.now, restored._owed = float(fields.shaped("now")), float(fields.shaped("owed"))
        restored._waiting = fields.shaped("waiting", None, len(restored.squares))
        restored._sketch = Sketch.from_fields(fields, "sketch", len(restored.squares))
        return restored

    def _moved(self, sketch: Sketch, positions: NDArray[np.intp], squares: Floats, n_features: int) -> Sketch:
        return sketch.reindexed(positions, n_features, self.config.shrunk_size(n_features), scale(squares, self.config))

    def _settled(self, sketch: Sketch) -> Sketch:
        if len(self._waiting):
            sketch.add(np.ascontiguousarray(self._waiting), self._owed, scale(self.squares, self.config))
        return sketch


def scale(squares: Floats, config: SummaryConfig) -> Floats:
    """(m,): the scale in which a sketch with this diagonal shrinks."""
    return np.sqrt(squares) if config.standardises else np.sign(squares)
