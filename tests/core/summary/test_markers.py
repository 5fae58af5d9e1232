"""Codes for "no reading" count as missing, and real values do not."""

import numpy as np
import pytest

from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screen import Screen
from tests.support.planted import grouped
from tests.support.summaries import assert_same_scatter, imputed_scatter, merged, summary_of

N = 3000
WHERE = {
    "once": np.arange(N) == 1500,
    "first row": np.arange(N) == 0,
    "often": np.arange(N) % 47 == 5,
    "burst": abs(np.arange(N) - 900) < 40,
    "from the start": np.arange(N) < 1100,
    "nine in ten": np.arange(N) % 10 > 0,
}
CODES = [-200, -999, -99.9, -9999, -9900, -7999, 999.9, 9999, 32767, 65535, 2147483647, 3.4e38]


def sensors(seed=0):
    return [20, 40, 3] + [2, 3, 0.2] * grouped(np.random.default_rng(seed), N, 3, groups=1, size=3)


def assert_counted_as_missing(summary, rows, marked):
    assert_same_scatter(summary.gram, imputed_scatter(np.where(marked, np.nan, rows)))
    assert not summary.spikes.any()


@pytest.mark.parametrize("block_size", [None, 256])
@pytest.mark.parametrize("where", WHERE)
def test_a_code_counts_as_missing_however_often_and_wherever_it_comes(where, block_size):
    for code in CODES:
        rows = sensors()
        rows[WHERE[where], 0] = code
        summary = summary_of(rows, block_size=block_size)
        assert summary.markers == {0: (code, WHERE[where].sum())}
        assert_counted_as_missing(summary, rows, rows == code)


@pytest.mark.parametrize("value", [4242.42, -31337.5, 5000, 1e9, 1e30])
def test_any_far_value_that_repeats_exactly_is_a_marker(value):
    rows = sensors()
    rows[WHERE["often"], 1] = value
    assert summary_of(rows).markers == {1: (value, WHERE["often"].sum())}


@pytest.mark.parametrize(
    ("code", "make"),
    [
        (99, lambda rng: rng.normal(15, 5, N)),
        (999, lambda rng: rng.integers(360, size=N)),
        (-200, lambda rng: rng.lognormal(5, 0.7, N)),
        (-1, lambda rng: rng.normal(1000, 10, N)),
        (65535, lambda rng: rng.lognormal(5, 1.2, N).round()),
    ],
)
def test_a_code_that_repeats_need_not_be_far_out(code, make):
    rows = np.where(WHERE["often"], code, make(np.random.default_rng(0)))[:, None]
    assert summary_of(rows).markers == {0: (code, WHERE["often"].sum())}


def test_float32_rows_give_the_same_markers():
    rows = sensors().astype(np.float32)
    rows[5, 0], rows[6, 1], rows[7, 2] = -99.9, 6553.5, np.finfo(np.float32).max
    assert [marker.count for marker in summary_of(rows).markers.values()] == [1, 1, 1]


def test_once_one_feature_shows_a_marker_it_is_one_wherever_it_lies_outside_the_range():
    rng = np.random.default_rng(1)
    rows = np.column_stack([rng.normal(1, 0.3, N), rng.uniform(-30, 1500, N), rng.integers(-500, 500, N)])
    rows[WHERE["often"], :] = -200
    assert summary_of(rows[:, 1:]).markers == {}
    assert summary_of(rows).markers == dict.fromkeys((0, 1), (-200, WHERE["often"].sum()))


def test_several_markers_and_a_glitch_in_one_feature_do_not_hide_each_other():
    rows = sensors()
    rows[::50, 0], rows[1::70, 0], rows[3::90, 0], rows[2, 0] = -9999, -7999, 9999, 7.7e12
    summary = summary_of(rows, block_size=1000)
    assert summary.markers_by_feature == {0: [-9999, -7999, 9999]}
    assert summary.spikes.tolist() == [1, 0, 0]
    assert summary.mean[0] == pytest.approx(rows[abs(rows[:, 0]) < 100, 0].mean())


