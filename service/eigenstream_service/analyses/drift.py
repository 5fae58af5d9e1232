"""Drift episodes, and how things stand now."""

from eigenstream_service.messages.drift import Drift
from eigenstream_service.pipeline.merged import MergedStream

ANALYSES = ()


def current_drift(stream: MergedStream) -> Drift | None:
    """The `drift` field of a PCA snapshot."""
    return None
