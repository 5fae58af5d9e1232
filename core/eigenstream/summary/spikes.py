"""Spikes: lone values so far from all others that they would take over every result."""

import numpy as np

from eigenstream.arrays import Flags, Floats
from eigenstream.summary import columns as c
from eigenstream.summary.block import Block

_ENOUGH_VALUES = 5  # With fewer, a block's own median and range say nothing.
_LASTING = 8  # So many far values in a row are a level, not a glitch.


def set_spikes_aside(block: Block, earlier: Floats, known_range: Floats, limit: float) -> None:
    """Count as missing each value that lies more than `limit` ranges of the other values from the block's median.

    Args:
        earlier: (HEIGHT, m), the statistics of the records before the block.
        known_range: (m,), their range; NaN where they had no value.
    """
    table = block.table
    extent = np.fmax(table[c.MAXIMUM], earlier[c.MEAN]) - np.fmin(table[c.MINIMUM], earlier[c.MEAN])
    # Whole numbers that vary at all have a range of at least 1.
    (suspects,) = (extent / limit > np.fmax(known_range, table[c.FRACTIONS] + earlier[c.FRACTIONS] == 0)).nonzero()
    if not suspects.size:
        return
    least, most = block.ordinary_range(suspects)
    suspects = suspects[~(extent[suspects] / limit <= most - least)]
    found = _find(block.values(suspects), earlier[:, suspects], np.nan_to_num(known_range[suspects]), limit)
    if found.any():
        block.set_aside(suspects, found)
        block.table[c.SPIKES, suspects] = found.sum(axis=1)
        block.table[c.LAST_RAW] = table[c.LAST_RAW]


def _find(values: Floats, earlier: Floats, known_range: Floats, limit: float) -> Flags:
    """(k, n): the spikes among the values (k, n) of k features."""
    median, usual_range = _usual(values, earlier, known_range)
    distance = np.abs(values - median[:, None]) / limit
    found: Flags = (distance > usual_range[:, None]) & (usual_range > 0)[:, None]
    for k in np.flatnonzero(found.any(axis=1)):
        present = values[k] == values[k]
        run = np.convolve(found[k, present], np.ones(_LASTING, np.intp))
        found[k] &= run.max() < _LASTING
        # A heavy tail climbs by steps: each value that is let in widens the range for the next.
        while len(others := values[k, present & ~found[k]]):
            still = found[k] & (distance[k] > np.ptp(others))
            if still.sum() == found[k].sum():
                break
            found[k] = still
    return found


def _usual(values: Floats, earlier: Floats, known_range: Floats) -> tuple[Floats, Floats]:
    """Each feature's median and the range to measure against, which is 0 where there is too little to tell."""
    few = (values == values).sum(axis=1) < _ENOUGH_VALUES
    # A lone value is its own median, so two earlier ones join it. The mean outvotes a glitch; the latest
    # value, screened or not, sides with a new level once that has been seen.
    witnesses = np.where(few, earlier[[c.MEAN, c.LAST_RAW]], np.nan)
    ordered = np.sort(np.concatenate([values, witnesses.T], axis=1))
    last = (ordered == ordered).sum(axis=1) - 1
    each = np.arange(len(last))
    median = (ordered[each, last // 2] + ordered[each, (last + 1) // 2]) / 2
    dropped = np.where(few, 0, np.maximum(1, (last + 1) // 100))
    own_range = ordered[each, last - dropped] - ordered[each, dropped]
    varied = earlier[c.MOVES] >= _ENOUGH_VALUES - 1
    return median, np.where(few, known_range * varied, np.maximum(known_range, own_range))
