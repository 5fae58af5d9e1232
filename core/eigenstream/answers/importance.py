"""Feature importance: ridge regression of the features onto the stream's leading directions.

After Huang, Yoo and Kasiviswanathan, "Unsupervised Feature Selection on Data Streams", CIKM 2015.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from eigenstream.answers.selection import select_features
from eigenstream.answers.spectrum import MAX_DIRECTIONS, Indices, Spectrum, orthogonal_rows
from eigenstream.arrays import Floats

Status = Literal["ok", "warming_up", "no_structure"]

WARM_UP_RECORDS = 10
_RIDGE = 8.0
_CLASSIC_COMPONENTS = 10
_WANDERING_AUTOCORRELATION = 0.8
_WANDERING_RECORDS = 32


@dataclass(frozen=True)
class Ranking:
    """How much each kept column takes part in the variation that the columns share."""

    status: Status
    scores: Floats
    """(kept,) as the method gives them: raw in classic mode, and otherwise the same as `importance`."""
    importance: Floats
    """(kept,) non-negative, summing to 1."""
    n_components: int
    error_bound: float
    sketch_size: int
    sketch_too_small: bool
    """Nothing was found, and the sketch lost enough to have hidden something."""
    wandering: Indices
    """Columns whose successive values are so alike that they can seem related by chance."""
    _spectrum: Spectrum = field(repr=False)
    _directions: tuple[Floats, Floats] | None = field(repr=False)

    def select(self, count: int) -> Indices:
        """Up to `count` of the kept columns that do not repeat each other, best first; never a constant."""
        spectrum = self._spectrum
        values, vectors = self._directions or spectrum.leading(max(self.n_components, 1))
        return select_features(values, vectors, spectrum.variance, spectrum.varying, count)


def rank(spectrum: Spectrum, n_components: int | None = None) -> Ranking:
    """Score the kept columns on at most `n_components` directions, by the method that the config names."""
    summary = spectrum.summary
    # Ten equal weights must count as ten, however their sums round.
    warm = summary.effective_records >= WARM_UP_RECORDS - 1e-6
    scores, used, directions = np.zeros(len(spectrum.columns)), 0, None
    error_bound, sketch_size = spectrum.error_bound, spectrum.sketch_size
    if summary.config.classic:
        scores, used = _classic_scores(summary.classic_factor[:, spectrum.columns], n_components)
        error_bound = float(summary.classic_error / (summary.total_weight or 1.0))
        sketch_size = len(summary.classic_factor)
    elif warm:
        values, vectors, margins = spectrum.above_noise(n_components or MAX_DIRECTIONS)
        if used := len(values):
            strength = margins / margins.max()
            scores = np.sqrt(strength / (strength + _RIDGE) ** 2 @ vectors**2) * spectrum.varying
            directions = values, vectors

    found = bool(scores.any())
    shares = scores if found else np.where(spectrum.varying | ~spectrum.varying.any(), 1.0, 0.0)
    importance = shares / (shares.sum() or 1.0)
    status: Status = "warming_up" if not warm else "ok" if found else "no_structure"
    return Ranking(
        status=status,
        scores=scores if summary.config.classic else importance,
        importance=importance,
        n_components=used,
        error_bound=error_bound,
        sketch_size=sketch_size,
        sketch_too_small=status == "no_structure" and error_bound > spectrum.noise_edge,
        wandering=_wandering(spectrum),
        _spectrum=spectrum,
        _directions=directions,
    )


def _classic_scores(factor: Floats, n_components: int | None) -> tuple[Floats, int]:
    """The raw scores (m,) from the uncentred sketch (l, m), and how many directions gave them."""
    wanted = n_components or max(1, min(_CLASSIC_COMPONENTS, len(factor) - 1))
    squares, vectors = orthogonal_rows(factor, wanted)
    singular = np.sqrt(squares)
    # With fewer directions than wanted, the k-th singular value is zero, and so is the ridge.
    ridge = _RIDGE * singular[-1] if len(singular) == wanted else 0.0
    coefficients = np.abs(vectors) * (singular / (squares + ridge))[:, None]
    return coefficients.max(axis=0, initial=0.0), len(singular)


def _wandering(spectrum: Spectrum) -> Indices:
    summary, columns = spectrum.summary, spectrum.columns
    # The squared steps of a series add up to 2 * (1 - autocorrelation) * m2.
    smooth = summary.steps[columns] < 2 * (1 - _WANDERING_AUTOCORRELATION) * summary.m2[columns]
    return np.flatnonzero(smooth & spectrum.varying & (summary.effective_records >= _WANDERING_RECORDS))
