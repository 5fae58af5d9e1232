"""The T2 and Q that about 1 in 100 ordinary records exceeds, if the records are roughly normal."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtri

from eigenstream.answers.covariance import ROUNDING, Covariance
from eigenstream.answers.importance import is_warm
from eigenstream.answers.noise import above_noise
from eigenstream.answers.pca import Axes, bessel
from eigenstream.answers.spectrum import Spectrum

EXCEEDED = 0.01
# Axes that leave less than this share of one average feature's variance leave Q nothing to measure but rounding.
_NEXT_TO_NOTHING = 1e-3


class Limits(NamedTuple):
    """The two limits, or None while there are too few records."""

    t2: float | None
    q: float | None


def significant_axes(spectrum: Spectrum) -> int:
    """How many of the leading axes stand above noise."""
    return len(above_noise(spectrum).values) if is_warm(spectrum.summary) else 0


def axes_for_q(spectrum: Spectrum, axes: Axes, significant: int) -> int:
    """Off how many leading axes to measure Q: all, or if they leave next to nothing, the `significant` ones."""
    left = (1 - np.cumsum(np.append(0.0, axes.explained_variance_ratio))) * np.count_nonzero(spectrum.variance)
    most = max(int(np.count_nonzero(left > _NEXT_TO_NOTHING)) - 1, 0)
    return most if most == len(axes.components) else min(significant, most)


def control_limits(spectrum: Spectrum, axes: Axes, q_axes: int, ddof: float = 1) -> Limits:
    """For T2 along all the axes that have variance, and Q off the first `q_axes`."""
    records, ratios = spectrum.summary.effective_records, axes.explained_variance_ratio
    count = int(np.count_nonzero(axes.real))
    if not is_warm(spectrum.summary) or not count or records <= count + 1:
        return Limits(None, None)
    t2 = count * (records**2 - 1) / (records * (records - count)) * fdtri(count, records - count, 1 - EXCEEDED)

    # Box's approximation: a chi-squared curve with Q's own mean and variance. Sums are in units of the total.
    first = max(1 - ratios[:q_axes].sum(), 0.0)
    if first < ROUNDING:
        return Limits(float(t2), None)
    covariance, total = Covariance.of(spectrum), spectrum.variance.sum()
    weights = (covariance.spectrum.scale / spectrum.scale) ** 2 * spectrum.varying / total
    offset = (spectrum.summary.mean[spectrum.columns] - spectrum.center) / spectrum.scale / np.sqrt(total)
    along = offset * np.sqrt(weights)
    squares = weights @ covariance.squares(weights) + 2 * along @ covariance.times(along) + (offset @ offset) ** 2
    # A sample's eigenvalues spread wider than the true ones, by the last term.
    second = squares - (ratios[:q_axes] ** 2).sum() - first**2 / records
    second = np.clip(second, first**2 / (len(weights) - q_axes), first**2)
    # New records lie further off the axes than those that they were fitted to.
    optimism = (records + q_axes) / (records - q_axes)
    q = second / first * chdtri(first**2 / second, EXCEEDED) * optimism * total * bessel(spectrum.summary, ddof)
    return Limits(float(t2), float(q))
