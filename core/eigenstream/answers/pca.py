"""Principal axes of the weighted covariance, with signs that stay put."""

from dataclasses import dataclass

import numpy as np

from eigenstream.answers.spectrum import Mask, Spectrum, first_largest
from eigenstream.arrays import Floats
from eigenstream.summary.summary import Summary


@dataclass(frozen=True)
class Axes:
    """A record x (kept,) projects to `components @ ((x - mean) / scale)`."""

    mean: Floats
    scale: Floats
    components: Floats
    """(k, kept): orthonormal rows, strongest first."""
    explained_variance: Floats
    explained_variance_ratio: Floats
    error_bound: float
    sketch_size: int

    @property
    def real(self) -> Mask:
        """(k,) the axes whose variance is more than rounding error."""
        variance = self.explained_variance
        real: Mask = variance > variance.max(initial=0.0) * np.finfo(float).eps * max(len(self.mean), 16)
        return real


def bessel(summary: Summary, ddof: float) -> float:
    """n / (n - ddof) over the records of positive weight, or 1 while they are too few."""
    records = summary.weighted_records
    return records / (records - ddof) if records > ddof else 1.0


def principal_axes(spectrum: Spectrum, n_components: int, ddof: float = 1, previous: Floats | None = None) -> Axes:
    """The leading `n_components` axes, or as many as the kept columns and a shrinking sketch allow.

    Each axis points the way of the one of the same rank in `previous` (k', kept). Without one, its
    largest loading is positive.
    """
    count = min(n_components, len(spectrum.columns), spectrum.sketch_size)
    values, vectors = spectrum.leading(count)
    values = np.pad(values, (0, count - len(values)))
    correction = bessel(spectrum.summary, ddof)
    return Axes(
        mean=spectrum.center,
        scale=spectrum.scale,
        components=_orient(_complete(vectors, count), previous),
        explained_variance=values * correction,
        explained_variance_ratio=np.minimum(values / (spectrum.variance.sum() or 1.0), 1.0),
        error_bound=spectrum.error_bound * correction,
        sketch_size=spectrum.sketch_size,
    )


def _complete(vectors: Floats, count: int) -> Floats:
    """Extend orthonormal rows to `count` of them, where the data spans fewer directions."""
    found, width = vectors.shape
    if found == count:
        return vectors
    axes = np.vstack([vectors, np.zeros((count - found, width))])
    uncovered = 1 - np.einsum("km,km->m", vectors, vectors)
    for row in range(found, count):
        column = first_largest(uncovered)
        axis = -axes[:row, column] @ axes[:row]
        axis[column] += 1
        axes[row] = axis / np.linalg.norm(axis)
        uncovered -= axes[row] ** 2
    return axes


def _orient(axes: Floats, previous: Floats | None) -> Floats:
    if axes.size == 0:
        return axes
    lean = axes[np.arange(len(axes)), first_largest(np.abs(axes))]
    if previous is not None:
        shared = min(len(axes), len(previous))
        agreement = np.einsum("km,km->k", axes[:shared], previous[:shared])
        lean[:shared] = np.where(agreement == 0, lean[:shared], agreement)
    return axes * np.where(lean < 0, -1.0, 1.0)[:, None]
