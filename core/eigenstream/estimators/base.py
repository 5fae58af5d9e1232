"""What the estimators share: taking rows, starting again, and merging."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from eigenstream.arrays import Rows
from eigenstream.estimators.inputs import as_seconds, as_weights, check_values
from eigenstream.estimators.stream import Stream
from eigenstream.summary.config import SummaryConfig


class StreamEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """An estimator that reads its rows once, into one summary."""

    n_features_in_: int
    _stream: Stream

    @abstractmethod
    def _config(self, n_features: int) -> SummaryConfig:
        """Check the parameters, and say how rows are to be summarised."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in self.__dict__

    @property
    def n_samples_seen_(self) -> int:
        """How many rows have been given, whatever their weight."""
        return self._fitted_stream().records

    def _fitted_stream(self) -> Stream:
        if "_stream" not in self.__dict__:
            check_is_fitted(self)
        return self._stream

    def _forget(self) -> None:
        self.__dict__.pop("_stream", None)

    def _rows(self, X: Any, reset: bool = False) -> Rows:
        """X as C-ordered floats (n, m). scikit-learn's checks take 50 times as long as adding one row."""
        if (
            not reset
            and type(X) is np.ndarray
            and X.shape[1:] == (self.n_features_in_,)
            and X.size
            and X.dtype in (np.float64, np.float32)
            and "feature_names_in_" not in self.__dict__
        ):
            return np.ascontiguousarray(X)
        rows: Rows = validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False
        )
        return rows

    def _take(self, X: Any, sample_weight: ArrayLike | None, timestamps: ArrayLike | None) -> None:
        first = "_stream" not in self.__dict__
        rows = self._rows(X, reset=first)
        check_values(rows)
        weights = None if sample_weight is None else as_weights(sample_weight, len(rows))
        times = None if timestamps is None else as_seconds(timestamps, len(rows))
        if first:
            self._stream = Stream(self._config(rows.shape[1]), rows.shape[1], timed=times is not None)
        self._stream.add(rows, weights, times)

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None
    ) -> Self:
        """Forget all earlier rows, and take X (n, m). NaN is a missing value; `y` is ignored."""
        self._forget()
        self._take(X, sample_weight, timestamps)
        if sample_weight is not None and not np.asarray(sample_weight).any():
            self._forget()
            raise ValueError("Every sample weight is zero: there is nothing to fit.")
        return self


class MergeableEstimator(StreamEstimator):
    """An estimator whose rows can come in pieces, or from several estimators."""

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None
    ) -> Self:
        """Add the rows X (n, m). Fitted attributes are worked out when they are next read.

        `timestamps` (n,), in seconds or as datetime64, give the rows' age under a half-life.
        """
        self._take(X, sample_weight, timestamps)
        return self

    def merge(self, other: Self) -> Self:
        """Add all the rows that `other` has seen. `other` is left as it is."""
        if not (isinstance(other, type(self)) or isinstance(self, type(other))):
            raise TypeError(f"Cannot merge a {type(other).__name__} into a {type(self).__name__}.")
        if not other.__sklearn_is_fitted__():
            return self
        theirs = other._fitted_stream()
        fitted = self.__sklearn_is_fitted__()
        ours = (
            self._fitted_stream()
            if fitted
            else Stream(self._config(theirs.n_features), theirs.n_features, theirs.timed)
        )
        if ours.n_features != theirs.n_features:
            raise ValueError(f"Cannot merge {theirs.n_features} features into {ours.n_features}.")
        for name in ("scaling", "classic", "half_life"):
            if getattr(ours.config, name) != getattr(theirs.config, name):
                raise ValueError(f"Cannot merge estimators that differ in {name}.")
        our_names, their_names = (getattr(each, "feature_names_in_", None) for each in (self, other))
        if our_names is not None and their_names is not None and not np.array_equal(our_names, their_names):
            raise ValueError("Cannot merge estimators whose feature names differ, or come in another order.")
        ours.merge(theirs)
        self._stream, self.n_features_in_ = ours, ours.n_features
        if not fitted and their_names is not None:
            self.feature_names_in_ = their_names.copy()
        return self
