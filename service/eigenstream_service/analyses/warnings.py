"""Plain sentences about what limits a result."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from eigenstream.answers.importance import Ranking
from eigenstream_service.pipeline.merged import MergedStream

# A feature missing this often has lost about a twentieth of each of its correlations.
MATERIAL_GAP = 0.1
_NAMED = 5


def _listed(features: Sequence[str], columns: Sequence[int] | NDArray[np.intp]) -> str:
    names = ", ".join(features[column] for column in columns[:_NAMED])
    return f"{names} and {len(columns) - _NAMED:,} more" if len(columns) > _NAMED else names


def warnings(merged: MergedStream, ranking: Ranking, missing_ratio: NDArray[np.float64]) -> Iterator[str]:
    if merged.skipped_offsets:
        yield f"Retention deleted {merged.skipped_offsets:,} offsets before they were read."
    if len(unseen := np.flatnonzero(missing_ratio == 1)):
        yield f"Never had a value: {_listed(merged.features, unseen)}."
    if len(gappy := np.flatnonzero((missing_ratio > MATERIAL_GAP) & (missing_ratio < 1))):
        yield (
            f"Missing in over {MATERIAL_GAP:.0%} of records, which understates their covariances: "
            f"{_listed(merged.features, gappy)}."
        )
    if len(ranking.wandering):
        yield (
            "These change slowly from record to record, so they may only seem to move together: "
            f"{_listed(merged.features, ranking.wandering)}."
        )
    if ranking.sketch_too_small:
        yield "The sketch's error exceeds the noise floor, so a larger --sketch-size may find structure."
