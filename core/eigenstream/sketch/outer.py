"""Adding the outer products of a block's rows to a Gram matrix: the bulk of a lossless fold."""

import ctypes
from typing import Any

from llvmlite.binding import get_host_cpu_features
from numba.extending import get_cython_function_address

from eigenstream._compiled.jit import kernel
from eigenstream._compiled.lanes import WIDTH, full, item, load, store
from eigenstream.arrays import Floats, aligned_empty, frozen

# Two kernels of our own beat BLAS, but only where 32 registers of eight lanes hold their running sums.
_WIDE_REGISTERS = bool(get_host_cpu_features().get("avx512f"))
_TILED_UP_TO = 128  # BLAS first repacks its input, which on narrow rows costs as much as the products.
_PACKED_UP_TO = 1024  # OpenBLAS uses four lanes on processors that it does not know. Beyond this, its threads pay.
_PIECE_ROWS = 256  # Stays in the cache while every tile passes over it.
_PANEL_ROWS = 128  # Four panels of so many rows fit in the first-level cache.
_PANEL = _PANEL_ROWS + 1  # Panels that were a power of two apart would evict each other.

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
    width = len(lower)
    if _WIDE_REGISTERS and WIDTH <= width <= _PACKED_UP_TO:
        if keep != 1:
            lower *= keep
        if width <= _TILED_UP_TO:
            _add_tiles(lower, frozen(rows))
        else:
            panels = aligned_empty((width // WIDTH + 3) * _PANEL, WIDTH)
            panels[width // WIDTH * _PANEL :] = 0.0
            _add_panels(lower, frozen(rows), panels)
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
    _clear_upper(lower)


@kernel()
def _add_panels(lower: Floats, rows: Floats, panels: Floats) -> None:
    """Copy each eight columns of some rows to a panel of their own, and multiply one panel by three at a time."""
    n, m = rows.shape
    count = (m + WIDTH - 1) // WIDTH
    for start in range(0, n, _PANEL_ROWS):
        height = min(_PANEL_ROWS, n - start)
        for k in range(height):
            for panel in range(count):
                store(panels, panel * _PANEL + k, 0, load(rows, start + k, panel * WIDTH))
        for left in range(0, count, 3):
            for top in range(left, count):
                a = b = c = d = e = f = g = h = (full(0.0), full(0.0), full(0.0))
                for k in range(height):
                    at, own = left * _PANEL + k, top * _PANEL + k
                    x = load(panels, at, 0), load(panels, at + _PANEL, 0), load(panels, at + 2 * _PANEL, 0)
                    a, b = _plus(a, x, item(panels, own, 0)), _plus(b, x, item(panels, own, 1))
                    c, d = _plus(c, x, item(panels, own, 2)), _plus(d, x, item(panels, own, 3))
                    e, f = _plus(e, x, item(panels, own, 4)), _plus(f, x, item(panels, own, 5))
                    g, h = _plus(g, x, item(panels, own, 6)), _plus(h, x, item(panels, own, 7))
                for i, sums in enumerate((a, b, c, d, e, f, g, h), top * WIDTH):
                    for q in range(min(3, top - left + 1) if i < m else 0):
                        j = (left + q) * WIDTH
                        store(lower, i, j, load(lower, i, j) + sums[q])
    _clear_upper(lower)


@kernel(inline="always")
def _plus(sums: Any, x: Any, factor: Any) -> Any:
    return sums[0] + x[0] * factor, sums[1] + x[1] * factor, sums[2] + x[2] * factor


@kernel(inline="always")
def _clear_upper(lower: Floats) -> None:
    """The tiles on the diagonal reach above it."""
    for i in range(len(lower)):
        for j in range(i + 1, min(i + WIDTH, len(lower))):
            lower[i, j] = 0.0
