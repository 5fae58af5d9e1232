"""Drift episodes, and how things stand now."""

from eigenstream_service.messages.drift import Drift, Episode
from eigenstream_service.pipeline.merged import MergedStream

ANALYSES = ()


def current_drift(stream: MergedStream) -> Drift | None:
    """The `drift` field of a PCA snapshot."""
    return None


def series_drift(stream: MergedStream) -> dict[str, Drift]:
    """How each series stands, by key. One that has no baseline yet is left out."""
    return {}


def episodes(stream: MergedStream, generation: int = 0) -> list[Episode]:
    """Every episode that the partitions remember, oldest first."""
    return []


def score_trace(stream: MergedStream) -> list[tuple[int, int, float]]:
    """The first offset, last offset and worst score of successive stretches of the first partition."""
    return []
