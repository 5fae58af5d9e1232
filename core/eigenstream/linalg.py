"""The BLAS and LAPACK calls that need more than NumPy offers."""

import ctypes

import numpy as np
import scipy.linalg
from numba.extending import get_cython_function_address

from eigenstream.arrays import Floats

# scipy.linalg.blas.dsyrk would hold the GIL, and NumPy's product cannot add to a matrix in place.
_INT, _DOUBLE = ctypes.POINTER(ctypes.c_int), ctypes.POINTER(ctypes.c_double)
_TEXT, _MATRIX = ctypes.c_char_p, ctypes.c_void_p
_dsyrk = ctypes.CFUNCTYPE(None, _TEXT, _TEXT, _INT, _INT, _DOUBLE, _MATRIX, _INT, _DOUBLE, _MATRIX, _INT)(
    get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
)


def add_outer_products(lower: Floats, keep: float, rows: Floats) -> None:
    """Set the lower triangle of `lower` (m, m) to keep * lower + rows' rows. Both are C-ordered float64."""
    if lower.size:
        m, n, one = ctypes.c_int(len(lower)), ctypes.c_int(len(rows)), ctypes.c_double(1.0)
        # To Fortran, both matrices are transposed.
        _dsyrk(b"U", b"N", m, n, one, rows.ctypes.data, m, ctypes.c_double(keep), lower.ctypes.data, m)


def leading_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of a positive semidefinite (m, m) matrix, read from its lower triangle.

    LAPACK's fast drivers fail to converge on rare matrices. The slower QR iteration then takes over.

    Returns:
        min(count, m) values, descending and never negative, and their vectors as the columns of an array.
    """
    size = len(symmetric)
    count = min(count, size)
    try:
        if size >= 384 and 0 < count <= size // 6:
            wanted = (size - count, size - 1)
            values, vectors = scipy.linalg.eigh(symmetric, subset_by_index=wanted, check_finite=False)
            if len(values) < count:
                raise np.linalg.LinAlgError("a cluster of equal eigenvalues was cut short")
        else:
            values, vectors = np.linalg.eigh(symmetric)
    except np.linalg.LinAlgError:
        values, vectors = scipy.linalg.eigh(symmetric, driver="ev")
    return np.maximum(values[::-1][:count], 0.0), np.ascontiguousarray(vectors[:, ::-1][:, :count])
