"""Array types and small helpers that the numerical modules share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.floating[Any]]
"""(n, m) float32 or float64, one record to a row."""

_READABLE = (np.dtype(np.float32), np.dtype(np.float64))


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Numba compiles a kernel anew for read-only input, so kernels are given only these."""
    view = array.view()
    view.setflags(write=False)
    return view


def aligned_empty(n: int, m: int) -> Floats:
    """An unfilled (n, m) array that starts on a cache line, so that vector loads straddle fewer of them."""
    flat = np.empty(n * m + 7)
    skip = -flat.ctypes.data // 8 % 8
    return flat[skip : skip + n * m].reshape(n, m)


def spread_columns(matrix: NDArray[Any], positions: NDArray[np.intp], width: int, fill: Any) -> Floats:
    """Move column j of `matrix` to column positions[j] of a wider array whose other columns hold `fill`."""
    wider = np.full((*matrix.shape[:-1], width), fill, np.float64)
    wider[..., positions] = matrix
    return wider


def as_block(
    rows: ArrayLike, weights: ArrayLike | None, times: ArrayLike | None
) -> tuple[Rows, Floats | None, Floats | None]:
    """Check the shapes of (n, m) rows and (n,) weights and times. Copies only what kernels cannot read."""
    matrix = np.asarray(rows, order="C")
    if matrix.dtype not in _READABLE or not matrix.flags.aligned:
        matrix = matrix.astype(np.float32 if matrix.dtype == np.float32 else np.float64)
    if matrix.ndim != 2:
        raise ValueError(f"rows must have two dimensions, not {matrix.ndim}")
    return matrix, per_record("weights", weights, len(matrix)), per_record("times", times, len(matrix))


def per_record(name: str, values: ArrayLike | None, n: int) -> Floats | None:
    """`values` as float64 of shape (n,)."""
    if values is None:
        return None
    vector = np.asarray(values, np.float64)
    if vector.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one for each record, not {vector.shape}")
    return vector
