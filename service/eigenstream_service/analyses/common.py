"""What the importance and PCA messages share."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.answers.importance import Ranking, rank
from eigenstream_service.analyses.warnings import warnings
from eigenstream_service.messages.base import MAX_LISTED
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.series.structure import structure


def ranking_of(stream: MergedStream) -> Ranking:
    return rank(stream.once(structure), stream.settings.n_components)


def missing_ratio(stream: MergedStream) -> NDArray[np.float64]:
    """(features,): the share of the weight in which each feature had no value."""
    observed, total = stream.summary.observed[stream.keep], stream.summary.total_weight
    # Rounded, since the two sums were added up in different orders.
    return np.clip(1 - observed / total, 0, 1).round(12) if total else np.zeros_like(observed)


def result_fields(stream: MergedStream, generation: int) -> dict[str, Any]:
    """The fields of `Result`, but for the two about the sketch."""
    ranking = stream.once(ranking_of)
    return {
        "generation": generation,
        "timestamp": datetime.now(UTC),
        "status": ranking.status,
        "records": stream.summary.records,
        "effective_records": stream.summary.effective_records,
        "offsets": stream.offsets,
        "skipped_offsets": stream.skipped_offsets,
        "filtered": stream.filtered,
        "dead_letters": dict(sorted(stream.dead_letters.items())),
        "features": stream.features,
        "ignored": dict(islice(stream.ignored.items(), MAX_LISTED)),
        "ignored_count": len(stream.ignored),
        "warnings": [*warnings(stream, ranking, missing_ratio(stream)), *stream.stage_warnings()],
    }
