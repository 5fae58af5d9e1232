"""Adding the outer products of a block's rows to a Gram matrix: the bulk of a lossless fold."""

import ctypes

from llvmlite.binding import get_host_cpu_features
from numba.extending import get_cython_function_address

from eigenstream._compiled.jit import kernel
from eigenstream._compiled.lanes import WIDTH, full, item, load, store
from eigenstream.arrays import Floats, frozen

# BLAS first repacks its input, which on narrow rows costs as much as the products. `_add_tiles` does not,
# but it needs eight running sums of eight lanes to stay in registers.
_TILED_UP_TO = 192 if get_host_cpu_features().get("avx512f") else 0
_PIECE_ROWS = 256  # Stays in the cache while every tile passes over it.

# scipy.linalg.blas.dsyrk would hold the GIL, and NumPy's product cannot add to a matrix in place.
_INT, _DOUBLE = ctypes.POINTER(ctypes.c_int), ctypes.POINTER(ctypes.c_double)
_TEXT, _MATRIX = ctypes.c_char_p, ctypes.c_void_p
_dsyrk = ctypes.CFUNCTYPE(None, _TEXT, _TEXT, _INT, _INT, _DOUBLE, _MATRIX, _INT, _DOUBLE, _MATRIX, _INT)(
    get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
)


def add_outer_products(lower: Floats, keep: float, rows: Floats) -> None:
    """Set the lower triangle of `lower` (m, m) to keep * lower + rows' rows. Both are C-ordered float64."""
    if not lower.size:
        return
    if WIDTH <= len(lower) <= _TILED_UP_TO:
        if keep != 1:
            lower *= keep
        _add_tiles(lower, frozen(rows))
    else:
        m, n, one = ctypes.c_int(len(lower)), ctypes.c_int(len(rows)), ctypes.c_double(1.0)
        # To Fortran, both matrices are transposed.
        _dsyrk(b"U", b"N", m, n, one, rows.ctypes.data, m, ctypes.c_double(keep), lower.ctypes.data, m)


@kernel()
def _add_tiles(lower: Floats, rows: Floats) -> None:
    n, m = rows.shape
    for start in range(0, n, _PIECE_ROWS):
        for top in range(0, m, WIDTH):
            # The last tile may be short. It moves up to fit, and skips the rows that it then repeats.
            i = min(top, m - WIDTH)
            for j in range(0, top + 1, WIDTH):
                a = b = c = d = e = f = g = h = full(0.0)
                for k in range(start, min(start + _PIECE_ROWS, n)):
                    x = load(rows, k, j)
                    a += x * item(rows, k, i)
                    b += x * item(rows, k, i + 1)
                    c += x * item(rows, k, i + 2)
                    d += x * item(rows, k, i + 3)
                    e += x * item(rows, k, i + 4)
                    f += x * item(rows, k, i + 5)
                    g += x * item(rows, k, i + 6)
                    h += x * item(rows, k, i + 7)
                for offset, sums in enumerate((a, b, c, d, e, f, g, h)):
                    if i + offset >= top:
                        store(lower, i + offset, j, load(lower, i + offset, j) + sums)
    for i in range(m):
        for j in range(i + 1, min(i + WIDTH, m)):
            lower[i, j] = 0.0
