"""Runs every kernel behind a summary, so that each is compiled before it is needed."""

import numpy as np

from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary


def compile_kernels() -> None:
    """Fold each type of row, with gaps and a half-life, and merge."""
    summary = Summary(SummaryConfig(half_life=1), 8)
    for dtype in (np.float64, np.float32):
        rows = np.eye(8, dtype=dtype)
        rows[0, 1] = np.nan
        summary.fold(rows, times=np.zeros(8))
    summary.merge(summary.reindexed(np.arange(8)[::-1], 8))
