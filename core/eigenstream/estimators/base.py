"""What the estimators share: reading rows, saving, starting again, and merging."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from eigenstream.arrays import Matrix, as_sparse, unmasked
from eigenstream.encoding import Fields, decode, encode, nested
from eigenstream.estimators.inputs import as_seconds, as_weights, check_values
from eigenstream.estimators.stream import Stream
from eigenstream.summary.config import SummaryConfig

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn estimator that takes gaps and sparse rows, and can be saved without pickle.

    Its bytes are named arrays in the envelope that `eigenstream.encoding` draws, whose kind is the name of its
    class. `about` is JSON with the parameters and the features. A fitted estimator adds what `_saved` gives.
    """

    _VERSION: ClassVar[int] = 1

    n_features_in_: int

    @abstractmethod
    def _saved(self) -> dict[str, ArrayLike]:
        """What it has learnt, as arrays."""

    @abstractmethod
    def _restore(self, fields: Fields) -> None:
        """Take back what `_saved` gave. The parameters and the features are already set."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def to_bytes(self) -> bytes:
        """The parameters and all that has been learnt, versioned and checksummed."""
        about = {"parameters": self._parameters(), "fitted": self.__sklearn_is_fitted__()}
        about |= {name: vars(self).get(name) for name in ("n_features_in_", "feature_names_in_")}
        fields = {"about": _as_field(about), **(self._saved() if about["fitted"] else {})}
        return encode(self._kind(), fields, self._VERSION)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        """The estimator that `to_bytes` saved. It goes on exactly as that one would have.

        Raises:
            ValueError: The bytes are damaged, from another kind of estimator, or from a later release.
        """
        fields = decode(data, cls._kind(), cls._VERSION)
        about = json.loads(fields.nested("about"))
        estimator = cls(**about["parameters"])
        if about["n_features_in_"] is not None:
            estimator.n_features_in_ = about["n_features_in_"]
        if about["feature_names_in_"] is not None:
            estimator.feature_names_in_ = np.array(about["feature_names_in_"], dtype=object)
        if about["fitted"]:
            estimator._restore(fields)
        return estimator

    @classmethod
    def _kind(cls) -> str:
        """The name of the nearest class that is eigenstream's own, so that a user's subclass shares its bytes."""
        return next(each.__name__ for each in cls.__mro__ if each.__module__.startswith("eigenstream."))

    def _parameters(self) -> dict[str, Any]:
        """The parameters to save as JSON. One that holds data is better left out here, and put in `_saved`."""
        parameters: dict[str, Any] = self.get_params(deep=False)
        return parameters

    def _rows(self, X: Any, reset: bool = False) -> Matrix:
        """X as C-ordered floats (n, m), or as sparse rows."""
        # scikit-learn's checks take 50 times as long as adding one row.
        if (
            not reset
            and type(X) is np.ndarray
            and X.shape[1:] == (self.n_features_in_,)
            and X.size
            and X.dtype in _FLOATS
            and "feature_names_in_" not in self.__dict__
        ):
            return np.ascontiguousarray(X)
        rows = validate_data(
            self, unmasked(X), reset=reset, accept_sparse="csr", dtype=list(_FLOATS), order="C", ensure_all_finite=False
        )
        return as_sparse(rows) if issparse(rows) else rows


class Selector(SelectorMixin):  # type: ignore[misc]
    """scikit-learn's selector, which would drop a masked array's mask."""

    def transform(self, X: Any) -> Any:
        """The selected columns of X (n, m). A masked value becomes NaN."""
        return super().transform(unmasked(X))


def _as_field(document: Any) -> ArrayLike:
    """JSON as a field. NumPy's numbers and arrays become plain ones."""
    return nested(json.dumps(document, default=lambda value: np.asarray(value).tolist()).encode())


class StreamEstimator(Estimator):
    """An estimator that reads its rows once, into one summary."""

    _stream: Stream

    @abstractmethod
    def _config(self, n_features: int) -> SummaryConfig:
        """Check the parameters, and say how rows are to be summarised."""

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

    def _saved(self) -> dict[str, ArrayLike]:
        # The config is saved too, since the parameters may have been changed after it was made from them.
        stream = self._fitted_stream()
        return {"config": _as_field(asdict(stream.config)), **stream.fields()}

    def _restore(self, fields: Fields) -> None:
        self._config(self.n_features_in_)
        self._stream = Stream.from_fields(fields, SummaryConfig(**json.loads(fields.nested("config"))))

    def _take(self, X: Any, sample_weight: ArrayLike | None, timestamps: ArrayLike | None) -> None:
        first = "_stream" not in self.__dict__
        rows = self._rows(X, reset=first)
        check_values(rows)
        n, m = rows.shape
        weights = None if sample_weight is None else as_weights(sample_weight, n)
        times = None if timestamps is None else as_seconds(timestamps, n)
        if first:
            self._stream = Stream(self._config(m), m, timed=times is not None)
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
