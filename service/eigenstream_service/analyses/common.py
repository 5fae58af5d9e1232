"""What the importance and PCA messages share."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any

from eigenstream_service.analyses.features import Features
from eigenstream_service.analyses.warnings import warnings
from eigenstream_service.messages.base import MAX_LISTED
from eigenstream_service.pipeline.merged import MergedStream


def result_fields(stream: MergedStream, generation: int) -> dict[str, Any]:
    """The fields of `Result`, but for `features` and the two about the sketch."""
    features = stream.once(Features)
    ignored = {name: reason for name, reason in stream.ignored.items() if name not in features.values}
    return {
        "generation": generation,
        "timestamp": datetime.now(UTC),
        "status": features.ranking.status,
        "records": stream.summary.records,
        "effective_records": stream.summary.effective_records,
        "offsets": stream.offsets,
        "skipped_offsets": stream.skipped_offsets,
        "filtered": stream.filtered,
        "dead_letters": dict(sorted(stream.dead_letters.items())),
        "ignored": dict(islice(ignored.items(), MAX_LISTED)),
        "ignored_count": len(ignored),
        "warnings": [*warnings(stream), *stream.stage_warnings()],
    }
