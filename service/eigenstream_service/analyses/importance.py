"""Which features matter, and which to keep."""

import numpy as np

from eigenstream_service.analyses.base import WHOLE_STREAM, Analysis
from eigenstream_service.analyses.common import missing_ratio, ranking_of, result_fields
from eigenstream_service.messages.base import MAX_LISTED
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.pipeline.merged import MergedStream


class ImportanceAnalysis(Analysis[ImportanceResult]):
    NAME, MESSAGE, INTERVAL = "importance", ImportanceResult, "publish_interval"

    def messages(self, stream: MergedStream) -> dict[str, ImportanceResult]:
        return {WHOLE_STREAM: self.result(stream)}

    def result(self, stream: MergedStream) -> ImportanceResult:
        ranking = stream.once(ranking_of)
        spikes = stream.summary.spikes[stream.keep]
        spiked = np.argsort(-spikes, kind="stable")[: min(MAX_LISTED, np.count_nonzero(spikes))]
        selected = ranking.select(min(self.settings.n_selected, len(stream.features)))
        return ImportanceResult(
            **result_fields(stream, self.generation),
            sketch_size=ranking.sketch_size,
            error_bound=ranking.error_bound,
            importance=ranking.importance.tolist(),
            n_components=ranking.n_components,
            missing_ratio=missing_ratio(stream).tolist(),
            spikes={stream.features[column]: int(spikes[column]) for column in spiked},
            selected_features=[stream.features[column] for column in selected],
        )
