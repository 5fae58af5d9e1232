"""Weighted-PCA snapshots."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from eigenstream.answers.pca import principal_axes
from eigenstream_service.analyses.base import WHOLE_STREAM, Analysis
from eigenstream_service.analyses.common import result_fields
from eigenstream_service.analyses.drift import current_drift
from eigenstream_service.messages.pca import PcaResult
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
        axes = principal_axes(stream.spectrum, wanted, previous=self._previous_axes(stream))
        self._last = PcaResult(
            **result_fields(stream, self.generation),
            sketch_size=axes.sketch_size,
            error_bound=axes.error_bound,
            mean=axes.mean.tolist(),
            scale=axes.scale.tolist(),
            components=axes.components.tolist(),
            explained_variance=axes.explained_variance.tolist(),
            explained_variance_ratio=axes.explained_variance_ratio.tolist(),
            total_weight=stream.summary.absolute_weight,
            drift=stream.once(current_drift),
        )
        return self._last

    def _previous_axes(self, stream: MergedStream) -> NDArray[np.float64] | None:
        """The last snapshot's axes over today's features, (k, m); a new feature has loading 0."""
        last = self._last
        if last is None or not last.components:
            return None
        position = {name: column for column, name in enumerate(last.features)}
        padded = np.pad(np.array(last.components), ((0, 0), (0, 1)))
        return padded[:, [position.get(name, -1) for name in stream.features]]
