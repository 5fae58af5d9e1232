"""The two messages, computed from a merged stream."""

from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.drift import DriftTracker
from eigenstream.importance import Ranking, rank
from eigenstream.pca import principal_axes
from eigenstream_service.engine.merged import Merged
from eigenstream_service.engine.partition import View
from eigenstream_service.engine.warnings import warnings
from eigenstream_service.messages import Drift, ImportanceResult, PcaResult
from eigenstream_service.settings.analysis import DEFAULT_AXES, ModelSettings

# How many names a list beside the vectors may hold.
MAX_LISTED = 100


class Results:
    """Remembers what one snapshot owes to those before it: the axes' signs and the drift baseline."""

    def __init__(self, settings: ModelSettings, generation: int = 0) -> None:
        self._settings = settings
        self._generation = generation
        self._ranked: tuple[Merged, Ranking] | None = None
        self.last_snapshot: PcaResult | None = None
        self.tracker = DriftTracker()
        self.tracked_columns: tuple[str, ...] = ()

    def merge(self, views: Mapping[int, View]) -> Merged:
        return Merged(views)

    def importance(self, merged: Merged) -> ImportanceResult:
        ranking = self._rank(merged)
        spikes = merged.summary.spikes[merged.keep]
        spiked = np.argsort(-spikes, kind="stable")[: min(MAX_LISTED, np.count_nonzero(spikes))]
        selected = ranking.select(min(self._settings.n_selected, len(merged.features)))
        return ImportanceResult(
            **self._common(merged),
            sketch_size=ranking.sketch_size,
            error_bound=ranking.error_bound,
            importance=ranking.importance.tolist(),
            n_components=ranking.n_components,
            missing_ratio=_missing_ratio(merged).tolist(),
            spikes={merged.features[column]: int(spikes[column]) for column in spiked},
            selected_features=[merged.features[column] for column in selected],
        )

    def pca(self, merged: Merged) -> PcaResult:
        """The next snapshot. It closes a drift window."""
        wanted = min(self._settings.n_components or DEFAULT_AXES, len(merged.features))
        axes = principal_axes(merged.spectrum, wanted, previous=self._previous_axes(merged))
        self.last_snapshot = PcaResult(
            **self._common(merged),
            sketch_size=axes.sketch_size,
            error_bound=axes.error_bound,
            mean=axes.mean.tolist(),
            scale=axes.scale.tolist(),
            components=axes.components.tolist(),
            explained_variance=axes.explained_variance.tolist(),
            explained_variance_ratio=axes.explained_variance_ratio.tolist(),
            total_weight=merged.summary.absolute_weight,
            drift=self.drift(merged),
        )
        return self.last_snapshot

    def drift(self, merged: Merged) -> Drift | None:
        """Close a drift window: all that the stream has gained since the last one."""
        if merged.columns != self.tracked_columns:
            position = {name: column for column, name in enumerate(merged.columns)}
            if self.tracked_columns and position.keys() >= set(self.tracked_columns):
                moved = np.array([position[name] for name in self.tracked_columns], np.intp)
                self.tracker = self.tracker.reindexed(moved, len(position))
            else:
                self.tracker = DriftTracker()
            self.tracked_columns = merged.columns
        report = self.tracker.update(merged.summary, merged.keep, merged.parts)
        if report is None:
            return None
        names = [merged.columns[column] for column in report.features[:MAX_LISTED]]
        return Drift(alarm=report.alarm, score=report.score, features=names, records=report.records)

    def _rank(self, merged: Merged) -> Ranking:
        if self._ranked is None or self._ranked[0] is not merged:
            self._ranked = merged, rank(merged.spectrum, self._settings.n_components)
        return self._ranked[1]

    def _common(self, merged: Merged) -> dict[str, Any]:
        ranking = self._rank(merged)
        return {
            "generation": self._generation,
            "timestamp": datetime.now(UTC),
            "status": ranking.status,
            "records": merged.summary.records,
            "effective_records": merged.summary.effective_records,
            "offsets": merged.offsets,
            "skipped_offsets": merged.skipped_offsets,
            "dead_letters": dict(sorted(merged.dead_letters.items())),
            "features": merged.features,
            "ignored": dict(islice(merged.ignored.items(), MAX_LISTED)),
            "warnings": list(warnings(merged, ranking, _missing_ratio(merged))),
        }

    def _previous_axes(self, merged: Merged) -> NDArray[np.float64] | None:
        """The last snapshot's axes over today's features, (k, m); a new feature has loading 0."""
        last = self.last_snapshot
        if last is None or not last.components:
            return None
        position = {name: column for column, name in enumerate(last.features)}
        padded = np.pad(np.array(last.components), ((0, 0), (0, 1)))
        return padded[:, [position.get(name, -1) for name in merged.features]]


def _missing_ratio(merged: Merged) -> NDArray[np.float64]:
    observed, total = merged.summary.observed[merged.keep], merged.summary.total_weight
    # Rounded, since the two sums were added up in different orders.
    return np.clip(1 - observed / total, 0, 1).round(12) if total else np.zeros_like(observed)
