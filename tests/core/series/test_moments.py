import numpy as np
import pytest

from eigenstream.answers.importance import rank
from eigenstream.answers.spectrum import Spectrum
from eigenstream.encoding import decode, encode
from eigenstream.series.accumulator import SeriesAccumulator, SeriesRows
from eigenstream.series.summaries import holders, own_summary, within_summary
from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig


def fleet(n=900, m=7, series=4, gaps=0.0, seed=0):
    rng = np.random.default_rng(seed)
    slots = rng.integers(series, size=n)
    X = rng.normal(size=(n, m)) + 1e3 * rng.normal(size=(series, m))[slots]
    X[:, :3] += 2 * rng.normal(size=(n, 1))
    X[rng.random(X.shape) < gaps] = np.nan
    return X, slots


def firsts(slots):
    first = np.zeros(len(slots), bool)
    first[np.unique(slots, return_index=True)[1]] = True
    return first


def holder(config, X, slots, weights=None, times=None, positions=None):
    accumulator = SeriesAccumulator(config)
    accumulator.add(SeriesRows(X, slots, firsts(slots), weights, np.zeros(len(X)) if times is None else times, None))
    positions = np.arange(X.shape[1]) if positions is None else positions
    return holders(accumulator.finished(), positions, np.arange(slots.max() + 1))


def alone(config, X, weights=None, times=None):
    accumulator = Accumulator(config)
    accumulator.add(X, weights, times)
    return accumulator.summary()


def importance(summary):
    return rank(Spectrum(summary, np.ones(summary.n_features, bool))).importance


def within_scatter(X, slots):
    centred = np.nan_to_num(
        X - np.array([np.nanmean(X[slots == slot], axis=0) for slot in range(slots.max() + 1)])[slots]
    )
    return centred.T @ centred


@pytest.mark.parametrize("gaps", [0.0, 0.15])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_series_equals_a_summary_of_its_rows_alone(gaps, weighted):
    X, slots = fleet(gaps=gaps)
    X[:300, 5] = np.nan
    weights = np.random.default_rng(1).integers(4, size=len(X)).astype(float) if weighted else None
    config = SummaryConfig(block_size=128)
    held = holder(config, X, slots, weights)
    for slot in range(4):
        mine = slots == slot
        expected = alone(SummaryConfig(), X[mine], None if weights is None else weights[mine])
        _, summary = own_summary([held], slot, 7)
        for name in ("gram", "mean", "observed", "steps", "within", "reach", "effective_records"):
            np.testing.assert_allclose(getattr(summary, name), getattr(expected, name), rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(importance(summary), importance(expected), atol=1e-9)


def test_a_series_ages_as_a_summary_does():
    X, slots = fleet(n=3000)
    config, times = SummaryConfig(half_life=100.0, block_size=256), np.arange(3000.0)
    _, summary = own_summary([holder(config, X, slots, times=times)], 2, 7)
    expected = alone(config, X[slots == 2], times=times[slots == 2])
    np.testing.assert_allclose(summary.gram / summary.total_weight, expected.gram / expected.total_weight, atol=1e-9)
    np.testing.assert_allclose(importance(summary), importance(expected), atol=1e-3)


def test_a_series_in_two_partitions_is_one_series():
    X, slots = fleet(gaps=0.1)
    config, order = SummaryConfig(), np.array([3, 0, 6, 1, 2, 5, 4])
    left = holder(config, X[:400], slots[:400])
    right = holder(config, X[400:, order], slots[400:], positions=order)
    _, summary = own_summary([left, right], 1, 7)
    np.testing.assert_allclose(summary.gram, alone(config, X[slots == 1]).gram, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("gaps", [0.0, 0.1])
def test_the_scatter_within_series_is_that_about_each_ones_own_mean(gaps):
    X, slots = fleet(gaps=gaps)
    config = SummaryConfig(block_size=64)
    held = [holder(config, X[part], slots[part]) for part in (slice(400), slice(400, None))]
    within = within_summary(alone(config, X), np.ones(7, bool), held)
    np.testing.assert_allclose(within.gram, within_scatter(X, slots), rtol=1e-9, atol=1e-8)
    assert within.effective_records == pytest.approx(len(X) - 3)


def test_wide_series_keep_a_sketch_whose_bound_is_true():
    X, slots = fleet(n=500, m=300, series=2)
    X[:100, 200:] = np.nan  # The series are exact at first.
    X[:, 200:] -= np.array([np.nanmean(X[slots == slot, 200:], axis=0) for slot in range(2)])[slots]
    config = SummaryConfig(sketch_size=48)
    held = holder(config, X, slots)
    _, summary = own_summary([held], 0, 300)
    exact = alone(SummaryConfig(), X[slots == 0]).gram[:200, :200]
    lost = exact - (summary.factor.T @ summary.factor)[:200, :200]
    assert summary.sketch_size == 32
    assert np.linalg.eigvalsh(lost).min() > -1e-6
    assert np.linalg.eigvalsh(np.diag(summary.error[:200]) - lost).min() > -1e-6

    held = holder(config, X, slots, positions=np.r_[:200, [-1] * 100])
    within = within_summary(alone(config, X), np.arange(300) < 200, [held])
    lost = within_scatter(X[:, :200], slots) - within.factor.T @ within.factor
    assert np.linalg.eigvalsh(lost).min() > -1e-6
    assert np.linalg.eigvalsh(np.diag(within.error) - lost).min() > -1e-6


def test_a_marker_is_missing_in_every_series_even_if_it_came_first():
    X, slots = fleet(n=1200, series=2)
    X = X - np.array([X[slots == slot].mean(axis=0) for slot in range(2)])[slots]
    X[:256, 4] = X[700:720, 4] = -9999
    _, summary = own_summary([holder(SummaryConfig(block_size=128), X, slots)], 0, 7)
    expected = alone(SummaryConfig(), np.where(X == -9999, np.nan, X)[slots == 0])
    np.testing.assert_allclose(summary.gram, expected.gram, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("m", "series", "half_life"), [(7, 4, None), (7, 60, 20.0), (260, 4, 50.0)])
def test_cuts_copies_and_saves_change_nothing(m, series, half_life):
    X, slots = fleet(n=400, m=m, series=series, gaps=0.02)
    first, times = firsts(slots), np.arange(400.0)
    first[250] = True
    config = SummaryConfig(block_size=64, half_life=half_life)
    whole, cut = SeriesAccumulator(config), SeriesAccumulator(config)
    whole.add(SeriesRows(X, slots, first, None, times, None))
    for number, part in enumerate(np.split(np.arange(400), [1, 30, 64, 65, 251, 399])):
        rows = SeriesRows(X[part], slots[part], first[part], None, times[part], None)
        cut.finished([rows])
        cut.add(rows)
        if number % 2:
            cut = SeriesAccumulator.from_fields(decode(encode("test", cut.fields()), "test"), config)
    assert encode("test", cut.fields()) == encode("test", whole.fields())
