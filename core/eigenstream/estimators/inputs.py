"""Checks on the arrays that users pass, cheap enough to make on every single row."""

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Floats, Rows

LARGEST_VALUE = 1e150
"""The largest magnitude that a summary can take."""


def check_values(rows: Rows) -> None:
    """Refuse infinities and values whose squares would overflow. NaN is a missing value."""
    # One BLAS pass clears ordinary data. Only a NaN or a huge sum calls for a closer look.
    if not float(np.vdot(rows, rows)) < LARGEST_VALUE**2:
        largest = max(float(np.fmax.reduce(rows, axis=None)), -float(np.fmin.reduce(rows, axis=None)))
        if largest > LARGEST_VALUE:
            raise ValueError(f"Input X contains infinity or a value larger than {LARGEST_VALUE:g}.")


def per_row(values: ArrayLike, name: str, n_rows: int) -> Floats:
    """(n,) finite floats from one number, or from one for each row."""
    array = np.asarray(values, dtype=float)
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
    stamps = np.asarray(timestamps)
    if stamps.dtype.kind == "M":
        stamps = (stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return per_row(stamps, "timestamps", n_rows)
