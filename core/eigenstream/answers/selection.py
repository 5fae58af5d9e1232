"""Pick features that do not repeat each other."""

import numpy as np

from eigenstream.answers.spectrum import Indices, Mask, first_largest
from eigenstream.arrays import Floats

# An exact copy has no noise of its own, and would leave nothing but rounding to choose by.
_LEAST_NOISE = 1e-6


def select_features(values: Floats, vectors: Floats, variance: Floats, varying: Mask, count: int) -> Indices:
    """Greedily pick up to `count` columns, each the one that says most about what is still unknown.

    The directions (`values` (k,), `vectors` (k, m)) are hidden factors, and each feature is a noisy
    reading of them, with `variance` (m,) in all. Only `varying` columns are picked.
    """
    loadings = np.sqrt(values)[:, None] * vectors
    unknown = np.einsum("km,km->m", loadings, loadings)
    noise = np.maximum(variance - unknown, _LEAST_NOISE * variance) + np.finfo(float).tiny
    # Column j of `remaining` is P a[j], where P is the factors' covariance given the picks so far.
    remaining = loadings.copy()
    free = varying.copy()
    picks = []
    for _ in range(min(count, int(free.sum()))):
        gain = np.einsum("km,km->m", remaining, remaining) / (unknown + noise)
        pick = int(first_largest(np.where(free, gain, -1.0)))
        picks.append(pick)
        free[pick] = False
        step = remaining[:, pick] / np.sqrt(unknown[pick] + noise[pick])
        overlap = step @ loadings
        remaining -= np.outer(step, overlap)
        unknown = np.maximum(unknown - overlap**2, 0.0)
    return np.array(picks, dtype=np.intp)
