"""WeightedPCA: principal components of weighted rows that come in pieces."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_scalar

from eigenstream.answers.limits import Limits, control_limits
from eigenstream.answers.pca import bessel, principal_axes
from eigenstream.answers.spectrum import Spectrum
from eigenstream.arrays import Floats, Rows, dense
from eigenstream.encoding import Fields, nested
from eigenstream.estimators.base import MergeableEstimator
from eigenstream.estimators.projection import Projection
from eigenstream.estimators.snapshot import Snapshot
from eigenstream.estimators.stream import Stream
from eigenstream.summary.config import SummaryConfig


class WeightedPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MergeableEstimator):  # type: ignore[misc]
    """PCA with weights and missing values, in one pass, and exact unless given a `sketch_size`.

    The covariance is sum(w * (x - mean)(x - mean)') / sum(w) * n / (n - ddof), over the n rows of
    positive weight: equal weights agree with scikit-learn, and scaling every weight changes nothing.

    Parameters
    ----------
    n_components : how many axes to keep, or the share of the variance (between 0 and 1) that they must
        explain. None keeps as many as there are rows or features, whichever is less.
    scaling : "center", "standard" (also divide each feature by its spread) or "none".
    ddof : the degrees of freedom that the mean is taken to use.
    whiten : give each coordinate variance 1. An axis without variance gives 0.
    sketch_size : keep only this many directions, within `error_bound_` of the exact covariance.
    half_life : the age at which a row counts half: in the unit of `timestamps`, or else in rows.

    Examples
    --------
    >>> pca = WeightedPCA(1).fit([[0, 0], [4, 4]], sample_weight=[3, 1])
    >>> pca.mean_, pca.components_.round(3)
    (array([1., 1.]), array([[0.707, 0.707]]))
    """

    _snapshot: Snapshot | None = None

    def __init__(
        self,
        n_components: int | float | None = None,
        scaling: Literal["standard", "center", "none"] = "center",
        ddof: float = 1,
        *,
        whiten: bool = False,
        sketch_size: int | None = None,
        half_life: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.scaling = scaling
        self.ddof = ddof
        self.whiten = whiten
        self.sketch_size = sketch_size
        self.half_life = half_life

    @classmethod
    def from_snapshot(
        cls,
        message: bytes | str | Mapping[str, Any],
        *,
        whiten: bool = False,
        missing: Literal["mean", "zero"] | None = None,
    ) -> Self:
        """A fitted estimator from a message of the PCA topic, as JSON bytes, JSON text or a dict.

        It reads the topic's records, as JSON or parsed, as the service did. It also takes DataFrames by feature
        name, and NumPy arrays in the message's order. `missing` overrides what the service ran with. It cannot
        learn further: the message does not hold the whole sketch.
        """
        if missing not in (None, "mean", "zero"):
            raise ValueError(f"missing must be 'mean' or 'zero', not {missing!r}.")
        snapshot = Snapshot(message, missing)
        axes = snapshot.axes
        scaling: Literal["standard", "center"] = "center" if np.all(axes.scale == 1) else "standard"
        pca = cls(len(axes.components), scaling, whiten=whiten)
        pca._use(snapshot)
        pca.n_features_in_ = len(snapshot.columns)
        pca.feature_names_in_ = np.array(list(snapshot.columns), dtype=object)
        return pca

    @property
    def mean_(self) -> Floats:
        """(m,) what is subtracted from each feature."""
        return self._projection().axes.mean

    @property
    def scale_(self) -> Floats:
        """(m,) what each feature is then divided by."""
        return self._projection().axes.scale

    @property
    def components_(self) -> Floats:
        """(k, m) one unit axis per row. As rows are added, an axis keeps the sign it had when last used."""
        return self._projection().axes.components

    @property
    def explained_variance_(self) -> Floats:
        """(k,) the variance along each axis."""
        return self._projection().axes.explained_variance

    @property
    def explained_variance_ratio_(self) -> Floats:
        """(k,) each axis's share of the total variance."""
        return self._projection().axes.explained_variance_ratio

    @property
    def error_bound_(self) -> float:
        """A proven bound on the spectral error of `get_covariance()`; 0 if the sketch is lossless."""
        return self._projection().axes.error_bound

    @property
    def n_components_(self) -> int:
        """How many axes there are."""
        return len(self.components_)

    _n_features_out = n_components_

    @property
    def n_samples_seen_(self) -> int:
        """How many rows have been given, whatever their weight."""
        return self._snapshot.records if self._snapshot else super().n_samples_seen_

    @property
    def t2_limit_(self) -> float | None:
        """The T2 that 1 new row in 100 exceeds, if rows are about normal. None while there are too few."""
        return self._limits().t2

    @property
    def q_limit_(self) -> float | None:
        """The same for Q. None also if the axes leave no variance."""
        return self._limits().q

    def get_covariance(self) -> Floats:
        """(m, m) the weighted covariance of the scaled features, however few axes are kept."""
        spectrum = self._spectrum()
        return spectrum.covariance() * bessel(spectrum.summary, self.ddof)

    def transform(self, X: Any) -> Floats:
        """(n, k) the coordinates of the rows X (n, m). A missing value stands at its feature's mean."""
        projection = self._projection()
        scores = projection.scores(self._new_rows(X))
        return scores * projection.whitening if self.whiten else scores

    def inverse_transform(self, X: Any) -> Floats:
        """(n, m) the rows that have the coordinates X (n, k), in their original units."""
        projection = self._projection()
        axes, scores = projection.axes, check_array(X, dtype=np.float64)
        if scores.shape[1] != len(axes.components):
            raise ValueError(f"X has {scores.shape[1]} columns, but there are {len(axes.components)} axes.")
        if self.whiten:
            scores = scores * projection.spread
        rows: Floats = scores @ (axes.components * axes.scale) + axes.mean
        return rows

    def t2(self, X: Any) -> Floats:
        """(n,) Hotelling's T2: how far out each row lies along the axes that have any variance."""
        projection = self._projection()
        distances: Floats = projection.scores(self._new_rows(X)) ** 2 @ projection.whitening**2
        return distances

    def q(self, X: Any) -> Floats:
        """(n,) Q, the squared prediction error: how far each scaled row lies off those axes."""
        distances: Floats = self.q_contributions(X).sum(axis=1)
        return distances

    def q_contributions(self, X: Any) -> Floats:
        """(n, m) each feature's part of each row's Q."""
        return self._projection().residuals(self._new_rows(X)) ** 2

    def __sklearn_is_fitted__(self) -> bool:
        return self._snapshot is not None or super().__sklearn_is_fitted__()

    def _config(self, n_features: int) -> SummaryConfig:
        check_scalar(self.ddof, "ddof", Real, min_val=0)
        count = self.n_components if isinstance(self.n_components, Integral) else None
        if count is not None:
            most = min(n_features, self.sketch_size or n_features)
            check_scalar(count, "n_components", Integral, min_val=1, max_val=most)
        elif self.n_components is not None:
            check_scalar(self.n_components, "n_components", Real, min_val=0, max_val=1, include_boundaries="neither")
        # The axes last used. A list, so that reading an attribute never rebinds one: scikit-learn checks for that.
        self._latest: list[Floats] = []
        return SummaryConfig(
            scaling=self.scaling,
            sketch_size=self.sketch_size,
            n_components=count,
            half_life=self.half_life,
            spike_limit=0.0,
            lossless=True,
        )

    def _use(self, snapshot: Snapshot) -> None:
        self._snapshot, self._published = snapshot, Projection(snapshot.axes, snapshot.q_components)

    def _saved(self) -> dict[str, ArrayLike]:
        if self._snapshot:
            return {"snapshot": nested(self._snapshot.message)}
        return super()._saved() | ({"axes": self._latest[0]} if self._latest else {})

    def _restore(self, fields: Fields) -> None:
        if "snapshot" in fields:
            self._use(Snapshot(fields.nested("snapshot")))
        else:
            super()._restore(fields)
            self._latest = [fields.shaped("axes", None, self.n_features_in_)] if "axes" in fields else []

    def _forget(self) -> None:
        super()._forget()
        self._snapshot = None

    def _take(self, X: Any, sample_weight: ArrayLike | None, timestamps: ArrayLike | None) -> None:
        if self._snapshot:
            self._fitted_stream()
        super()._take(X, sample_weight, timestamps)

    def _fitted_stream(self) -> Stream:
        if self._snapshot:
            raise ValueError("This estimator came from a snapshot, which holds axes but not the covariance.")
        return super()._fitted_stream()

    def _new_rows(self, X: Any) -> Rows:
        return self._snapshot.arrange(X) if self._snapshot else dense(self._rows(X))

    def _spectrum(self) -> Spectrum:
        stream = self._fitted_stream()
        return stream.answer("spectrum", lambda: Spectrum(stream.summary(), np.ones(stream.n_features, bool)))

    def _limits(self) -> Limits:
        if self._snapshot:
            return Limits(self._snapshot.t2_limit, self._snapshot.q_limit)
        projection = self._projection()
        return self._stream.answer(
            ("limits", self.n_components, self.ddof),
            lambda: control_limits(self._spectrum(), projection.axes, len(projection.fitted), self.ddof),
        )

    def _projection(self) -> Projection:
        if self._snapshot:
            return self._published
        return self._fitted_stream().answer(("axes", self.n_components, self.ddof), self._project)

    def _project(self) -> Projection:
        wanted = self.n_components
        count = int(wanted) if wanted is not None and wanted >= 1 else self._stream.records
        previous = self._latest[0] if self._latest else None
        axes = principal_axes(self._spectrum(), count, self.ddof, previous)
        if wanted is not None and wanted < 1:
            count = int(np.searchsorted(np.cumsum(axes.explained_variance_ratio), wanted, side="right")) + 1
            axes = replace(
                axes,
                components=axes.components[:count],
                explained_variance=axes.explained_variance[:count],
                explained_variance_ratio=axes.explained_variance_ratio[:count],
            )
        self._latest[:] = [axes.components]
        return Projection(axes)
