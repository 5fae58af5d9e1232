"""From records to results, for a topic and a file alike: decode, fold, merge, answer."""

from eigenstream_service.engine.guard import FailureGuard
from eigenstream_service.engine.merged import Merged
from eigenstream_service.engine.partition import OVERSIZED, REASONS, Partition, Progress, View
from eigenstream_service.engine.results import Results

__all__ = ["OVERSIZED", "REASONS", "FailureGuard", "Merged", "Partition", "Progress", "Results", "View"]
