"""Arrays with an entry for each slot, which grow as series and features arrive."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_HEADROOM = 1.5


def grown(array: NDArray[Any], slots: int, fill: Any, width: int | None = None) -> NDArray[Any]:
    """`array` with at least `slots` entries on its first axis, and `width` on its last. New ones hold `fill`."""
    shape = list(array.shape)
    if slots > shape[0]:
        shape[0] = max(slots, int(_HEADROOM * shape[0]))
    if width is not None:
        shape[-1] = width
    if tuple(shape) == array.shape:
        return array
    larger = np.full(shape, fill, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
