"""One summary, however its records were cut, merged, aged or saved."""

import numpy as np
import pytest

from eigenstream.answers.spectrum import Spectrum
from eigenstream.encoding import NewerFormatError, encode
from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from tests.support.planted import grouped, in_wild_units
from tests.support.summaries import merged, summary_of


def correlation(rows, weights):
    deviations = rows - np.average(rows, axis=0, weights=weights)
    scatter = (weights * deviations.T) @ deviations
    return scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))


def spectrum_of(summary):
    return Spectrum(summary, np.ones(summary.n_features, bool))


@pytest.mark.parametrize("seed", range(12))
def test_any_split_into_blocks_and_partitions_agrees_with_the_whole(seed):
    rng = np.random.default_rng(seed)
    m = int(rng.choice([1, 3, 8, 13, 64, 210]))
    rows = in_wild_units(rng, rng.normal(size=(900, m)) @ rng.normal(size=(m, m)))
    weights, home = rng.lognormal(size=900) * (rng.random(900) < 0.9), rng.integers(rng.integers(1, 7), size=900)
    parts = [
        summary_of(rows[home == each], weights[home == each], block_size=int(rng.integers(5, 300)))
        for each in np.unique(home)
    ]
    whole = merged(parts)
    assert (whole.records, whole.weighted_records) == (900, np.count_nonzero(weights))
    assert whole.effective_records == pytest.approx(weights.sum() ** 2 / (weights**2).sum(), rel=1e-12)
    np.testing.assert_allclose(whole.mean, np.average(rows, axis=0, weights=weights), rtol=1e-11)
    np.testing.assert_allclose(spectrum_of(whole).covariance(), correlation(rows, weights), atol=1e-11)
    np.testing.assert_array_equal(whole.minimum, rows[weights > 0].min(axis=0))


@pytest.mark.parametrize("m", [60, 300])
@pytest.mark.parametrize("half_life", [None, 700])
@pytest.mark.parametrize("order", ["steady", "growing", "shrinking", "moving", "sorted"])
def test_the_published_bound_is_true_across_partitions(order, half_life, m):
    rng = np.random.default_rng(m)
    rows, growth = grouped(rng, 3000, m), np.geomspace(0.1, 10, 3000)[:, None] ** rng.uniform(0, 1, m)
    rows = {
        "steady": rows,
        "growing": rows * growth,
        "shrinking": rows / growth,
        "moving": np.vstack([rows[:1500], rows[1500:, ::-1]]),
        "sorted": rows[np.argsort(rows[:, 0])],
    }[order]
    rows, weights, times = in_wild_units(rng, rows), rng.uniform(0.1, 3, 3000), np.arange(3000.0)
    config = {"sketch_size": 8, "half_life": half_life, "spike_limit": 0, "block_size": 256}
    spectrum = spectrum_of(merged([summary_of(rows[p::3], weights[p::3], times[p::3], **config) for p in range(3)]))
    aged = weights * 2 ** ((times - times.max()) / (half_life or np.inf))
    lost = np.linalg.eigvalsh(correlation(rows, aged) - spectrum.covariance())
    assert -1e-9 < lost[0] < lost[-1] <= spectrum.error_bound + 1e-9
    assert spectrum.error_bound < m


@pytest.mark.parametrize("m", [40, 300])
def test_partitions_with_their_columns_in_different_orders_merge_within_a_true_bound(m):
    rng = np.random.default_rng(m)
    rows = in_wild_units(rng, grouped(rng, 1800, m))
    orders = [rng.permutation(m) for _ in range(3)]
    parts = [summary_of(rows[p::3][:, order], sketch_size=8, block_size=256) for p, order in enumerate(orders)]
    aligned = [part.reindexed(order, m) for part, order in zip(parts, orders, strict=True)]
    np.testing.assert_allclose(aligned[0].error[orders[0]], parts[0].error, rtol=1e-9)
    assert aligned[0].error.all()
    spectrum = spectrum_of(merged(aligned))
    lost = np.linalg.eigvalsh(np.corrcoef(rows.T) - spectrum.covariance())
    assert -1e-9 < lost[0] < lost[-1] <= spectrum.error_bound + 1e-9 < m / 4


@pytest.mark.parametrize(("m", "size"), [(20, None), (300, 8)])
def test_a_summary_restricted_to_some_columns_keeps_their_scatter_and_bound(m, size):
    rows, columns = grouped(np.random.default_rng(m), 600, m, size=4), np.array([1, 4, 5, 17])
    narrow = summary_of(rows, sketch_size=size).restricted(columns)
    spectrum = spectrum_of(narrow)
    assert np.linalg.norm(np.corrcoef(rows[:, columns].T) - spectrum.covariance(), 2) <= spectrum.error_bound + 1e-9
    np.testing.assert_allclose(narrow.mean, rows[:, columns].mean(axis=0))


