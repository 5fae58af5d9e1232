"""Screens for values and features that would take over a ranking: spikes and counters."""

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats, Rows
from eigenstream.summary import columns as c

_ENOUGH_VALUES = 5
_LEAST_RISES = 64
_RISING_SHARE = 0.99


def find_counters(table: Floats) -> NDArray[np.bool_]:
    """(m,): the features that all but always rise, as ids and clocks do."""
    rises: Floats = table[c.RISES]
    falls: Floats = table[c.FALLS]
    return rises >= np.maximum(_LEAST_RISES, _RISING_SHARE * (rises + falls))


def find_spikes(rows: Rows, block: Floats, earlier: Floats, limit: float) -> NDArray[np.bool_] | None:
    """Mark the values that lie more than `limit` ranges from their block's median.

    Args:
        rows: (n, m), the block.
        block, earlier: (HEIGHT, m), the statistics of these rows and of all before them.

    Returns:
        (n, m), or None if there is no spike.
    """
    known_range = np.fmax(earlier[c.MAXIMUM] - earlier[c.MINIMUM], 0.0)
    extent = np.fmax(block[c.MAXIMUM], earlier[c.MAXIMUM]) - np.fmin(block[c.MINIMUM], earlier[c.MINIMUM])
    (suspects,) = (extent / limit > known_range).nonzero()
    if not suspects.size:
        return None
    values = rows[:, suspects].astype(np.float64, copy=False)
    median, usual_range = _usual(values, earlier[:, suspects], known_range[suspects])
    found = (np.abs(values - median) / limit > usual_range) & (usual_range > 0)
    if not found.any():
        return None
    spikes = np.zeros(rows.shape, np.bool_)
    spikes[:, suspects] = found
    return spikes


def _usual(values: Floats, earlier: Floats, known_range: Floats) -> tuple[Floats, Floats]:
    """Each column's median and the range to measure against, which is 0 where there is too little to tell."""
    few = (values == values).sum(axis=0) < _ENOUGH_VALUES
    # A lone value is its own median, so two witnesses join it. The mean outvotes a glitch; the latest
    # value, screened or not, sides with a new level once that has been seen.
    witnesses = np.where(few, earlier[[c.MEAN, c.LAST_RAW]], np.nan)
    ordered = np.sort(np.concatenate([values, witnesses]), axis=0)
    last = (ordered == ordered).sum(axis=0) - 1
    each = np.arange(len(last))
    median = (ordered[last // 2, each] + ordered[(last + 1) // 2, each]) / 2
    dropped = np.where(few, 0, np.maximum(1, (last + 1) // 100))
    own_range = ordered[last - dropped, each] - ordered[dropped, each]
    settled = earlier[c.MOVES] >= _ENOUGH_VALUES - 1
    return median, np.where(few, known_range * settled, np.maximum(known_range, own_range))
