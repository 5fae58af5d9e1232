"""A spreadsheet's closing row of totals, which would pass for one huge record."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.files.pieces import Reading, TablePiece

_LEAST_ROWS = 5


def without_totals(tables: Iterable[TablePiece], reading: Reading) -> Iterator[TablePiece]:
    """Pass tables on, less a last row that is the sum of the rows above it in most columns."""
    sums: dict[str, float] = {}
    rows, held = 0, None
    for table in filter(len, tables):
        if held:
            yield held
        held, rows = table, rows + len(table)
        for name, total in zip(table.names, _sums(table.values).tolist(), strict=True):
            sums[name] = sums.get(name, 0.0) + total
    if not held:
        return
    last = held.values[-1]
    telling = np.isfinite(last) & (np.abs(last) > 1)
    above = np.array([sums[name] for name in held.names])[telling] - last[telling]
    matches = np.isclose(last[telling], above, rtol=1e-3).sum()
    if rows > _LEAST_ROWS and matches >= max(2, telling.sum() / 2):
        reading.notes.append(f"Skipped line {held.lines[-1]}, which holds the totals of the lines above it.")
        held = held[:-1]
    yield held


def _sums(values: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        sums: NDArray[np.float64] = values.sum(axis=0)
        return np.nansum(values, axis=0) if np.isnan(sums).any() else sums
