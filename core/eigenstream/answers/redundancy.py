"""Features that a few others reconstruct, and which can therefore be dropped."""

from typing import NamedTuple

import numpy as np

from eigenstream.answers.covariance import RECONSTRUCTED, ROUNDING, Covariance, Partial
from eigenstream.answers.spectrum import Indices, Mask, first_largest

_MOST_SOURCES = 32
# With about as many features as records, all of them together reconstruct each one. These bound the search then.
_MOST_FAILURES = 32
_RECORDS_PER_SOURCE = 5
_FALSE_FINDS = 1e-3


class Redundancy(NamedTuple):
    """The features that reconstruct one, the most telling first, and the share of its variance that they do."""

    of: list[int]
    r2: float


def find_redundant(covariance: Covariance, preferred: Indices, most: int) -> dict[int, Redundancy]:
    """Up to `most` features that can all be dropped at once, since none of them helps to reconstruct another.

    Each is reconstructed from features before it: the `preferred` ones in their order, and then the others.
    """
    spectrum = covariance.spectrum
    place = len(preferred) + np.arange(spectrum.n_features)
    place[preferred] = np.arange(len(preferred))
    columns = np.argsort(place[spectrum.feature], kind="stable")
    collinear = covariance.collinear(columns[spectrum.varying[columns]])
    suspect = spectrum.by_feature(spectrum.varying & ~collinear) == 0
    suspect &= spectrum.by_feature(collinear) > 0
    copied = spectrum.by_feature(covariance.copied()) > 0 if suspect.any() else suspect

    found: dict[int, Redundancy] = {}
    kept, failures = np.ones(spectrum.n_features, dtype=bool), 0
    for feature in sorted(np.flatnonzero(suspect).tolist(), key=lambda feature: place[feature]):
        if len(found) == most:
            break
        if failures >= _MOST_FAILURES and not copied[feature]:
            continue
        limit = _MOST_SOURCES if failures < _MOST_FAILURES else 1
        if redundancy := _reconstruct(covariance, feature, kept & (place < place[feature]), limit):
            found[feature], kept[feature] = redundancy, False
        else:
            failures += 1
    return found


def _reconstruct(covariance: Covariance, feature: int, allowed: Mask, most: int) -> Redundancy | None:
    """Add the most telling of the `allowed` features, up to `most` of them, until they reconstruct `feature`."""
    spectrum = covariance.spectrum
    records, choices = spectrum.summary.effective_records, max(int(allowed.sum()), 1)
    (own,) = np.nonzero((spectrum.feature == feature) & spectrum.varying)
    partial, cross, sources = Partial(covariance), covariance.rows(own), list[int]()
    while len(sources) < most and allowed.any() and (partial.rank + 1) * _RECORDS_PER_SOURCE <= records:
        usable = partial.variance > ROUNDING
        gains = np.einsum("cm,cm->m", cross, cross) * usable / np.maximum(partial.variance, ROUNDING)
        source = int(first_largest(np.where(allowed, spectrum.by_feature(gains * spectrum.variance), -1.0)))
        sources.append(source)
        allowed[source] = False
        for column in np.flatnonzero(spectrum.feature == source):
            if (step := partial.remove(int(column))) is not None:
                cross -= np.outer(step[own], step)
        left = float(partial.variance[own].sum() / covariance.variance[own].sum())
        if left <= 1 - RECONSTRUCTED:
            # The log of how many sets of as many unrelated features would leave as little, by chance.
            chance = len(sources) * np.log(choices) + (records - 1 - partial.rank) / 2 * np.log(max(left, ROUNDING))
            return Redundancy(sources, 1 - left) if chance < np.log(_FALSE_FINDS) else None
    return None
