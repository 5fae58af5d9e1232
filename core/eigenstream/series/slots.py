"""Arrays with an entry for each slot, which grow as series and features arrive."""

import math
import mmap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_HEADROOM = 2


def paged_zeros(shape: Sequence[int], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros in pages of their own, which cost nothing until they are written and go back to the system when freed.

    The allocator would keep much of what a fleet's arrays outgrow.
    """
    count = math.prod(shape)
    pages = mmap.mmap(-1, max(count * np.dtype(dtype).itemsize, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype, count).reshape(shape)


def grown(array: NDArray[Any], slots: int, fill: Any, width: int | None = None) -> NDArray[Any]:
    """`array` with at least `slots` entries on its first axis, and `width` on its last. New ones hold `fill`."""
    shape = list(array.shape)
    if slots > shape[0]:
        shape[0] = max(slots, _HEADROOM * shape[0])
    if width is not None:
        shape[-1] = width
    if tuple(shape) == array.shape:
        return array
    larger = paged_zeros(shape, array.dtype) if fill == 0 else np.full(shape, fill, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