def test_a_column_of_a_tenth_stays_constant_through_blocks_and_merges():
    rng = np.random.default_rng(1)
    rows, weights = np.column_stack([np.full(700, 0.1), 1e-12 * rng.normal(size=700)]), rng.random(700)
    whole = merged([summary_of(rows[p::3], weights[p::3], block_size=7) for p in range(3)])
    assert (whole.mean[0], whole.m2[0], whole.constant.tolist()) == (0.1, 0, [True, False])


@pytest.mark.parametrize("block_size", [1, 64, None])
def test_a_glitch_is_screened_and_a_new_level_or_a_heavy_tail_is_not(block_size):
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(1024, 3))
    rows[700, 0], rows[512:, 1], rows[:, 2] = 1e9, rows[512:, 1] + 500, np.exp(1.5 * rows[:, 2])
    summary = summary_of(rows, block_size=block_size)
    assert summary.spikes.tolist() == [1, 0, 0]
    assert summary.mean[0] == pytest.approx(np.delete(rows[:, 0], 700).mean())


def test_a_stream_that_widens_past_the_lossless_limit_starts_shrinking_within_its_bound():
    rows = grouped(np.random.default_rng(4), 600, 1100)
    rows[:256, 1000:] = np.nan
    accumulator = Accumulator(SummaryConfig())
    accumulator.add(rows[:256, :1000])
    assert accumulator.summary().lossless
    accumulator.add(rows[256:])
    summary = accumulator.summary()
    assert (summary.lossless, summary.sketch_size) == (False, 64)
    np.testing.assert_allclose(summary.mean, np.nanmean(rows, axis=0), atol=1e-12)
    spectrum = spectrum_of(summary)
    filled = np.where(rows == rows, rows, summary.mean)
    assert np.linalg.norm(np.corrcoef(filled.T) - spectrum.covariance(), 2) <= spectrum.error_bound


CONFIGS = [
    SummaryConfig(),
    SummaryConfig(sketch_size=4, half_life=50),
    SummaryConfig(classic=True),
    SummaryConfig("none", absent_is_zero=True),
]


@pytest.mark.parametrize("m", [6, 300])
@pytest.mark.parametrize("config", CONFIGS)
def test_neither_calls_nor_looks_nor_restores_change_a_bit(config, m):
    rng = np.random.default_rng(5)
    rows, weights, times = rng.normal(size=(1000, m)), rng.random(1000), rng.uniform(0, 200, 1000)
    rows[rng.random(1000) < 0.1, 1], rows[300:, 2][::7] = np.nan, -999
    given = rows.copy()
    calm, restless = Accumulator(config), Accumulator(config)
    calm.add(given, weights, times)
    for part in np.split(np.arange(1000), np.sort(rng.integers(1000, size=8))):
        restless.add(rows[part], weights[part], times[part])
        restless.summary()
        restless = Accumulator.from_bytes(restless.to_bytes(), config)
    assert restless.to_bytes() == calm.to_bytes()
    np.testing.assert_array_equal(given, rows)


def test_a_summary_that_was_handed_out_stays_as_it_was():
    rows, accumulator = np.random.default_rng(6).normal(size=(256, 4)), Accumulator(SummaryConfig(block_size=64))
    accumulator.add(rows)
    earlier = accumulator.summary()
    saved = earlier.to_bytes()
    accumulator.add(rows)
    merged([earlier, accumulator.summary()])
    assert earlier.to_bytes() == saved


def test_every_truncation_and_flipped_bit_is_refused_and_a_newer_format_is_told_apart():
    data = summary_of(np.eye(2)).to_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(ValueError, match="saved") as refusal:
                Summary.from_bytes(damaged, SummaryConfig())
            assert refusal.type is ValueError
    with pytest.raises(NewerFormatError):
        Summary.from_bytes(encode("summary", {}, version=3), SummaryConfig())


def test_when_lapack_fails_once_while_shrinking_the_answer_is_the_same(monkeypatch):
    rows, eigh, failures = grouped(np.random.default_rng(7), 800, 300), np.linalg.eigh, [np.linalg.LinAlgError()]
    expected = spectrum_of(summary_of(rows, sketch_size=8)).covariance()

    def failing_once(matrix):
        if failures:
            raise failures.pop()
        return eigh(matrix)

    monkeypatch.setattr(np.linalg, "eigh", failing_once)
    np.testing.assert_allclose(spectrum_of(summary_of(rows, sketch_size=8)).covariance(), expected, atol=1e-9)
    assert not failures
