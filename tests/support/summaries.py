"""Summaries of arrays, and what NumPy says that they should hold."""

import numpy as np

from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig


def summary_of(rows, weights=None, times=None, **config):
    accumulator = Accumulator(SummaryConfig(**config))
    accumulator.add(rows, weights, times)
    return accumulator.summary()


def merged(summaries):
    whole = summaries[0].copy()
    for other in summaries[1:]:
        whole.merge(other)
    return whole


def imputed_scatter(rows, weights=None):
    """The weighted scatter, with each gap at its feature's weighted mean."""
    weights, present = np.ones(len(rows)) if weights is None else weights, ~np.isnan(rows)
    mean = weights @ np.where(present, rows, 0) / np.maximum(weights @ present, 1e-300)
    deviations = np.where(present, rows - mean, 0)
    return (weights * deviations.T) @ deviations


def assert_same_scatter(ours, expected, tolerance=1e-9):
    """In units of correlation, so that a small feature counts as much as a large one."""
    scale = np.sqrt(expected.diagonal())
    scale[scale == 0] = 1
    np.testing.assert_allclose(ours / scale / scale[:, None], expected / scale / scale[:, None], rtol=0, atol=tolerance)
