"""Drift: has the stream's latest window left its baseline, and in which features?"""

from eigenstream.drift.totals import Part
from eigenstream.drift.tracker import DriftReport, DriftTracker

__all__ = ["DriftReport", "DriftTracker", "Part"]
