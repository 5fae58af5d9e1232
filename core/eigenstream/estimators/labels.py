"""Labelled data as users pass it: y as quantities or classes, and a DataFrame as numbers and categories."""

from collections.abc import Collection
from typing import Any, Literal

import numpy as np
from sklearn.utils import column_or_1d

from eigenstream.arrays import Floats
from eigenstream.estimators.inputs import LARGEST_VALUE, split_frame
from eigenstream.target.accumulator import MAX_CLASSES, Kind
from eigenstream.target.categories import Coded

_FEW_CLASSES, _ROWS_PER_CLASS = 20, 5
_SCATTERED = 1.25  # Classes are numbered without gaps, or with the few that a sample leaves.


def split_table(
    frame: Any, numbers: tuple[str, ...], categories: Collection[str]
) -> tuple[tuple[str, ...], Floats, dict[str, Coded]]:
    """A DataFrame's numbers, by name and as rows (n, len(names)), and its categories. Dates are left out.

    A column's name is its position. The `numbers` of earlier frames come first. An empty column fits either
    kind, since pandas gives one any type.
    """
    if not frame.size:
        raise ValueError(f"X has shape {frame.shape}, but at least one row and one column are needed.")
    labels = frame.columns
    frame = frame.set_axis([str(position) for position in range(len(labels))], axis=1)
    plain, texts = split_frame(frame.loc[:, frame.notna().any()])
    given = [name for name, dtype in plain.dtypes.items() if dtype.kind != "M"]
    if changed := texts.keys() & set(numbers) | set(given) & set(categories):
        raise ValueError(
            f"The column {labels[int(min(changed))]!r} holds text in some rows and only numbers in others."
        )
    names = tuple(dict.fromkeys([*numbers, *given]))
    rows = np.ascontiguousarray(plain.reindex(columns=list(names)).to_numpy(np.float64, na_value=np.nan))
    return names, rows, {name: Coded(*each) for name, each in texts.items()}


def as_target(
    y: Any, n_rows: int, kind: Kind | Literal["auto"], earlier: Kind | None, complete: bool
) -> Floats | Coded:
    """Quantities (n,) with NaN for none, or classes as text.

    Under "auto", y is read as the `earlier` one was. `complete` says that it is all the rows, not a first few.
    """
    forced = kind != "auto"
    if y is None:
        raise ValueError("TargetImportance requires y to be passed, but the target y is None.")
    declared = getattr(getattr(y, "dtype", None), "name", "") == "category"
    if hasattr(y, "isna") and not isinstance(getattr(y, "dtype", None), np.dtype):
        y = y.astype(object).where(y.notna(), None)
    elif isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U":
        y = np.array(y, dtype=object)  # NumPy would turn a NaN among text into "nan".
    values = np.asarray(y)
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if len(values) != n_rows:
        raise ValueError(f"y has {len(values)} values, but X has {n_rows} rows.")
    missing = np.ma.getmaskarray(y).ravel() if np.ma.isMaskedArray(y) else np.zeros(n_rows, dtype=bool)
    missing = missing | (values != values) | (np.equal(values, np.array(None)) if values.dtype == object else False)
    present = np.array(values[~missing].tolist()) if values.dtype == object else values[~missing]

    numeric = present.dtype.kind in "iuf"
    if numeric and not np.abs(present).max(initial=0) <= LARGEST_VALUE:
        raise ValueError(f"y contains infinity or a value larger than {LARGEST_VALUE:g}.")
    whole = not numeric or bool((present == np.round(present)).all())
    if kind == "auto":
        quantities = numeric and not declared and (not whole or _too_many_classes(present, complete))
        kind = earlier or ("number" if quantities else "class")
    if kind == "class" and not (whole or declared or forced):
        raise ValueError("y has fractions, but the first y was read as classes. Give kind='number'.")
    if kind == "number":
        if present.dtype.kind not in "iufb":
            raise ValueError("y holds text, but the target is a quantity.")
        target = np.full(n_rows, np.nan)
        target[~missing] = present
        return target
    labels, inverse = np.unique(present if numeric else present.astype(str), return_inverse=True)
    codes = np.full(n_rows, -1, np.int32)
    codes[~missing] = inverse
    return Coded(codes, [_text(label) for label in labels.tolist()])


def _too_many_classes(values: Floats, complete: bool) -> bool:
    """Whether whole numbers cannot be classes: too many, or scattered over a scale with a few rows each."""
    different = np.unique(values)
    count = len(different)
    scattered = count > _FEW_CLASSES and float(different[-1]) - float(different[0]) > _SCATTERED * count
    return count > MAX_CLASSES or (complete and scattered and len(values) < _ROWS_PER_CLASS * count)


def _text(label: str | float) -> str:
    """So that 3 and 3.0 are one class."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)
