"""One Frequent Directions step: replace a stack of rows A by l rows B, and say what was lost.

Each step has a loss d with 0 <= A'A - B'B <= d * I. Over all steps, the trace removed is at least l + 1
times the sum of the losses (classic: l times), which is what keeps that sum near the best possible.
"""

from typing import NamedTuple

import numpy as np

from eigenstream.arrays import Floats
from eigenstream.linalg import leading_eigenpairs

_GAP = 0.9  # Unless what is dropped is this far below what is kept, four powers may not tell them apart.
_POWER_STEPS = 12
_MARGINS = (1.08, 1.25)


class Step(NamedTuple):
    """B, d, and the credit: how much more trace has been removed so far than the losses call for."""

    rows: Floats
    loss: float
    credit: float


def shrink_scatter(scatter: Floats, size: int, credit: float, classic: bool) -> Step:
    """Shrink a stack given as A'A, (m, m), of which only the lower triangle is read."""
    values, vectors = leading_eigenpairs(scatter, size + 1)
    kept, loss, credit = _reduce(values, float(np.trace(scatter)), size, credit, classic)
    return Step(np.ascontiguousarray((vectors[:, :size] * np.sqrt(kept)).T), loss, credit)


def shrink_stack(stack: Floats, size: int, credit: float, classic: bool, settled: bool) -> Step:
    """Shrink a stack A, (r, m), through the (r, r) matrix A A'.

    Args:
        settled: The first `size` rows are an earlier result, and so a good guess at this one.
    """
    products = stack @ stack.T
    trace = float(np.trace(products))
    if settled and not classic and trace > 0 and (found := _track(products / trace, size, credit / trace)):
        basis, loss, credit = found
        return Step(basis.T @ stack, loss * trace, credit * trace)
    values, vectors = leading_eigenpairs(products, size + 1)
    kept, loss, credit = _reduce(values, trace, size, credit, classic)
    share = np.divide(kept, values[:size], out=np.zeros_like(kept), where=kept > 0)
    return Step((vectors[:, :size] * np.sqrt(share)).T @ stack, loss, credit)


def _reduce(values: Floats, trace: float, size: int, credit: float, classic: bool) -> tuple[Floats, float, float]:
    """What stays of the first `size` squared singular values, the loss, and the credit left."""
    kept = values[:size]
    if classic:
        loss = float(kept[-1]) if len(kept) == size else 0.0
        # A zero direction comes out of LAPACK as rounding noise, which the classic score would magnify.
        return np.where(kept - loss > 1e-14 * trace, kept - loss, 0.0), loss, 0.0
    loss = float(values[size]) if len(values) > size else 0.0
    owed = (size + 1) * loss - (trace - float(kept.sum())) - credit
    # The weakest directions pay first, at most the loss each.
    return kept - np.clip(owed - loss * np.arange(len(kept))[::-1], 0.0, loss), loss, max(0.0, -owed)


def _track(products: Floats, size: int, credit: float) -> tuple[Floats, float, float] | None:
    """Follow the leading subspace from the last step's, at a fraction of an eigendecomposition's cost.

    For any orthonormal Q, B = Q'A leaves out exactly R'R, with R = A - Q B. The bound therefore rests on
    the norm of R R' alone, not on how good Q is.

    Args:
        products: A A', scaled to a trace of 1.

    Returns:
        Q, the loss and the credit left; or None if this step has to be exact.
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
    if loss is None or loss > _GAP * kept.diagonal().min():
        return None
    credit += dropped - (size + 1) * loss
    return (basis, loss, credit) if credit >= 0 else None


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
