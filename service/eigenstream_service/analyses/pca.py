"""Weighted-PCA snapshots."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from eigenstream.answers.limits import axes_for_q, control_limits, significant_axes
from eigenstream.answers.pca import principal_axes
from eigenstream.target.categories import OTHER
from eigenstream_service.analyses.base import WHOLE_STREAM, Analysis
from eigenstream_service.analyses.common import result_fields
from eigenstream_service.analyses.drift import current_drift
from eigenstream_service.analyses.features import Features
from eigenstream_service.messages.pca import PcaResult, Reading
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.settings.answers import DEFAULT_AXES


class PcaAnalysis(Analysis[PcaResult]):
    """Remembers the last snapshot, so that each axis keeps its sign."""

    NAME, MESSAGE, INTERVAL = "pca", PcaResult, "snapshot_interval"
    _last: PcaResult | None = None

    def resume(self, published: Mapping[str, PcaResult]) -> None:
        self._last = published.get(WHOLE_STREAM)

    def messages(self, stream: MergedStream) -> dict[str, PcaResult]:
        return {WHOLE_STREAM: self.result(stream)}

    def result(self, stream: MergedStream) -> PcaResult:
        wanted = min(self.settings.n_components or DEFAULT_AXES, len(stream.features))
        features = stream.once(Features)
        spectrum = features.spectrum
        axes = principal_axes(spectrum, wanted, previous=self._previous_axes(stream))
        significant = min(significant_axes(spectrum), len(axes.components))
        q_components = axes_for_q(spectrum, axes, significant)
        limits = control_limits(spectrum, axes, q_components)
        self._last = PcaResult(
            **result_fields(stream, self.generation),
            features=stream.features,
            sketch_size=axes.sketch_size,
            error_bound=axes.error_bound,
            mean=axes.mean.tolist(),
            scale=axes.scale.tolist(),
            components=axes.components.tolist(),
            explained_variance=axes.explained_variance.tolist(),
            explained_variance_ratio=axes.explained_variance_ratio.tolist(),
            n_significant=significant,
            q_components=q_components,
            t2_limit=limits.t2,
            q_limit=limits.q,
            categories={
                field: [value for value in values if value != OTHER] for field, values in features.values.items()
            },
            reading=self._reading(stream),
            total_weight=stream.summary.absolute_weight,
            drift=stream.once(current_drift),
        )
        return self._last

    def _reading(self, stream: MergedStream) -> Reading:
        settings, columns = self.settings, np.flatnonzero(stream.keep)
        markers = {stream.columns[j]: each for j, each in stream.summary.markers_by_feature.items() if stream.keep[j]}
        return Reading(
            positions=list(settings.features),
            missing=settings.missing,
            missing_value=settings.missing_value,
            markers=markers,
            sparse=np.flatnonzero(stream.sparse[columns]).tolist(),
        )

    def _previous_axes(self, stream: MergedStream) -> NDArray[np.float64] | None:
        """The last snapshot's axes over today's features, (k, m); a new feature has loading 0."""
        last = self._last
        if last is None or not last.components:
            return None
        position = {name: column for column, name in enumerate(last.features)}
        padded = np.pad(np.array(last.components), ((0, 0), (0, 1)))
        return padded[:, [position.get(name, -1) for name in stream.features]]
