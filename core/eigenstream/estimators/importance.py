"""FeatureImportance: rank a stream's features, and pick some that do not repeat each other."""

from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from eigenstream.answers.importance import Ranking, Status, rank
from eigenstream.answers.redundancy import Redundancy
from eigenstream.answers.spectrum import Indices, Mask, Spectrum
from eigenstream.arrays import Floats
from eigenstream.estimators.base import MergeableEstimator, Selector
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.markers import Marker
from eigenstream.summary.roles import Role


class _Answer(NamedTuple):
    ranking: Ranking
    columns: Indices
    scores: Floats


class FeatureImportance(Selector, MergeableEstimator):
    """Unsupervised feature importance in one pass, in memory that does not grow with the rows.

    A feature scores by its part in the directions of variation that stand above noise. By default the
    ranking does not depend on units or offsets; constants, times, ids and counters score 0, and markers
    and spikes count as missing.
    After Huang, Yoo and Kasiviswanathan, "Unsupervised Feature Selection on Data Streams", 2015.

    Parameters
    ----------
    n_components : the most directions to use. None: all above noise, up to 64.
    sketch_size : the directions to keep. None: lossless up to 1,024 features.
    classic : the paper's raw scores, with no centring, scaling or screens. Each call is one block.
    scaling : "standard", "center" (ranks by spread) or "none". Not used by the classic scores.
    n_selected : how many features `transform` and `get_support` keep.
    half_life : the age at which a row counts half: in the unit of `timestamps`, or else in rows.
    spike_limit : a value this many ranges from its neighbours counts as missing; 0 is off.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 8))
    >>> X[:, [2, 5]] += 2 * rng.normal(size=(2000, 1))
    >>> np.flatnonzero(FeatureImportance().fit(X).feature_importances_ > 0.3)
    array([2, 5])
    """

    def __init__(
        self,
        n_components: int | None = None,
        sketch_size: int | None = None,
        classic: bool = False,
        *,
        scaling: Literal["standard", "center", "none"] = "standard",
        n_selected: int = 20,
        half_life: float | None = None,
        spike_limit: float = 1000.0,
    ) -> None:
        self.n_components = n_components
        self.sketch_size = sketch_size
        self.classic = classic
        self.scaling = scaling
        self.n_selected = n_selected
        self.half_life = half_life
        self.spike_limit = spike_limit

    @property
    def feature_importances_(self) -> Floats:
        """(m,) shares that sum to 1, or the raw scores in classic mode."""
        return self._answer().scores

    @property
    def status_(self) -> Status:
        """One of ok, warming_up (under 10 effective rows) and no_structure (nothing above noise)."""
        return self._answer().ranking.status

    @property
    def n_components_(self) -> int:
        """How many directions the scores use."""
        return self._answer().ranking.n_components

    @property
    def error_bound_(self) -> float:
        """A proven bound on the spectral error of the scaled covariance; 0 if the sketch is lossless."""
        return self._answer().ranking.error_bound

    @property
    def counters_(self) -> Indices:
        """The columns that were left out as counters, times or ids."""
        return np.array([column for column, found in self.roles_.items() if found.role != "label"], dtype=np.intp)

    @property
    def roles_(self) -> dict[int, Role]:
        """For each column that is no measurement, and so scores 0, its role and the reason."""
        return self._fitted_stream().summary().roles(getattr(self, "feature_names_in_", None))

    @property
    def markers_(self) -> dict[int, Marker]:
        """For each column that had one, the value that was taken to mean "no reading", and how often."""
        return self._fitted_stream().summary().markers

    @property
    def redundant_(self) -> dict[int, Redundancy]:
        """For up to 100 columns that can all be dropped, the columns that reconstruct each, and how well."""
        ranking, columns, _ = self._answer()
        found = ranking.redundant(ranking.select(self.n_selected))
        return {int(columns[each]): Redundancy(columns[of].tolist(), r2) for each, (of, r2) in found.items()}

    @property
    def spikes_(self) -> Indices:
        """(m,) how many values of each feature were set aside as spikes."""
        return self._fitted_stream().summary().spikes.astype(np.intp)

    def select(self, n: int) -> Indices:
        """The columns of `n` features that do not repeat each other, best first.

        Constants, ids and the like come last. With fewer than `n` features, all are returned.
        """
        check_scalar(n, "n", Integral, min_val=0)
        ranking, columns, scores = self._answer()
        picks = columns[ranking.select(n)]
        if len(picks) < n:
            picks = np.concatenate([picks, np.setdiff1d(np.arange(len(scores)), picks)])[:n]
        return picks

    def selected_explained(self, n: int) -> Floats:
        """Beside `select(n)`: the share of all scaled variance that the picks so far reconstruct."""
        check_scalar(n, "n", Integral, min_val=0)
        explained = self._answer().ranking.selection(n).explained
        return np.concatenate([explained, np.ones(min(n, self.n_features_in_) - len(explained))])

    def _get_support_mask(self) -> Mask:
        stream = self._fitted_stream()
        key = "picks", self.n_components, self.n_selected
        mask = np.zeros(stream.n_features, dtype=bool)
        mask[stream.answer(key, lambda: self.select(self.n_selected))] = True
        return mask

    def _config(self, n_features: int) -> SummaryConfig:
        check_scalar(self.n_selected, "n_selected", Integral, min_val=1)
        return SummaryConfig(
            scaling=self.scaling,
            sketch_size=self.sketch_size,
            n_components=self.n_components,
            classic=self.classic,
            half_life=self.half_life,
            spike_limit=self.spike_limit,
        )

    def _answer(self) -> _Answer:
        return self._fitted_stream().answer(("ranking", self.n_components), self._rank)

    def _rank(self) -> _Answer:
        summary = self._stream.summary()
        spectrum = Spectrum(summary, ~np.isin(np.arange(summary.n_features), list(self.roles_)))
        ranking = rank(spectrum, self.n_components)
        scores = np.zeros(summary.n_features)
        scores[spectrum.columns] = ranking.scores
        return _Answer(ranking, spectrum.columns, scores)
