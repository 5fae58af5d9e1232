"""Word counts and the like: many columns, nearly all of them 0 in nearly every record.

Standardising makes the rarest of them look strongest, since two words that occur once, in the same record, are
perfectly correlated. So such columns are weighed as text retrieval weighs them.
"""

import numpy as np

from eigenstream.answers.spectrum import Spectrum
from eigenstream.arrays import Floats

_LEAST_COLUMNS = 50
_SPARSE = 0.1  # A column is sparse if it is 0 in nine records of ten, and data is if four columns of five are.
_SPARSE_COLUMNS = 0.8


def term_weights(spectrum: Spectrum) -> Floats | None:
    """(kept,) each column's mean tf-idf, or None unless the columns are sparse counts.

    A column that is no count, such as a price beside the words, weighs as much as the 50th best word.
    """
    summary, columns = spectrum.summary, spectrum.columns
    numbers = spectrum.varying & ~spectrum.indicator
    if not spectrum.standardised or numbers.sum() < _LEAST_COLUMNS:
        return None
    density = np.clip(summary.nonzero_share[columns], np.finfo(float).tiny, 1.0)
    counts = numbers & (summary.minimum[columns] == 0)
    if (counts & (density < _SPARSE)).sum() < _SPARSE_COLUMNS * numbers.sum():
        return None
    weights = np.where(counts, summary.mean[columns] * -np.log(density), 0.0)
    return np.where(counts | ~spectrum.varying, weights, np.sort(weights[counts])[-_LEAST_COLUMNS:][0])
