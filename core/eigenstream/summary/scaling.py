"""What each feature is divided by, so that no unit counts for more than another."""

import numpy as np

from eigenstream.arrays import Floats
from eigenstream.summary import columns as c
from eigenstream.summary.config import SummaryConfig

_LEAST_VARIANCE = 1e-300  # Its reciprocal must be finite.


def spreads(table: Floats, weight: float) -> Floats:
    """(m,): the standard deviations over records of this total weight, with missing values standing at the mean."""
    variance = table[c.M2] / (weight or 1.0)
    return np.where(variance > _LEAST_VARIANCE, np.sqrt(variance), 0.0)


def shrink_scale(table: Floats, weight: float, config: SummaryConfig) -> Floats:
    """(m,): the scale in which a sketch shrinks; 0 for a constant. Any scale keeps the error bound true."""
    spread = spreads(table, weight)
    return spread if config.standardises else np.sign(spread)
