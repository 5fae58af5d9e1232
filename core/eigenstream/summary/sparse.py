"""The statistics and the centring of a sparse block, in time that grows with its nonzero values."""

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from eigenstream.arrays import Floats, Matrix
from eigenstream.sketch.sparse import SparseRows
from eigenstream.summary import columns as c

# Above this share of nonzero values, dense products are faster than sparse ones.
_MOST_FILLED = 0.05


def is_sparse(rows: Matrix) -> bool:
    """Whether few enough of the values are not 0, and none is missing."""
    values = rows if isinstance(rows, np.ndarray) else rows.data
    most = _MOST_FILLED * rows.shape[0] * rows.shape[1]
    # The first rows of a dense block already hold too many.
    if np.count_nonzero(values[: len(values) // 16 + 1]) > most:
        return False
    return np.count_nonzero(values) <= most and not np.isnan(values.sum())


def scan_sparse(rows: csr_array, weights: Floats, earlier: Floats) -> Floats:
    """The table, (HEIGHT, m), of (n, m) rows with these (n,) weights. The whole block is taken as one chunk."""
    n, m = rows.shape
    table = np.repeat(c.UNSEEN, m, axis=1)
    if not n:
        return table
    column, value, weight = rows.indices, rows.data, np.repeat(weights, np.diff(rows.indptr))
    total, nonzero = weights.sum(), np.bincount(column, minlength=m)
    low, high = np.where(nonzero < n, 0.0, np.inf), np.where(nonzero < n, 0.0, -np.inf)
    np.minimum.at(low, column, value)
    np.maximum.at(high, column, value)
    mean = np.where(low == high, low, np.bincount(column, weight * value, m) / total)
    of_zeros = np.maximum(total - np.bincount(column, weight, m), 0.0) * (nonzero < n)
    table[c.M2] = table[c.WITHIN] = np.bincount(column, weight * (value - mean[column]) ** 2, m) + of_zeros * mean**2
    table[c.OBSERVED], table[c.VALUES], table[c.NONZERO], table[c.MEAN] = total, n, nonzero, mean
    table[c.FRACTIONS] = np.bincount(column, value != np.floor(value), m) > 0
    table[c.MINIMUM], table[c.MAXIMUM], table[c.LOW], table[c.HIGH] = low, high, low, high
    table[c.LOW_WEIGHT] = table[c.HIGH_WEIGHT] = weights.max()

    before = np.where(np.isnan(earlier[c.LAST]), rows[:1].toarray(), earlier[c.LAST])
    steps = rows - vstack([csr_array(before), rows[:-1]], format="csr")
    table[c.STEPS] = np.bincount(steps.indices, np.repeat(weights, np.diff(steps.indptr)) * steps.data**2, m)
    table[c.MOVES] = np.bincount(steps.indices, minlength=m)
    table[c.RISES] = np.bincount(steps.indices, steps.data > 0, m)
    table[c.LIVE] = total * (table[c.MOVES] > 0)
    table[c.WAIT] = earlier[c.WAIT] + n * (table[c.MOVES] + earlier[c.MOVES] == 0)
    table[c.LAST] = table[c.LAST_RAW] = rows[-1:].toarray()
    return table


def centre_sparse(rows: csr_array, weights: Floats, table: Floats) -> SparseRows:
    """sqrt(weight) * (value - mean) of the rows that `table` describes."""
    n, m = rows.shape
    offset, roots = table[c.MEAN].copy(), np.sqrt(weights)
    # The mean of a filled column may dwarf its spread. It is subtracted now, before any product can round it in.
    (filled,) = (table[c.NONZERO] == n).nonzero()
    if filled.size:
        rows = rows - csr_array(
            (np.tile(offset[filled], n), np.tile(filled, n), np.arange(n + 1) * filled.size), (n, m)
        )
        offset[filled] = 0.0
    return SparseRows(diags_array(roots) @ rows, roots, offset)
