"""Sparse rows give what the same dense rows give, within a true bound."""

import numpy as np
import pytest
from scipy import sparse

from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig
from tests.support.summaries import imputed_scatter, summary_of

N, M = 2600, 1100


@pytest.fixture(scope="module")
def counts():
    """Word counts on three topics, beside a clock, a constant and a word that never occurs."""
    rng = np.random.default_rng(0)
    rates = np.full((3, M), 0.004)
    for topic in range(3):
        rates[topic, 10 * topic : 10 * topic + 10] = 0.7
    rows = rng.poisson(rates[rng.integers(3, size=N)]).astype(float)
    rows[:, -1], rows[:, -2], rows[:, -3] = 1.8e9 + np.arange(N), 0.1, 0
    return rows


@pytest.mark.parametrize("config", [{}, {"half_life": 900, "scaling": "center"}])
def test_the_statistics_are_exact_and_the_bound_is_true(counts, config):
    weights, times = np.random.default_rng(1).integers(3, size=N).astype(float), np.arange(float(N))
    summary = summary_of(sparse.csr_array(counts), weights, times, sketch_size=16, **config)
    blockwise = summary_of(counts, weights, times, sketch_size=16, block_size=256, **config)
    for name in ("mean", "m2", "steps", "moves", "nonzero_share", "whole", "constant", "counters"):
        np.testing.assert_allclose(getattr(summary, name), getattr(blockwise, name), rtol=1e-9, err_msg=name)

    scatter = imputed_scatter(counts, weights * 2 ** ((times - N + 1) / config.get("half_life", np.inf)))
    varying = np.flatnonzero(~summary.constant)
    lost = (scatter - summary.factor.T @ summary.factor)[np.ix_(varying, varying)]
    unit = np.sqrt(summary.error[varying])
    relative = np.linalg.eigvalsh(lost / unit / unit[:, None])
    assert -1e-5 < relative[0] < relative[-1] <= 1 + 1e-5
    assert np.median(summary.error[varying] / blockwise.error[varying]) < 1.2


def test_dense_or_sparse_calls_looks_and_restores_change_no_bit(counts):
    config, rng = SummaryConfig(sketch_size=16), np.random.default_rng(2)
    calm, restless = Accumulator(config), Accumulator(config)
    calm.add(sparse.coo_matrix(counts))
    for number, part in enumerate(np.split(counts, np.sort(rng.integers(N, size=4)))):
        restless.add(sparse.csc_array(part) if number % 2 else part)
        restless.summary()
        restless = Accumulator.from_bytes(restless.to_bytes(), config)
    assert restless.to_bytes() == calm.to_bytes()


def test_words_that_appear_later_were_zero_before(counts):
    rows, accumulator = counts[:, :-3].copy(), Accumulator(SummaryConfig(sketch_size=16))
    rows[:500, 1050:] = 0
    accumulator.add(rows[:500, :1050], zeros=np.ones(1050, bool))
    accumulator.add(rows[500:], zeros=np.ones(M - 3, bool))
    np.testing.assert_allclose(accumulator.summary().m2, N * rows.var(axis=0), rtol=1e-9)


def test_a_gap_or_a_marker_among_sparse_rows_counts_as_missing(counts):
    rows = counts[:600].copy()
    rows[7, 3], rows[400, 4] = np.nan, -9999
    summary = summary_of(sparse.csr_array(rows), sketch_size=16)
    assert summary.markers == {4: (-9999, 1)}
    np.testing.assert_allclose(summary.mean, np.nanmean(np.where(rows < 0, np.nan, rows), axis=0))
