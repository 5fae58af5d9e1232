"""One Frequent Directions step: replace a stack of rows A by l rows B, and say what was lost.

Each step has a loss d with 0 <= A'A - B'B <= d * I. Over all steps, the trace removed is at least l + 1
times the sum of the losses, which is what keeps that sum near the best possible.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eigenstream.arrays import Floats
from eigenstream.linalg import leading_eigenpairs

_GAP = 0.9  # Unless what is dropped is this far below what is kept, four powers may not tell them apart.
_POWER_STEPS = 12
_MARGINS = (1.08, 1.25)


class Step(NamedTuple):
    """The result of a step, its loss d, and the credit: the trace removed so far beyond what the losses call for."""

    rows: Floats
    loss: float
    credit: float


Reduction = Callable[[Floats, float, int, float], Step]
"""From the l + 1 leading squared singular values, the trace, l and the credit: what stays of the first l."""


def reduce_weakest(values: Floats, trace: float, size: int, credit: float) -> Step:
    """Remove only as much trace as the bound still needs, from the weakest directions first."""
    kept = values[:size]
    loss = float(values[size]) if len(values) > size else 0.0
    owed = (size + 1) * loss - (trace - float(kept.sum())) - credit
    return Step(kept - np.clip(owed - loss * np.arange(len(kept))[::-1], 0.0, loss), loss, max(0.0, -owed))


def shrink_scatter(scatter: Floats, size: int, credit: float, reduce: Reduction = reduce_weakest) -> Step:
    """B, (l, m), from A'A, (m, m), of which only the lower triangle is read."""
    values, vectors = leading_eigenpairs(scatter, size + 1)
    kept, loss, credit = reduce(values, float(np.trace(scatter)), size, credit)
    return Step(np.ascontiguousarray((vectors[:, :size] * np.sqrt(kept)).T), loss, credit)


def mix_exactly(products: Floats, size: int, credit: float, reduce: Reduction = reduce_weakest) -> Step:
    """M, (l, r), such that B = M A, from A A', (r, r)."""
    values, vectors = leading_eigenpairs(products, size + 1)
    kept, loss, credit = reduce(values, float(np.trace(products)), size, credit)
    share = np.divide(kept, values[:size], out=np.zeros_like(kept), where=kept > 0)
    return Step((vectors[:, :size] * np.sqrt(share)).T, loss, credit)


def mix_quickly(products: Floats, size: int, credit: float, gap: float = _GAP) -> Step:
    """As `mix_exactly`, where the first `size` rows of A are an earlier result and so a good guess at this one.

    Args:
        gap: The step is done exactly if it would lose more than this share of the weakest direction kept.
    """
    trace = float(np.trace(products))
    if trace > 0 and (found := _track(products / trace, size, credit / trace, gap)):
        return Step(found.rows, found.loss * trace, found.credit * trace)
    return mix_exactly(products, size, credit)


def _track(products: Floats, size: int, credit: float, gap: float) -> Step | None:
    """Follow the leading subspace from the last step's, at a fraction of an eigendecomposition's cost.

    For any orthonormal Q, B = Q'A leaves out exactly R'R, with R = A - Q B. The bound therefore rests on
    the norm of R R' alone, not on how good Q is.

    Args:
        products: A A', scaled to a trace of 1.

    Returns:
        Q', the loss and the credit left; or None if this step has to be exact.
    """
    image = products[:, :size]
    for _ in range(2):
        basis = np.linalg.qr(products @ image).Q
        image = products @ basis
    kept = basis.T @ image
    dropped = 1.0 - float(np.trace(kept))
    if dropped < 1e-9:  # Too near the rounding of the subtraction below.
        return None
    half = image - 0.5 * (basis @ kept)
    residual = products - np.hstack([half, basis]) @ np.hstack([basis, half]).T
    loss = _norm_bound(residual)
    if loss is None or loss > gap * kept.diagonal().min():
        return None
    credit += dropped - (size + 1) * loss
    return Step(basis.T, loss, credit) if credit >= 0 else None


def _norm_bound(matrix: Floats) -> float | None:
    """A proven upper bound on the largest eigenvalue of a positive semidefinite matrix, if one is found.

    Power iteration guesses it. A Cholesky factor of bound * I - matrix exists only if the guess is true.
    """
    vector = matrix[matrix.diagonal().argmax()]
    for _ in range(_POWER_STEPS):
        vector = matrix @ vector
    vector /= np.abs(vector).max()
    guess = float(vector @ matrix @ vector / (vector @ vector))
    for margin in _MARGINS:
        gap = -matrix
        gap.flat[:: len(gap) + 1] += margin * guess
        try:
            np.linalg.cholesky(gap)
        except np.linalg.LinAlgError:
            continue
        return margin * guess
    return None
