"""Checks on the arrays that users pass, cheap enough to make on every single row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.arrays import Floats, Matrix, unmasked

LARGEST_VALUE = 1e150
"""The largest magnitude that a summary can take."""
_LARGEST_SQUARE = LARGEST_VALUE**2


class Category(NamedTuple):
    """A column of text: row i holds `vocabulary[codes[i]]`, or nothing where the code is -1."""

    codes: NDArray[np.int32]
    vocabulary: list[str]


def split_frame(X: Any) -> tuple[Any, dict[Any, Category]]:
    """A pandas DataFrame's numeric columns, and its text and category columns by label. Other input has none."""
    if not hasattr(X, "iloc") or X.ndim != 2:
        return X, {}
    X = X.infer_objects()
    text = [position for position, dtype in enumerate(X.dtypes) if dtype.kind in "OSU"]
    categories = {}
    for position in text:
        codes, values = X.iloc[:, position].factorize()
        categories[X.columns[position]] = Category(codes.astype(np.int32), [str(value) for value in values])
    return X.iloc[:, np.setdiff1d(np.arange(X.shape[1]), text)], categories


def check_values(rows: Matrix) -> None:
    """Refuse infinities and values whose squares would overflow. NaN is a missing value."""
    values = rows if isinstance(rows, np.ndarray) else rows.data
    # One BLAS pass clears ordinary data. Only a NaN or a huge sum calls for a closer look.
    if not float(np.vdot(values, values)) < _LARGEST_SQUARE:
        largest = max(float(np.fmax.reduce(values, axis=None)), -float(np.fmin.reduce(values, axis=None)))
        if largest > LARGEST_VALUE:
            raise ValueError(f"Input X contains infinity or a value larger than {LARGEST_VALUE:g}.")


def per_row(values: ArrayLike, name: str, n_rows: int) -> Floats:
    """(n,) finite floats from one number, or from one for each row."""
    array = np.asarray(unmasked(values), dtype=float)
    if array.ndim == 0:
        array = np.full(n_rows, array)
    if array.shape != (n_rows,):
        raise ValueError(f"{name} has shape {array.shape}, but X has {n_rows} rows.")
    if not np.abs(array).max() <= LARGEST_VALUE:
        raise ValueError(f"{name} contains NaN, infinity or a value larger than {LARGEST_VALUE:g}.")
    return np.ascontiguousarray(array)


def as_weights(sample_weight: ArrayLike, n_rows: int) -> Floats:
    """(n,) non-negative weights."""
    weights = per_row(sample_weight, "sample_weight", n_rows)
    if weights.min() < 0:
        raise ValueError("sample_weight contains a negative weight.")
    return weights


def as_seconds(timestamps: ArrayLike, n_rows: int) -> Floats:
    """(n,) seconds, from numbers or from datetime64 values."""
    if np.ma.is_masked(timestamps):
        raise ValueError("timestamps contains a masked value.")
    stamps = np.asarray(timestamps)
    if stamps.dtype.kind == "M":
        stamps = (stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return per_row(stamps, "timestamps", n_rows)
