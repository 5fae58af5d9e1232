import numpy as np
import pytest
from scipy.signal import lfilter

from eigenstream import DriftMonitor
from tests.support.planted import grouped, with_fault


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def steady(rng, n, m=24):
    return grouped(rng, n, m, groups=2, size=min(m // 2, 10), correlation=0.9)


def reports(monitor, X, window=64, weights=None):
    cuts = [slice(start, start + window) for start in range(0, len(X), window)]
    found = [monitor.update(X[cut], None if weights is None else weights[cut]) for cut in cuts]
    return [report for report in found if report]


def test_there_is_no_report_before_a_baseline_and_short_windows_are_joined(rng):
    monitor = DriftMonitor()
    assert [monitor.update(steady(rng, n)) for n in (511, 1, 63)] == [None, None, None]
    report = monitor.update(steady(rng, 7))
    assert (report.alarm, report.features, report.records) == (False, [], 70)
    assert monitor.update(steady(rng, 63) + 9) == report


@pytest.mark.parametrize("m", [8, 100, 1000])
@pytest.mark.parametrize("fault", ["shift", "stuck", "loose"])
def test_a_fault_is_named_and_alarms_in_its_second_window(rng, m, fault):
    monitor = DriftMonitor().fit(steady(rng, 1024, m))
    first, second = reports(monitor, with_fault(rng, steady(rng, 128, m), fault, 2))
    assert (first.alarm, second.alarm) == (False, True)
    assert second.features[0] == 2
    assert second.score > 1


@pytest.mark.parametrize("options", [{"half_life": 300}, {"sketch_size": 8}], ids=str)
@pytest.mark.parametrize("fault", ["shift", "stuck", "loose"])
def test_a_fault_is_named_with_weights_gaps_and_other_recipes(rng, options, fault):
    X = np.vstack([steady(rng, 2048), with_fault(rng, steady(rng, 512), fault, 2)])
    X[rng.random(X.shape) < 0.03] = np.nan
    *before, _, last = reports(DriftMonitor(**options), X, 256, rng.exponential(size=len(X)) * 1e-90)
    assert not any(report.alarm for report in before)
    assert (last.alarm, last.features[0]) == (True, 2)


STEADY = {
    "normal": lambda rng, X: X,
    "lognormal": lambda rng, X: np.exp(X),
    "rare flags": lambda rng, X: (rng.random(X.shape) < np.geomspace(1e-4, 0.1, X.shape[1])) * 1.0,
    "one-hot": lambda rng, X: np.eye(X.shape[1])[X.argmax(axis=1)],
    "near-copies": lambda rng, X: ((X[:, :1] > 0) ^ (rng.random(X.shape) < 0.005)) * 1.0,
    "few gaps": lambda rng, X: np.where(rng.random(X.shape) < 0.01, np.nan, X[:, :1] + 0.05 * X),
    "mostly gaps": lambda rng, X: np.where(rng.random(X.shape) < 0.9, np.nan, X),
    "slow": lambda rng, X: lfilter([1], [1, -0.98], X, axis=0),
    "counter": lambda rng, X: np.column_stack([X, np.arange(len(X))]),
    "on and off": lambda rng, X: X * (np.arange(len(X)) // 200 % 2)[:, None],
    "late group": lambda rng, X: np.where(
        (np.arange(len(X)) < 1500)[:, None] & (np.arange(X.shape[1]) < 7), np.nan, X + 50
    ),
}


@pytest.mark.parametrize("kind", STEADY)
@pytest.mark.parametrize("options", [{}, {"half_life": 200}, {"sketch_size": 8}], ids=str)
def test_steady_data_raises_no_alarm(rng, kind, options):
    found = reports(DriftMonitor(**options), STEADY[kind](rng, steady(rng, 4096)))
    assert len(found) == 56
    assert not any(report.alarm for report in found)


@pytest.mark.parametrize("kind", ["normal", "rare flags"])
def test_heavy_tailed_weights_raise_no_alarm(rng, kind):
    X = STEADY[kind](rng, steady(rng, 8192))
    found = reports(DriftMonitor(), X, weights=rng.pareto(1.2, len(X)) + 1)
    assert len(found) > 64
    assert not any(report.alarm for report in found)


@pytest.mark.parametrize("kind", ["normal", "lognormal", "rare flags"])
def test_windows_far_longer_or_shorter_than_the_baseline_raise_no_alarm(rng, kind):
    monitor = DriftMonitor().fit(STEADY[kind](rng, steady(rng, 512, 8)))
    assert not any(monitor.update(STEADY[kind](rng, steady(rng, n, 8))).alarm for n in (10**5, 10**6, 64, 64, 64))


def test_a_window_that_outgrows_the_baseline_still_alarms_and_then_becomes_normal(rng):
    monitor = DriftMonitor().fit(steady(rng, 512))
    found = reports(monitor, with_fault(rng, steady(rng, 40_000), "shift", 20), 10_000)
    assert [report.alarm for report in found] == [False, True, False, False]


def test_the_alarm_ends_with_the_fault(rng):
    monitor = DriftMonitor().fit(steady(rng, 4096))
    X = np.vstack([with_fault(rng, steady(rng, 192), "shift", 20), steady(rng, 128)])
    assert [report.alarm for report in reports(monitor, X)] == [False, True, True, False, False]


@pytest.mark.parametrize("noise", [0, 1e-9])
def test_a_constant_that_starts_to_move_alarms_with_a_finite_score(rng, noise):
    X = steady(rng, 1152)
    X[:, 23] = 0.1
    X[1024:, 23] += noise * rng.normal(size=128) if noise else 1e6
    last = reports(DriftMonitor(), X)[-1]
    assert (last.alarm, last.features) == (True, [23])
    assert 1 < last.score < 100


def test_a_jump_beyond_the_range_of_floats_gives_a_finite_score(rng):
    monitor = DriftMonitor(spike_limit=0).fit(steady(rng, 512) * 1e-140)
    first, second = reports(monitor, steady(rng, 128) * 1e140)
    assert np.isfinite([first.score, second.score]).all()
    assert second.alarm


def test_a_gap_of_thousands_of_half_lives_is_not_drift(rng):
    monitor = DriftMonitor(half_life=1).fit(steady(rng, 1024), timestamps=0)
    assert all(0 < monitor.update(steady(rng, 64), timestamps=5000).score < 1 for _ in range(12))
