"""Compile the summary's kernels ahead of need: `python -m eigenstream.warmup` fills the cache."""

import numpy as np

from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary


def compile_kernels() -> None:
    """Run every kernel behind `Summary` once, on each type of row that it takes."""
    summary = Summary(SummaryConfig(), 8)
    for dtype in (np.float64, np.float32):
        summary.fold(np.eye(8, dtype=dtype))
    summary.merge(summary.reindexed(np.arange(8)[::-1], 8))


if __name__ == "__main__":
    compile_kernels()
