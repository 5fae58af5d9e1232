"""One Frequent Directions step: replace a stack of rows A by l rows B, and say what was lost.

Each function returns B and a number d with 0 <= A'A - B'B <= d * I. What is removed also has a trace of
at least (l + 1) * d (classic: l * d), which is what keeps the sum of all d near the best possible.
"""

import numpy as np

from eigenstream.arrays import Floats
from eigenstream.linalg import leading_eigenpairs

_ITERATIONS = 2
_SQUARINGS = 4


def shrink_scatter(scatter: Floats, size: int, classic: bool = False) -> tuple[Floats, float]:
    """Shrink a stack given as A'A, (m, m), of which only the lower triangle is read."""
    values, vectors = leading_eigenpairs(scatter, size + 1)
    kept, loss = _reduce(values, float(np.trace(scatter)), size, classic)
    return np.ascontiguousarray((vectors[:, :size] * np.sqrt(kept)).T), loss


def shrink_stack(stack: Floats, size: int, classic: bool, settled: bool) -> tuple[Floats, float]:
    """Shrink a stack A, (r, m), through the (r, r) matrix A A'.

    Args:
        settled: The first `size` rows are an earlier result, and so a good guess at this one.
    """
    products = stack @ stack.T
    if settled and not classic and (found := _track(products, size)):
        basis, loss = found
    else:
        values, vectors = leading_eigenpairs(products, size + 1)
        kept, loss = _reduce(values, float(np.trace(products)), size, classic)
        share = np.divide(kept, values[:size], out=np.zeros_like(kept), where=kept > 0)
        basis = vectors[:, :size] * np.sqrt(share)
    return basis.T @ stack, loss


def _reduce(values: Floats, trace: float, size: int, classic: bool) -> tuple[Floats, float]:
    """What stays of the first `size` squared singular values, and d."""
    kept = values[:size]
    if classic:
        loss = float(kept[-1]) if len(kept) == size else 0.0
        # A zero direction comes out of LAPACK as rounding noise, which the classic score would magnify.
        return np.where(kept - loss > 1e-14 * trace, kept - loss, 0.0), loss
    loss = float(values[size]) if len(values) > size else 0.0
    owed = (size + 1) * loss - (trace - kept.sum())
    return kept - np.clip(owed - loss * np.arange(len(kept))[::-1], 0.0, loss), loss


def _track(products: Floats, size: int) -> tuple[Floats, float] | None:
    """Follow the leading subspace from the last step's, at a fraction of an eigendecomposition's cost.

    For any orthonormal Q, B = Q'A leaves out exactly R'R, with R = A - Q B. The bound therefore rests on
    the norm of R R' alone, not on how good Q is. Returns Q and d, or None if the step must be exact.
    """
    image = products[:, :size]
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(image).Q
        image = products @ basis
    kept = basis.T @ image
    cross = (image - 0.5 * (basis @ kept)) @ basis.T
    residual = products - cross - cross.T
    dropped = float(np.trace(residual))
    if dropped <= 1e-9 * np.trace(products):  # Too near the rounding of the subtraction above.
        return None
    loss = dropped * _norm_bound(residual / dropped)
    if loss > kept.diagonal().min() or dropped < (size + 1) * loss:
        return None
    return basis, loss


def _norm_bound(matrix: Floats) -> float:
    """An upper bound on the spectral norm of a symmetric matrix of trace 1: its Schatten 32-norm."""
    for _ in range(_SQUARINGS):
        matrix = matrix @ matrix.T
    return float(np.vdot(matrix, matrix) ** (0.5 ** (_SQUARINGS + 1)))
