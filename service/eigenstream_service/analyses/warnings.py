"""Plain sentences about what limits a result."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.analyses.features import Features
from eigenstream_service.analyses.target import target_warnings
from eigenstream_service.pipeline.merged import MergedStream

# A feature missing this often has lost about a twentieth of each of its correlations.
MATERIAL_GAP = 0.1
_NAMED = 5


def _listed(features: Sequence[str], columns: Sequence[int] | NDArray[np.intp]) -> str:
    names = ", ".join(features[column] for column in columns[:_NAMED])
    return f"{names} and {len(columns) - _NAMED:,} more" if len(columns) > _NAMED else names


def warnings(stream: MergedStream) -> Iterator[str]:
    features = stream.once(Features)
    missing_ratio = features.missing_ratio
    if stream.skipped_offsets:
        yield f"Retention deleted {stream.skipped_offsets:,} offsets before they were read."
    if len(unseen := np.flatnonzero(missing_ratio == 1)):
        yield f"Never had a value: {_listed(features.names, unseen)}."
    if len(gappy := np.flatnonzero((missing_ratio > MATERIAL_GAP) & (missing_ratio < 1))):
        yield (
            f"Missing in over {MATERIAL_GAP:.0%} of records, which understates their covariances: "
            f"{_listed(features.names, gappy)}."
        )
    if features.ranking.sketch_too_small:
        yield "The sketch's error exceeds the noise floor, so a larger --sketch-size may find structure."
    yield from target_warnings(stream)
