"""The noise floor: how strong a direction of unrelated features can be by chance."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainccinv

from eigenstream.answers.spectrum import MAX_DIRECTIONS, Mask, Spectrum
from eigenstream.arrays import Floats

# How many Tracy-Widom widths the floor lies above the Marchenko-Pastur edge. In simulations of 2 to 500
# features and 12 to 3,000 records, noise then passes it in under 1 stream in 100.
_WIDTHS = 2.8
# Correlations lie within -1 and 1, which keeps the noise of few features or few records lower. Fitted likewise.
_FEW_FEATURES, _FEW_RECORDS = 1.6, 2.6
_CLEAR_DEVIATIONS = 3  # In Davidson and Szarek's bound on the largest singular value of noise.
_FALSE_PAIRS = 2e-4  # For the whole stream.
_PLAIN_PAIR = 0.5  # Rare flags reach weaker correlations more often than normal theory says.
_COPY, _LIVELY_MOVES = 0.999, 9  # Nine changes take at least five records off the usual value.
_EXTREMES = 2  # How many extreme records of two features may coincide.


class Directions(NamedTuple):
    """Eigenvalues (k,), unit vectors (k, kept), and how far each value stands above the noise floor (k,)."""

    values: Floats
    vectors: Floats
    margins: Floats


def noise_edge(spectrum: Spectrum, observed: Floats | float = 1.0) -> Floats:
    """The largest eigenvalue that independent, light-tailed features reach, if this share of them is observed."""
    count = spectrum.dimensions(spectrum.varying).sum()
    records = np.maximum(spectrum.summary.effective_records * np.asarray(observed) - 1, 1.0)
    others = max(count - 1, 1.0) if spectrum.standardised else max(count, 1.0)
    root = 1 + np.sqrt(others / records)
    width = root * np.cbrt(records**-0.5 + others**-0.5) / np.sqrt(records)
    widths: Floats | float = _WIDTHS
    if spectrum.standardised:
        widths = (_WIDTHS - _FEW_FEATURES / np.sqrt(others)) * np.maximum(1 - _FEW_RECORDS / np.sqrt(records), 0.25)
    edge: Floats = _mean_variance(spectrum) * (root**2 + widths * width)
    return edge


def above_noise(spectrum: Spectrum, count: int = MAX_DIRECTIONS, pairs: bool = False) -> Directions:
    """Up to `count` directions that clear the noise floor. With `pairs`, every column is known to be `paired`."""
    summary = spectrum.summary
    values, vectors = spectrum.leading(max(count, MAX_DIRECTIONS))
    shares = vectors**2
    # Features that are missing together have fewer records in which to disagree.
    observed = np.minimum(shares @ summary.observed[spectrum.columns] / (summary.total_weight or 1.0), 1.0)
    floor = 1 + _PLAIN_PAIR / 2 if pairs else noise_edge(spectrum, observed) + shares @ _one_record(spectrum)
    margins = values - floor
    chosen = np.flatnonzero(margins > 0)[:count]
    return Directions(values[chosen], vectors[chosen], margins[chosen])


def clear_of_noise(spectrum: Spectrum, directions: Directions) -> Directions:
    """Those of the directions that clear a wider floor. Just above the floor, a vector is mostly noise."""
    records, count = max(spectrum.summary.effective_records, 1.0), spectrum.varying.sum()
    edge = _mean_variance(spectrum) * (1 + (np.sqrt(count) + _CLEAR_DEVIATIONS) / np.sqrt(records)) ** 2
    extremes = directions.vectors**2 @ np.minimum(spectrum.reach**2 / records, spectrum.variance)
    clear = directions.values > edge + extremes
    return Directions(*(each[clear] for each in directions))


def paired(spectrum: Spectrum) -> Mask:
    """(kept,) the standardised columns that one column of another feature is correlated with beyond doubt.

    Among many features or few records, a single pair makes too weak a direction to clear the floor.
    """
    summary, count = spectrum.summary, spectrum.varying.sum()
    observed = summary.observed[spectrum.columns] / summary.total_weight
    chance = _FALSE_PAIRS / max(count * (count - 1) / 2, 1)
    limit = np.sqrt(betainccinv(0.5, np.maximum(summary.effective_records * observed - 2, 0.1) / 2, chance))
    inverse = np.divide(1.0, np.sqrt(spectrum.variance), out=np.zeros(len(limit)), where=spectrum.varying)
    extreme = np.sqrt(_one_record(spectrum)) * inverse
    correlation = np.abs(spectrum.covariance() * np.outer(inverse, inverse))
    beyond = correlation - _EXTREMES * np.outer(extreme, extreme) > np.maximum.outer(limit, limit).clip(_PLAIN_PAIR)
    # No few records make copies of two features that change often.
    lively = (summary.moves[spectrum.columns] >= _LIVELY_MOVES) & (extreme < _PLAIN_PAIR**0.5)
    related = beyond | ((correlation > _COPY) & np.outer(lively, lively))
    return np.asarray((related & (spectrum.feature != spectrum.feature[:, None])).any(axis=1))


def _mean_variance(spectrum: Spectrum) -> float:
    """Per dimension. Standardising makes it 1 for a category too."""
    count = max(spectrum.dimensions(spectrum.varying).sum(), 1.0)
    return 1.0 if spectrum.standardised else float(spectrum.variance[spectrum.varying].sum() / count)


def _one_record(spectrum: Spectrum) -> Floats:
    """(kept,) what the most extreme record adds to each variance, beyond what any light-tailed sample has.

    Heavy tails and rare flags have such records, and two of them may coincide.
    """
    records = max(spectrum.summary.effective_records, 1.0)
    excess = spectrum.reach**2 - np.log(records) * spectrum.variance
    added: Floats = np.clip(excess / records, 0.0, spectrum.variance)
    return added
