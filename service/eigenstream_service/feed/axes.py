"""A PCA snapshot's axes, as the views show them."""

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.messages.pca import PcaResult


def has_axes(result: PcaResult) -> bool:
    """A stream's first snapshot may cover a record or two, and hold nothing but zeros."""
    return result.status != "warming_up" and any(result.explained_variance_ratio)


def above_noise(result: PcaResult) -> int:
    """How many of the leading axes are real. An older release does not say, and then none is marked as noise."""
    return len(result.components) if result.n_significant is None else result.n_significant


def loadings(result: PcaResult) -> NDArray[np.float64]:
    """(features, axes): each unit-length axis times its standard deviation. Under standard scaling, correlations."""
    axes = np.reshape(result.components, (len(result.components), len(result.features)))
    found: NDArray[np.float64] = axes.T * np.sqrt(np.maximum(0, result.explained_variance))
    return found
