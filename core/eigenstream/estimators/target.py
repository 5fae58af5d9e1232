"""TargetImportance: rank and select features by how well they predict a target."""

from collections.abc import Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from eigenstream.answers.importance import Status
from eigenstream.answers.spectrum import Indices, Mask
from eigenstream.arrays import Floats, Matrix
from eigenstream.encoding import Fields, nested
from eigenstream.estimators.base import Estimator, Selector
from eigenstream.estimators.inputs import as_seconds, as_weights, check_values
from eigenstream.estimators.labels import as_target, split_table
from eigenstream.summary.config import SummaryConfig
from eigenstream.target.accumulator import Kind, TargetAccumulator
from eigenstream.target.categories import Coded
from eigenstream.target.ranking import TargetRanking
from eigenstream.target.summary import TargetSummary


class _Answer(NamedTuple):
    summary: TargetSummary
    ranking: TargetRanking
    columns: Indices
    """The column of X for each of the ranking's features."""


@lru_cache(maxsize=8)
def _positions(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


class TargetImportance(Selector, Estimator):
    """Which features predict a target, by a linear model, in one pass and in memory that does not grow with the rows.

    The target is quantities, or up to 1,000 classes. A DataFrame's text and category columns are categories, and
    each is one feature. Units and offsets change nothing; ids, times and counters score 0; NaN is a missing value.

    Parameters
    ----------
    n_selected : how many features `transform` and `get_support` keep.
    kind : "number", "class", or "auto": as scikit-learn's `type_of_target` reads the first y, except that whole
        numbers are quantities if over 1,000 differ, or if `fit` finds them scattered, with under five rows each.
    sketch_size : the directions to keep of the features' covariance. None: lossless up to 1,024 features.
    half_life : the age at which a row counts half: in the unit of `timestamps`, or else in rows.
    spike_limit : a value this many ranges from its neighbours counts as missing; 0 is off.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 8))
    >>> model = TargetImportance().fit(X, 2 * X[:, 5] - X[:, 2] + rng.normal(size=2000))
    >>> model.select(2), round(model.r2_, 1)
    (array([5, 2]), 0.8)
    """

    n_samples_seen_: int

    def __init__(
        self,
        n_selected: int = 20,
        *,
        kind: Literal["auto", "number", "class"] = "auto",
        sketch_size: int | None = None,
        half_life: float | None = None,
        spike_limit: float = 1000.0,
    ) -> None:
        self.n_selected = n_selected
        self.kind = kind
        self.sketch_size = sketch_size
        self.half_life = half_life
        self.spike_limit = spike_limit

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None) -> Self:
        """Forget all earlier rows, and take X (n, m) and y (n,). A row whose y is None or NaN is passed over."""
        self.__dict__.pop("_accumulator", None)
        self._take(X, y, sample_weight, timestamps, complete=True)
        if self._accumulator.kind is None:
            del self._accumulator
            raise ValueError("No row has both a target and a weight above zero: there is nothing to fit.")
        return self

    def partial_fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None
    ) -> Self:
        """Add rows. Fitted attributes are worked out when they are next read."""
        return self._take(X, y, sample_weight, timestamps, complete=False)

    def _take(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, timestamps: ArrayLike | None, complete: bool
    ) -> Self:
        first = not self.__sklearn_is_fitted__()
        accumulator = self._new_accumulator() if first else self._accumulator
        names, rows, categories = self._split(X, accumulator, reset=first)
        count = rows.shape[0]
        target = as_target(y, count, self.kind, accumulator.kind, complete)
        weights = None if sample_weight is None else as_weights(sample_weight, count)
        if first:
            self._start(accumulator, timed=timestamps is not None)
        elif self.half_life is not None and self._timed != (timestamps is not None):
            raise ValueError("With a half-life, give timestamps in every call or in none.")
        times = self._clock + np.arange(1.0, count + 1) if timestamps is None else as_seconds(timestamps, count)
        accumulator.add(names, rows, target, weights, times, categories)
        self._clock += count
        self.n_samples_seen_ += count
        self._answers.clear()
        return self

    def merge(self, other: Self) -> Self:
        """Add all the rows that `other` has seen. `other` is left as it is."""
        if not isinstance(other, TargetImportance):
            raise TypeError(f"Cannot merge a {type(other).__name__} into a {type(self).__name__}.")
        if not other.__sklearn_is_fitted__():
            return self
        if self.half_life != other.half_life:
            raise ValueError("Cannot merge estimators that differ in half_life.")
        first = not self.__sklearn_is_fitted__()
        names, their_names = (getattr(each, "feature_names_in_", None) for each in (self, other))
        if not first and self.n_features_in_ != other.n_features_in_:
            raise ValueError(f"Cannot merge {other.n_features_in_} features into {self.n_features_in_}.")
        if names is not None and their_names is not None and not np.array_equal(names, their_names):
            raise ValueError("Cannot merge estimators whose feature names differ, or come in another order.")
        if first:
            self.__dict__.update({key: value for key, value in vars(other).items() if key.endswith("_in_")})
            self._start(self._new_accumulator(), other._timed)
        theirs = other._accumulator.summary()
        if self.half_life is not None and self._timed != other._timed:
            raise ValueError("One estimator ages by timestamps and the other by records: they cannot merge.")
        # Counted in records, both streams' latest rows are of age zero.
        self._accumulator.merge(theirs if self._timed else theirs.delayed(self._clock - other._clock))
        self.n_samples_seen_ += other.n_samples_seen_
        self._answers.clear()
        return self

    @property
    def feature_importances_(self) -> Floats:
        """(m,) shares that sum to 1, or all 0 if nothing is predicted. Copies share equally."""
        answer, shares = self._answer(), np.zeros(self.n_features_in_)
        shares[answer.columns] = answer.ranking.importance
        return shares

    @property
    def r2_(self) -> float:
        """The share of the target's variance that can be expected to be predicted in new rows."""
        return self._answer().ranking.r2

    @property
    def status_(self) -> Status:
        """One of ok, warming_up (under 10 effective rows) and no_structure (nothing predicts beyond chance)."""
        return self._answer().ranking.status

    @property
    def kind_(self) -> Kind:
        """Whether the target was read as "number" or "class"."""
        return "number" if self._answer().summary.classes is None else "class"

    @property
    def labels_(self) -> list[str]:
        """The classes as text, in order of appearance; none for a quantity."""
        return list(self._answer().summary.classes or ())

    @property
    def alpha_(self) -> float:
        """The ridge behind `coef_`: scikit-learn's `alpha` on standardised features, per unit of weight."""
        return self._answer().ranking.ridge[0]

    @property
    def coef_(self) -> Floats:
        """(m,), or (classes, m): that ridge regression's slopes, in the data's own units. NaN for a category."""
        summary, ranking, columns = self._answer()
        spectrum = ranking.problem.covariance.spectrum
        slopes = ranking.coefficients().T / spectrum.scale * np.nan_to_num(summary.spread, posinf=0.0)
        coefficients = np.zeros((max(len(slopes), 1), self.n_features_in_))
        coefficients[: len(slopes), columns[spectrum.feature]] = np.where(spectrum.indicator, np.nan, slopes)
        return coefficients[0] if summary.classes is None else coefficients

    def select(self, n: int) -> Indices:
        """The columns of `n` features, each adding most to the prediction of those before it.

        Constants, ids and the like come last. With fewer than `n` features, all are returned.
        """
        check_scalar(n, "n", Integral, min_val=0)
        answer = self._answer()
        picks = answer.columns[[pick.feature for pick in answer.ranking.picks(n)]]
        return np.concatenate([picks, np.setdiff1d(np.arange(self.n_features_in_), picks)])[:n]

    def selected_r2(self, n: int) -> Floats:
        """Beside `select(n)`: the r2 of the picks so far."""
        ranking = self._answer().ranking
        r2 = [0.0, *(min(pick.r2, ranking.r2) for pick in ranking.picks(n))]
        return np.array(r2[1:] + r2[-1:] * (min(n, self.n_features_in_) + 1 - len(r2)))

    def __sklearn_is_fitted__(self) -> bool:
        return "_accumulator" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return state | {"_answers": {}} if "_answers" in state else state

    def _get_support_mask(self) -> Mask:
        picks = self.select(self.n_selected)
        return np.isin(np.arange(self.n_features_in_), picks)

    def _saved(self) -> dict[str, ArrayLike]:
        data = nested(self._accumulator.to_bytes())
        return {"accumulator": data, "counts": [self.n_samples_seen_, self._clock], "timed": self._timed}

    def _restore(self, fields: Fields) -> None:
        accumulator = TargetAccumulator.from_bytes(fields.nested("accumulator"), self._config())
        self._start(accumulator, bool(fields.shaped("timed")))
        self.n_samples_seen_, self._clock = fields.shaped("counts", 2).tolist()

    def _config(self) -> SummaryConfig:
        check_scalar(self.n_selected, "n_selected", Integral, min_val=1)
        if self.kind not in ("auto", "number", "class"):
            raise ValueError(f"kind must be 'auto', 'number' or 'class', not {self.kind!r}.")
        return SummaryConfig(sketch_size=self.sketch_size, half_life=self.half_life, spike_limit=self.spike_limit)

    def _new_accumulator(self) -> TargetAccumulator:
        return TargetAccumulator(self._config())

    def _start(self, accumulator: TargetAccumulator, timed: bool) -> None:
        self._accumulator, self._timed, self._clock, self.n_samples_seen_ = accumulator, timed, 0, 0
        # A dict, so that reading an attribute never rebinds one: scikit-learn checks for that.
        self._answers: dict[str, _Answer] = {}

    def _split(
        self, X: Any, accumulator: TargetAccumulator, reset: bool
    ) -> tuple[tuple[str, ...], Matrix, Mapping[str, Coded]]:
        """The names and values (n, len(names)) of X's numbers, and its categories. A name is a column's position."""
        rows: Matrix
        if hasattr(X, "iloc") and X.ndim == 2:
            validate_data(self, X, reset=reset, skip_check_array=True)
            names, rows, categories = split_table(X, accumulator.numbers, accumulator.categories)
        else:
            rows = self._rows(X, reset)
            names, categories = _positions(rows.shape[1]), {}
            if accumulator.kind and accumulator.numbers not in ((), names):
                raise ValueError("The earlier rows came as a DataFrame with categories or empty columns: so must X.")
        check_values(rows)
        return names, rows, categories

    def _answer(self) -> _Answer:
        check_is_fitted(self)
        if "ranking" not in self._answers:
            self._answers.setdefault("ranking", self._rank())
        return self._answers["ranking"]

    def _rank(self) -> _Answer:
        summary = self._accumulator.summary()
        given = getattr(self, "feature_names_in_", None)
        names = (
            None if given is None else ["" if name in summary.fields else given[int(name)] for name in summary.names]
        )
        keep = np.ones(len(summary.names), dtype=bool)
        keep[[column for column in summary.features.roles(names) if summary.names[column] not in summary.fields]] = (
            False
        )
        problem, features = summary.problem(keep)
        return _Answer(summary, TargetRanking(problem), np.array(features, dtype=np.intp))
