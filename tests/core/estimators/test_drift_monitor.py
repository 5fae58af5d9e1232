import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.sparse import csr_array

from eigenstream import DriftMonitor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pump(rng, n):
    """Four sensors that move together, and one that does not."""
    together = 0.9 * rng.normal(size=(n, 1)) + 0.44 * rng.normal(size=(n, 4))
    sensors = np.column_stack([[60, 20, 4, 1500] + together * [1, 1, 0.2, 20], rng.normal(40, 3, n)])
    return pd.DataFrame(sensors, columns=["temp", "amps", "bar", "rpm", "humidity"])


def episodes(X, **options):
    return DriftMonitor(**options).fit(X).episodes_


def eventful(rng):
    X = pump(rng, 4000).assign(site=rng.choice(["north", "south"], 4000))
    X.loc[1000:1029, "temp"] += 15
    X.loc[1500:1999, "site"] = "east"
    X.loc[3000:, "humidity"] = np.nan
    return X


def test_there_is_no_report_until_there_is_a_baseline(rng):
    monitor = DriftMonitor()
    assert [monitor.update(rng.normal(size=(n, 3))) for n in (511, 1)] == [None, None]
    report = monitor.update(rng.normal(size=(70, 3)))
    assert (report.alarm, report.features, report.records) == (False, [], 70)
    assert 0 <= report.score < 1


def test_a_report_tells_of_an_episode_that_came_and_went_within_the_call(rng):
    X = pump(rng, 3000)
    X.loc[1200:1229, "rpm"] += 300
    monitor = DriftMonitor().fit(X[:1000])
    during, after = monitor.update(X[1000:2000]), monitor.update(X[2000:])
    assert (during.alarm, during.features, after.alarm) == (True, [3], False)
    [episode] = monitor.episodes_
    assert (episode.first_row, episode.last_row, episode.outcome) == (1201, 1230, "recovered")


