"""Times far ahead. Ages run from the newest time, so one wrong clock would make every other record old."""

import numpy as np

from eigenstream.arrays import Floats

FAR_AHEAD = 4
"""In half-lives. A record further ahead than this outweighs 16 of the others."""
RECENT = 16
"""How many times a summary keeps from one block to the next."""
BUSY = 8
"""It takes so many records, close together, to say what the time is."""
_MOST_AHEAD = 1 / 8  # A larger share of the records may well be the ones that are right.


def plausible(times: Floats, recent: Floats, newest: float | None, half_life: float) -> Floats:
    """`times`, (n,), with each that is far ahead replaced by the latest time before it.

    Times are far ahead if they are few, a silence of `FAR_AHEAD` half-lives parts them from the rest, and either
    there is only one or the stream goes on at the earlier time after them.

    Args:
        recent: The times that came before these, as they were given.
        newest: The latest time that has been believed so far.
    """
    both, silence = np.concatenate([recent, times]), FAR_AHEAD * half_life
    if both.max() - both.min() <= silence:
        return times
    ordered = np.sort(both)
    first = max(BUSY, len(both) - max(1, int(_MOST_AHEAD * len(both))))
    for edge in first + np.flatnonzero(np.diff(ordered[first - 1 :]) > silence):
        top = ordered[edge - 1]
        if top - ordered[edge - BUSY] > silence or (newest is not None and ordered[edge] - newest <= silence):
            continue
        ahead = both > top
        count = len(both) - edge
        if count == 1 or np.count_nonzero(~ahead[ahead.argmax() :]) >= count:
            so_far = np.maximum.accumulate(np.where(ahead, ordered[0], both))
            return np.where(ahead, so_far, both)[len(recent) :]
    return times
