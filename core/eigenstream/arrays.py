"""Array types and small helpers that the numerical modules share."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse

Floats = NDArray[np.float64]
Rows = NDArray[np.floating[Any]]
"""(n, m) float32 or float64, one record to a row."""
Matrix: TypeAlias = Rows | csr_array
"""Rows, or float64 sparse rows in which an absent value is 0."""
Flags = NDArray[np.bool_]

_DENSE_VALUES = 2**20  # 8 MiB of float64 at a time.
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


def dense(rows: Matrix) -> Rows:
    """The rows as an array; the same one if they are not sparse."""
    array: Rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return array


def dense_blocks(rows: Matrix) -> Iterator[Rows]:
    """The rows as arrays, in order. Sparse ones come a few at a time, so that memory stays small."""
    n, m = rows.shape
    step = max(1, n if isinstance(rows, np.ndarray) else _DENSE_VALUES // max(m, 1))
    return (dense(rows[start : start + step]) for start in range(0, n, step))


def as_sparse(rows: Any) -> csr_array:
    """A float64 copy in rows, with sorted columns, no repeated entry and no stored 0."""
    matrix = csr_array(rows, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def unmasked(values: Any) -> Any:
    """A masked array as floats with NaN where it is masked. Anything else is returned as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    return np.where(np.ma.getmaskarray(values), np.nan, values.data)


def as_block(
    rows: Any, weights: ArrayLike | None, times: ArrayLike | None
) -> tuple[Matrix, Floats | None, Floats | None]:
    """Check the shapes of (n, m) rows and (n,) weights and times. Dense rows are copied only if need be."""
    if type(rows) is not np.ndarray and issparse(rows):
        matrix = as_sparse(rows)
    else:
        matrix = np.asarray(rows, order="C")
        if matrix.dtype not in _READABLE or not matrix.flags.aligned:
            matrix = matrix.astype(np.float32 if matrix.dtype == np.float32 else np.float64)
    if matrix.ndim != 2:
        raise ValueError(f"rows must have two dimensions, not {matrix.ndim}")
    n = matrix.shape[0]
    return matrix, per_record("weights", weights, n), per_record("times", times, n)


def per_record(name: str, values: ArrayLike | None, n: int) -> Floats | None:
    """`values` as float64 of shape (n,)."""
    if values is None:
        return None
    vector = np.asarray(unmasked(values), np.float64)
    if vector.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one for each record, not {vector.shape}")
    return vector
