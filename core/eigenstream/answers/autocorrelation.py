"""Slow features, whose records repeat each other, so that unrelated ones can be strongly correlated by chance."""

import numpy as np
from scipy.special import ndtri

from eigenstream.answers.covariance import Covariance
from eigenstream.answers.spectrum import Mask, Spectrum
from eigenstream.arrays import Floats
from eigenstream.summary.config import CHUNK_ROWS

_SLOW = 0.25  # Below this autocorrelation, chance correlations are less than 7% larger than they would be.
# Unless a typical slow feature is this slow, long memory more often means a file that is sorted by some class.
_VERY_SLOW = 0.9
_ENOUGH_CHUNKS = 8  # With fewer, their means can show that a feature is slower than it seems, but not faster.
_FALSE_RELATIONS = 0.003  # For the whole stream.
_FEW_RECORDS = 3  # The limit doubles for a pair that amounts to so few records, which is as two random walks do.
_MOST_COMPARED = 1024


def slow_features(spectrum: Spectrum) -> Mask:
    """(kept,) the columns whose successive values are alike. A few records cannot tell that from being sorted."""
    return (_autocorrelation(spectrum) > _SLOW) & (spectrum.summary.effective_records >= CHUNK_ROWS)


def unrelated(covariance: Covariance, suspects: Mask) -> Mask:
    """(kept,) those of the `suspects` that no other feature is more correlated with than chance allows.

    By Bartlett's formula, two series with autocorrelations r(t) and s(t) tell as much about their correlation
    as n / (1 + 2 * sum of r(t) * s(t)) independent records would.
    """
    spectrum = covariance.spectrum
    share, decay = _slow_parts(spectrum)
    count = spectrum.varying.sum()
    limit = ndtri(_FALSE_RELATIONS / max(count * (count - 1), 2)) ** 2
    variance = np.where(spectrum.varying, covariance.variance, np.inf)
    found = np.zeros(len(variance), dtype=bool)
    (columns,) = np.nonzero(suspects)
    # In pieces, so that memory does not grow with the square of the width.
    for piece in np.array_split(columns, 1 + len(columns) * len(variance) // _MOST_COMPARED**2):
        squares = covariance.rows(piece) ** 2 / np.outer(variance[piece], variance)
        squares[spectrum.feature[piece, None] == spectrum.feature] = 0.0
        shares, decays = np.outer(share[piece], share), np.outer(decay[piece], decay)
        records = spectrum.summary.effective_records / (1 + 2 * shares * decays / (1 - decays))
        # This is t^2 > limit, where what is left unexplained is measured in the slow parts alone.
        left = np.maximum(1 - squares / shares, 0.0)
        found[piece] = ~(records * squares > limit * (1 + _FEW_RECORDS / records) * left).any(axis=1)
    return found


def _autocorrelation(spectrum: Spectrum) -> Floats:
    """(kept,) the correlation of each value with the one before, or 0 if it is negative."""
    summary = spectrum.summary
    most = 1 - 1 / max(summary.effective_records, 1.0)
    return np.clip(summary.autocorrelation[spectrum.columns] * spectrum.varying, 0.0, most)


def _slow_parts(spectrum: Spectrum) -> tuple[Floats, Floats]:
    """Each column as white noise plus a slow part, with an autocorrelation of share * decay^t at lag t.

    The two (kept,) are fitted to the autocorrelation at lag 1 and to the variance of the chunks' means.
    """
    summary, columns = spectrum.summary, spectrum.columns
    first = _autocorrelation(spectrum)
    share, decay = np.ones_like(first), first.copy()
    (slow,) = np.nonzero(first > _SLOW)
    if np.median(first[slow]) < _VERY_SLOW:
        return share, decay
    between = 1 - summary.within[columns[slow]] / summary.m2[columns[slow]]
    decays = 1 - np.geomspace(1 - _SLOW, 1 / summary.effective_records, 128)
    lags = np.arange(1, CHUNK_ROWS)
    carried = 2 * decays[:, None] ** lags @ (CHUNK_ROWS - lags) / CHUNK_ROWS**2
    shares = np.minimum(first[slow, None] / decays, 1.0)
    best = np.abs(1 / CHUNK_ROWS + shares * carried - between[:, None]).argmin(axis=1)
    decay[slow] = decays[best]
    if summary.effective_records < _ENOUGH_CHUNKS * CHUNK_ROWS:
        decay = np.maximum(decay, first)
    share[slow] = np.minimum(first[slow] / decay[slow], 1.0)
    return share, decay
