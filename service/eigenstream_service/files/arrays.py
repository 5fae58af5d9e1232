"""NumPy's .npy: one record per row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import Reading, TablePiece
from eigenstream_service.files.times import timestamps
from eigenstream_service.settings.fields import MAX_FEATURES

_BATCH_VALUES = 2**20
_NUMBERS = "fiub"


def read_npy(path: str, reading: Reading) -> Iterator[TablePiece]:
    reading.place = "row"
    array = _mapped(path)
    fields = array.dtype.names
    if fields and array.ndim == 1:
        names = [name for name in fields if array.dtype[name].kind in _NUMBERS]
        reading.ignored |= {name: f"{array.dtype[name]} values" for name in fields if name not in names}
    elif array.ndim == 2 and array.dtype.kind in _NUMBERS and array.shape[1] <= MAX_FEATURES:
        names = reading.names_by_position(array.shape[1])
    else:
        raise UserError(
            f"it holds {array.dtype} of shape {array.shape}: save real numbers in two dimensions, "
            f"one record per row, in at most {MAX_FEATURES:,} columns"
        )
    time_field, step = reading.settings.time_field, _BATCH_VALUES // max(1, len(names))
    for start in range(0, len(array) if names else 0, step):
        # A fresh mapping each time, so that the pages already read leave the process.
        part = _mapped(path)[start : start + step]
        values = np.array(structured_to_unstructured(part[names]) if fields else part, np.float64, order="C")
        rows = np.arange(start, start + len(part)) + 1
        times = None
        if time_field is not None and time_field in (fields or names):
            cells = part[time_field] if fields else part[:, names.index(time_field)]
            times = timestamps(list(cells), rows, reading)
        reading.share_read = rows[-1] / len(array)
        yield TablePiece(names, values, rows, times)


def _mapped(path: str) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise UserError(f"not readable as an array of numbers: {error}") from None
    return array