CHANGES = {
    "six sigma": (lambda rng, x: x + 6, "level", 8),
    "four sigma": (lambda rng, x: x - 4, "level", 20),
    "one sigma": (lambda rng, x: x + 1, "level", 200),
    "a quarter sigma": (lambda rng, x: x + 0.25, "level", 2500),
    "a ramp": (lambda rng, x: x + 0.001 * np.arange(len(x)), "level", 1000),
    "half the spread": (lambda rng, x: x / 2, "spread", 1000),
    "twice the spread": (lambda rng, x: x * 2, "spread", 200),
    "skew": (lambda rng, x: rng.exponential(size=len(x)) - 1, "distribution", 2500),
    "null": (lambda rng, x: np.nan, "missing", 128),
    "stuck": (lambda rng, x: 0.3, "stuck", 128),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_found_in_time_and_told_by_its_kind(rng, name):
    change, kind, delay = CHANGES[name]
    X = rng.normal(size=(9000, 20))
    X[6000:, 17] = change(rng, X[6000:, 17])
    [episode] = episodes(X)
    assert 6000 < episode.alarm_row <= 6000 + delay
    assert abs(episode.first_row - 6001) <= max(delay / 2, 32)
    assert (episode.features, episode.changes[0].kind, episode.outcome) == ([17], kind, "open")


def test_a_rate_that_rises_is_told_with_both_rates(rng):
    X = pump(rng, 8000).assign(is_fraud=1.0 * (rng.random(8000) < np.where(np.arange(8000) < 5000, 0.02, 0.1)))
    [episode] = episodes(X)
    [change] = episode.changes
    assert episode.alarm_row < 6000
    assert (change.feature, change.before, change.after) == (
        "is_fraud",
        pytest.approx(0.02, abs=0.006),
        pytest.approx(0.1, abs=0.02),
    )


def test_a_change_of_unit_in_an_amount_that_is_mostly_zero_is_found(rng):
    amounts = (rng.random(11_000) < 0.08) * rng.lognormal(9, 1, 11_000)
    amounts[8000:] /= 1000
    assert [each.features for each in episodes(pump(rng, 11_000).assign(gain=amounts))] == [["gain"]]


@pytest.mark.parametrize("width", [8, 600])
def test_a_feature_that_comes_loose_is_blamed_alone(rng, width):
    X = rng.normal(size=(2500, width))
    group = rng.choice(width, 6, replace=False)
    X[:, group] += 3 * rng.normal(size=(2500, 1))
    X[2000:, group[0]] = rng.permutation(X[2000:, group[0]])
    [episode] = episodes(X)
    assert [(change.feature, change.kind) for change in episode.changes] == [(group[0], "relation")]


def test_a_feature_that_moves_does_not_drag_in_its_relatives(rng):
    X = pump(rng, 6000)
    X.loc[4000:, "temp"] *= 12
    [episode] = episodes(X)
    [change] = episode.changes
    assert (change.feature, round(change.before), round(change.after, -1)) == ("temp", 60, 720)
    assert change.histogram.after[-1] == 1
    assert sum(change.histogram.before) == pytest.approx(1, abs=0.01)


def test_a_shift_too_small_to_see_in_any_one_feature_is_seen_in_all_together(rng):
    X = rng.normal(size=(4000, 400))
    X[3000:] += 0.09 * rng.choice([-1, 1], 400)
    [episode] = episodes(X)
    assert 3000 < episode.alarm_row < 3400
    assert "joint" in [change.kind for change in episode.changes]


def test_a_new_value_of_a_category_is_named(rng):
    X = pump(rng, 3000).assign(site=rng.choice(["north", "south", "west"], 3000))
    X.loc[(np.arange(3000) >= 2000) & (rng.random(3000) < 0.2), "site"] = "east"
    [episode] = episodes(X[["site"]])
    [change] = episode.changes
    assert (change.feature, change.kind, change.value, change.before) == ("site", "category", "east", 0)
    assert change.after == pytest.approx(0.2, abs=0.05)
    assert sorted(change.histogram.labels) == ["east", "north", "south", "west"]


@pytest.mark.parametrize("glitch", [1, 40, 1000])
def test_an_old_glitch_does_not_hide_a_fault(rng, glitch):
    X = pump(rng, 4000)
    X.loc[glitch, "temp"] = -127.3
    X.loc[3000:, "temp"] += 10
    assert [(each.first_row, each.features) for each in episodes(X)] == [(3001, ["temp"])]


def test_a_gauge_that_starts_to_climb_is_not_taken_for_a_counter(rng):
    X = pump(rng, 3000).assign(filter_dp=0.2 + 0.005 * np.maximum(np.arange(3000) - 2000, 0))
    assert [(each.features, each.outcome) for each in episodes(X)] == [(["filter_dp"], "open")]


def test_a_lasting_change_is_accepted_and_the_next_is_judged_against_it(rng):
    X = pump(rng, 10_000)
    X.loc[2000:, "temp"] += 10
    X.loc[9000:, "temp"] += 10
    first, second = episodes(X)
    assert (first.outcome, first.last_row - first.alarm_row + 1) == ("accepted", 4096)
    assert (second.first_row, second.outcome, round(second.changes[0].before)) == (9001, "open", 70)


def test_the_same_fault_alarms_each_time(rng):
    X = pump(rng, 8000)
    for start in range(2000, 8000, 1500):
        X.loc[start : start + 199, "amps"] += 8
    assert [(each.first_row, each.outcome) for each in episodes(X)] == [
        (n + 1, "recovered") for n in range(2000, 8000, 1500)
    ]


def test_a_step_in_a_slow_sensor_stays_open(rng):
    X = lfilter([1], [1, -0.99], rng.normal(size=(7000, 10)), axis=0)
    X[5000:, 4] += 7 * 7
    assert [(each.alarm_row, each.features, each.outcome) for each in episodes(X)] == [(5004, [4], "open")]


def test_on_a_server_one_odd_record_alarms_but_a_routine_spike_does_not(rng):
    load = np.sin(np.arange(9000) * 2 * np.pi / 288)[:, None]
    X = load + 0.1 * rng.normal(size=(9000, 16))
    X[:, :3] = (rng.random((9000, 3)) < 0.005) * rng.lognormal(size=(9000, 3))
    X[8000, 5:9] += 2
    assert [each.alarm_row for each in episodes(X) if each.alarm_row > 3000] == [8001]


STEADY = {
    "normal": lambda rng, X: X,
    "lognormal": lambda rng, X: np.exp(X),
    "heavy tails": lambda rng, X: rng.standard_t(2, X.shape),
    "rare flags": lambda rng, X: 1.0 * (np.linspace(1.5, 3.7, 20) < X),
    "one-hot": lambda rng, X: np.eye(20)[X.argmax(axis=1)],
    "few gaps": lambda rng, X: np.where(rng.random(X.shape) < 0.05, np.nan, X),
    "mostly gaps": lambda rng, X: np.where(rng.random(X.shape) < 0.9, np.nan, X),
    "slow": lambda rng, X: lfilter([1], [1, -0.99], X, axis=0),
    "random walk": lambda rng, X: X.cumsum(axis=0),
    "on and off": lambda rng, X: X * (np.arange(len(X)) // 200 % 2)[:, None],
    "late group": lambda rng, X: np.where((np.arange(len(X)) < 1500)[:, None] & (np.arange(20) < 7), np.nan, X + 50),
    "counter that resets": lambda rng, X: np.column_stack([X, np.arange(len(X)) % 7000]),
    "markers": lambda rng, X: np.where(rng.random(X.shape) < 0.02, 2147483647, X),
    "a burst of markers": lambda rng, X: np.where((np.arange(len(X)) // 60 == 15)[:, None], -999, X),
    "tiny units": lambda rng, X: X * 1e-100,
    "huge units": lambda rng, X: X * 1e100,
    "far from zero": lambda rng, X: X / 100 + 1e9,
    "constant": lambda rng, X: X * 0 + 0.1,
}


@pytest.mark.parametrize("name", STEADY)
def test_a_steady_stream_has_no_episode(rng, name):
    X = 0.3 * rng.normal(size=(20_000, 20)) + 0.95 * np.repeat(rng.normal(size=(20_000, 2)), 10, axis=1)
    assert episodes(STEADY[name](rng, X)) == []


def test_rare_flags_stay_quiet_for_a_million_records(rng):
    assert episodes((rng.random((1_000_000, 8), np.float32) < np.geomspace(1e-4, 0.1, 8)).astype(np.float32)) == []


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_unit_makes_no_difference(rng, scale):
    X = rng.normal(size=(3000, 4))
    X[2000:, 1] += 8
    [episode] = episodes(X * scale)
    assert (episode.first_row, episode.changes[0].after / scale) == (2001, pytest.approx(8, abs=0.3))


@pytest.mark.parametrize(("rows", "height"), [(1440, 1), (1440, 3), (5000, 3)])
def test_a_cycle_raises_no_alarm_after_its_first_turn(rng, rows, height):
    X = rng.normal(size=(30_000, 10)) + height * np.sin(
        2 * np.pi * (np.arange(30_000)[:, None] / rows + rng.random(10))
    )
    assert [each for each in episodes(X) if each.first_row > rows] == []


def test_a_short_burst_is_found_after_the_costly_test_has_been_thinned(rng):
    X = rng.normal(size=(70_000, 64)).astype(np.float32)
    X[69_000:69_020] += 2.5 * rng.choice([-1, 1], (20, 64))
    assert [69_000 < each.alarm_row <= 69_012 for each in episodes(X)] == [True]


def test_episodes_do_not_depend_on_cuts_or_on_being_saved(rng):
    X = eventful(rng)
    expected = episodes(X)
    assert [each.changes[0].kind for each in expected] == ["level", "category", "missing"]
    monitor, cuts = DriftMonitor(), [0, 1, 33, 1001, 1002, *np.sort(rng.choice(np.arange(1003, 4000), 12, False)), 4000]
    for number, (start, stop) in enumerate(itertools.pairwise(cuts)):
        monitor.update(X[start:stop])
        monitor = DriftMonitor.from_bytes(monitor.to_bytes()) if number % 2 else pickle.loads(pickle.dumps(monitor))
    assert monitor.episodes_ == expected


def test_sparse_rows_and_rows_of_no_weight_change_nothing(rng):
    X = rng.poisson(0.3, (3000, 40)).astype(float)
    X[2000:, 5] += 9
    [expected] = episodes(X)
    assert episodes(csr_array(X)) == [expected]
    weights = np.r_[rng.lognormal(size=3000), np.zeros(500)]
    assert DriftMonitor().fit(np.vstack([X, X[:500] + 100]), sample_weight=weights).episodes_ == [expected]


def test_a_reference_finds_what_was_off_from_the_first_row_and_never_accepts_it(rng):
    X = pump(rng, 9000)
    X["humidity"] += 3
    monitor = DriftMonitor.from_bytes(DriftMonitor(reference=pump(rng, 2000)).to_bytes())
    assert monitor.update(X[:300]).features == [4]
    monitor.update(X[300:])
    assert [(each.first_row < 32, each.features, each.outcome) for each in monitor.episodes_] == [
        (True, ["humidity"], "open")
    ]


@pytest.mark.parametrize("rows", [64, 300, 5000])
def test_rows_like_the_reference_have_no_episode_even_if_their_ids_are_new(rng, rows):
    X = pump(rng, rows + 5000).assign(seq=np.arange(rows + 5000), site=rng.choice(["a", "b", "c"], rows + 5000))
    X["name"] = [f"user {n}" for n in range(len(X))]
    assert episodes(X[rows:], reference=X[:rows]) == []


def test_a_column_that_is_empty_from_the_first_row_is_missing(rng):
    [episode] = episodes(pump(rng, 200).assign(bar=np.nan), reference=pump(rng, 1000))
    assert [(each.feature, each.kind, each.after) for each in episode.changes] == [("bar", "missing", 1)]


def test_higher_sensitivity_alarms_sooner(rng):
    X = rng.normal(size=(8000, 4))
    X[5000:, 0] += 0.5
    high, normal, low = (episodes(X, sensitivity=each)[0].alarm_row for each in ("high", "normal", "low"))
    assert 5000 < high < normal < low


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sensitivity": "off"}, "sensitivity"),
        ({"reference": np.eye(5)}, "at least 64"),
        ({"reference": np.ones((99, 3))}, "3 features"),
    ],
)
def test_a_bad_parameter_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        DriftMonitor(**options).update(np.ones((10, 5)))


def test_damaged_bytes_are_refused(rng):
    data = DriftMonitor().fit(pump(rng, 600)).to_bytes()
    for damaged in (data[:-1], data[:999] + b"?" + data[1000:]):
        with pytest.raises(ValueError, match="damaged"):
            DriftMonitor.from_bytes(damaged)
