"""Drift: when a series leaves its baseline, in which features, and how.

Where things are:
    detector                        takes records; `reference` and `saved` give it a state to start from
    scan, distance                  the compiled tests on each record
    blocks, cusum, learning         the compiled tests on each block of 32 records, and what is learnt from it
    events, changes, adapting       episodes: when they open and end, what is blamed, and what becomes of the baseline
    columns, categories, relations  what all series share
    layout, baselines, limits       the state, and the constants
"""

from eigenstream.drift.detector import compile_kernels
from eigenstream.drift.episodes import DriftReport

__all__ = ["DriftReport", "compile_kernels"]
