"""Drift: when a series leaves its baseline, in which features, and how.

scan, blocks, cusum   the compiled tests, on each record and on each block of 32
relations, screening  what all series share: how features move together, and which values count
changes, episodes     what an alarm is blamed on, and what is told of it
detector              drives all of those; `reference` and `saved` give it a state to start from
"""

from eigenstream.drift.detector import compile_kernels
from eigenstream.drift.episodes import DriftReport

__all__ = ["DriftReport", "compile_kernels"]
