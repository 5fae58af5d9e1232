"""The sketch as the original algorithm keeps it, for comparison with published results."""

from dataclasses import replace
from typing import Self

import numpy as np

from eigenstream.arrays import Floats
from eigenstream.sketch.shrink import Step, mix_exactly, shrink_scatter
from eigenstream.sketch.shrinking import Factor

# A zero direction comes out of LAPACK as rounding noise of about this share, which the classic score would magnify.
_ROUNDING = 1e-14


class ClassicFactor(Factor):
    """A sketch that subtracts the l-th squared singular value from every direction, once for each call of `added`."""

    def added(self, rows: Floats, scale: Floats | None = None) -> Self:
        """The sketch with `rows`, (n, m), taken in. They are never scaled."""
        stack = np.concatenate([self.rows, rows])
        if len(stack) < self.size or not len(rows):
            return replace(self, rows=stack)
        if len(stack) >= stack.shape[1]:
            return self._after(shrink_scatter(stack.T @ stack, self.size, 0.0, _reduce_all), None)
        step = mix_exactly(stack @ stack.T, self.size, 0.0, _reduce_all)
        return self._after(step._replace(rows=step.rows @ stack), None)


def _reduce_all(values: Floats, trace: float, size: int, credit: float) -> Step:
    kept = values[:size]
    loss = float(kept[-1]) if len(kept) == size else 0.0
    return Step(np.where(kept - loss > _ROUNDING * trace, kept - loss, 0.0), loss, credit)
