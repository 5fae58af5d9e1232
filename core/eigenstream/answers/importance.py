"""Feature importance: ridge regression of the features onto the stream's leading directions.

After Huang, Yoo and Kasiviswanathan, "Unsupervised Feature Selection on Data Streams", CIKM 2015.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from eigenstream.answers.autocorrelation import slow_features, unrelated
from eigenstream.answers.counts import term_weights
from eigenstream.answers.covariance import Covariance
from eigenstream.answers.noise import Directions, above_noise, clear_of_noise, noise_edge, paired
from eigenstream.answers.redundancy import Redundancy, find_redundant
from eigenstream.answers.selection import Selection, select_features
from eigenstream.answers.spectrum import MAX_DIRECTIONS, Indices, Mask, Spectrum, orthogonal_rows
from eigenstream.arrays import Floats, spread_columns
from eigenstream.summary.summary import Summary

Status = Literal["ok", "warming_up", "no_structure"]

WARM_UP_RECORDS = 10
_RIDGE = 8.0  # As in the paper, in units of the strongest direction.
_CLASSIC_COMPONENTS = 10
# Slow features are left out only if they make up this much of a direction. Whether a feature is slow depends on
# the order of the records, and no other answer should.
_MATERIAL_SHARE = 0.25


def is_warm(summary: Summary) -> bool:
    """Whether there are enough records to say anything."""
    # Ten equal weights must count as ten, however their sums round.
    return summary.effective_records >= WARM_UP_RECORDS - 1e-6


class Ranking:
    """How much each of a spectrum's features takes part in the variation that they share, and which to keep.

    Attributes:
        scores: (features,) as the method gives them: raw in classic mode, and otherwise the same as `importance`.
        importance: (features,) non-negative, summing to 1.
        n_components: How many directions the scores use.
        sketch_too_small: Nothing was found, and the sketch lost enough to have hidden something.
    """

    def __init__(self, spectrum: Spectrum, n_components: int | None = None) -> None:
        summary, self._spectrum = spectrum.summary, spectrum
        self.error_bound, self.sketch_size = spectrum.error_bound, spectrum.sketch_size
        self._directions = Directions(np.zeros(0), np.zeros((0, len(spectrum.columns))), np.zeros(0))
        if summary.config.classic:
            scores, self.n_components = _classic_scores(summary.classic_factor[:, spectrum.columns], n_components)
            self.error_bound = float(summary.classic_error / (summary.total_weight or 1.0))
            self.sketch_size = len(summary.classic_factor)
        else:
            if is_warm(summary):
                self._directions = self._shared_directions(n_components or MAX_DIRECTIONS)
            scores, self.n_components = self._scores(), len(self._directions.values)
        scores = _lengths(spectrum, scores)

        found, varying = bool(scores.any()), spectrum.by_feature(spectrum.varying) > 0
        shares = scores if found else np.where(varying | ~varying.any(), 1.0, 0.0)
        self.importance: Floats = shares / (shares.sum() or 1.0)
        self.scores: Floats = scores if summary.config.classic else self.importance
        self.status: Status = "warming_up" if not is_warm(summary) else "ok" if found else "no_structure"
        self.sketch_too_small = self.status == "no_structure" and bool(self.error_bound > noise_edge(spectrum))

    def select(self, count: int) -> Indices:
        """Up to `count` features that do not repeat each other, best first; never a constant."""
        return self.selection(count).features

    def selection(self, count: int) -> Selection:
        """The same, with the share of the variance that they keep."""
        spectrum, directions = self._spectrum, clear_of_noise(self._spectrum, self._directions)
        if spectrum.summary.config.classic or self.status == "warming_up":
            # Neither has a noise floor.
            values, vectors = spectrum.leading(max(self.n_components, 1))
            directions = Directions(values, vectors, values)
        return select_features(spectrum, self._covariance, directions, count)

    def redundant(self, selected: Indices, most: int = 100) -> dict[int, Redundancy]:
        """Up to `most` features that others reconstruct, the `selected` ones for preference."""
        return find_redundant(self._covariance, selected, most) if self.status != "warming_up" else {}

    @cached_property
    def _covariance(self) -> Covariance:
        return Covariance.of(self._spectrum)

    def _shared_directions(self, count: int) -> Directions:
        """The directions above noise, without those that slow features make by chance."""
        spectrum, candidates, pairs = self._spectrum, ~self._spectrum.rare, False
        directions = self._directions_of(candidates, count)
        if not len(directions.values) and spectrum.standardised and spectrum.summary.lossless:
            candidates, pairs = candidates & paired(spectrum), True
            directions = self._directions_of(candidates, count, pairs)

        def material(columns: Mask) -> bool:
            return bool((directions.vectors**2 @ columns > _MATERIAL_SHARE).any())

        # Unscaled, a feature's own spread is a direction, and no matter of chance.
        if spectrum.standardised and material(slow := slow_features(spectrum)):
            alone = unrelated(self._covariance, slow)
            if material(alone):
                return self._directions_of(candidates & ~alone, count, pairs)
        return directions

    def _directions_of(self, columns: Mask, count: int, pairs: bool = False) -> Directions:
        found = above_noise(self._spectrum if columns.all() else self._spectrum.only(columns), count, pairs)
        return found._replace(vectors=spread_columns(found.vectors, np.flatnonzero(columns), len(columns), 0.0))

    def _scores(self) -> Floats:
        _, vectors, margins = self._directions
        strength = margins / margins.max(initial=np.finfo(float).tiny)
        scores: Floats = np.sqrt(strength / (strength + _RIDGE) ** 2 @ vectors**2) * self._spectrum.varying
        terms = term_weights(self._spectrum)
        return scores if terms is None else scores * terms


def rank(spectrum: Spectrum, n_components: int | None = None) -> Ranking:
    """Score the features on at most `n_components` directions, by the method that the summary's config names."""
    return Ranking(spectrum, n_components)


def _lengths(spectrum: Spectrum, scores: Floats) -> Floats:
    """(features,) the length of each feature's scores (kept,), which may be too large to square."""
    unit = scores.max(initial=0.0) or 1.0
    lengths: Floats = np.sqrt(spectrum.by_feature((scores / unit) ** 2)) * unit
    return lengths


def _classic_scores(factor: Floats, n_components: int | None) -> tuple[Floats, int]:
    """The raw scores (m,) from the uncentred sketch (l, m), and how many directions gave them."""
    wanted = n_components or max(1, min(_CLASSIC_COMPONENTS, len(factor) - 1))
    squares, vectors = orthogonal_rows(factor, wanted)
    singular = np.sqrt(squares)
    # With fewer directions than wanted, the k-th singular value is zero, and so is the ridge.
    ridge = _RIDGE * singular[-1] if len(singular) == wanted else 0.0
    coefficients = np.abs(vectors) * (singular / (squares + ridge))[:, None]
    return coefficients.max(axis=0, initial=0.0), len(singular)