@pytest.mark.parametrize("dead_first", [True, False])
def test_a_partition_that_only_ever_had_the_marker_adds_nothing_for_that_feature(dead_first):
    rows = sensors()
    rows[:1000, 0], rows[::9, 1] = 65535, np.nan
    whole = merged([summary_of(rows[:1000]), summary_of(rows[1000:])][:: 1 if dead_first else -1])
    assert whole.markers == {0: (65535, 1000)}
    assert_counted_as_missing(whole, rows, rows == 65535)


def test_a_marker_among_flags_or_zeros_is_found():
    rows = np.column_stack([np.arange(N) % 2, np.zeros(N), np.arange(N) % 5])
    rows[WHERE["often"]] = 255, -9999, 99
    assert [marker.value for marker in summary_of(rows).markers.values()] == [255, -9999, 99]


REAL = {
    "lognormal": lambda rng: rng.lognormal(0, 2, N),
    "lognormal in cents": lambda rng: rng.lognormal(5, 2, N).round(),
    "Student's t": lambda rng: rng.standard_t(2, N),
    "amounts, mostly 0": lambda rng: (
        rng.lognormal(4, 1.5, N).round(2) * (rng.random(N) < rng.choice([0.002, 0.012, 0.1]))
    ),
    "prices": lambda rng: rng.choice([0, 9.99, 19.99, 49.99, 99.99, 199, 499, 999], N, p=[0.93, *[0.01] * 7]),
    "capped amounts": lambda rng: np.where(
        rng.random(N) < 0.005, 99999, rng.exponential(6000, N) * (rng.random(N) < 0.1)
    ),
    "counts": lambda rng: rng.negative_binomial(0.3, 0.02, N),
    "a rare flag": lambda rng: rng.choice([1, 100, 255, -1]) * (rng.random(N) < 0.002),
    "signs": lambda rng: rng.integers(-1, 2, N),
    "off at 0": lambda rng: rng.normal(1500, 2, N) * (np.arange(N) // 400 % 2),
    "on at its rating": lambda rng: np.where(np.arange(N) // 400 % 2, 1450, rng.normal(0, 0.1, N)),
    "idle at 800": lambda rng: np.where(np.arange(N) // 400 % 2, 800, rng.normal(3000, 10, N)),
    "briefly on": lambda rng: rng.normal(0, 0.01, N) + 1500 * (abs(np.arange(N) - 100) < 10),
    "a new level": lambda rng: rng.normal(size=N) + 1e5 * (np.arange(N) > 1010),
    "setpoints": lambda rng: rng.choice([20, 20.5, 21, 35.5, 180], 30).repeat(N // 30),
}


@pytest.mark.parametrize("block_size", [None, 256])
@pytest.mark.parametrize("kind", REAL)
def test_real_values_keep_numpys_covariance(kind, block_size):
    rng = np.random.default_rng(2)
    rows = np.column_stack([REAL[kind](rng) for _ in range(12)]).astype(float)
    summary = summary_of(rows, block_size=block_size)
    assert summary.markers == {}
    assert_counted_as_missing(summary, rows, False)


@pytest.mark.parametrize("config", [{"spike_limit": 0}, {"classic": True}])
def test_without_screens_a_marker_is_a_value(config):
    rows = sensors()
    rows[::9, 0] = -999
    assert summary_of(rows, **config).mean[0] == pytest.approx(rows[:, 0].mean())


def test_a_screen_gives_back_the_rows_with_gaps_and_leaves_the_given_ones_alone():
    rows, screen = sensors(), Screen(SummaryConfig(), 3)
    assert screen.fold(rows) is rows
    rows[4, 1] = -999
    screen = Screen.from_bytes(screen.to_bytes(), screen.config)
    assert np.argwhere(np.isnan(screen.fold(rows))).tolist() == [[4, 1]]
    assert (rows[4, 1], screen.markers) == (-999, {1: (-999, 1)})
