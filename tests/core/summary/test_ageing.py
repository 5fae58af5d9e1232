"""Under a half-life, no single record and no old extreme rules for ever."""

import numpy as np
import pytest

from eigenstream import FeatureImportance
from tests.support.planted import grouped
from tests.support.summaries import assert_same_scatter, imputed_scatter, merged, summary_of


def pair(n):
    return grouped(np.random.default_rng(0), n, 2, groups=1, size=2)


@pytest.mark.parametrize("half_life", [150, 500])
def test_an_old_level_far_away_is_forgotten(half_life):
    rows = pair(110 * half_life)
    rows[: 10 * half_life] += 100
    assert FeatureImportance(half_life=half_life).fit(rows).status_ == "ok"
    assert summary_of(rows, times=np.arange(len(rows)), half_life=half_life).reach.max() < 5


def test_an_old_level_does_not_blunt_the_spike_screen():
    rows = pair(20_000)
    rows[:1000] += 1e6
    rows[19_000, 0] = 7.7e7
    assert summary_of(rows, times=np.arange(20_000), half_life=100, block_size=512).spikes.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("at", "block_size"), [(0, None), (700, None), (1499, None), (999, 1000), (1000, 1000), (700, 1)]
)
def test_one_time_far_ahead_does_not_age_the_rest(at, block_size):
    rows, times = pair(1500), np.arange(1500) / 10
    expected = summary_of(rows, times=times, half_life=60).effective_records
    times[at] += 59 * 60
    summary = summary_of(rows, times=times, half_life=60, block_size=block_size)
    assert summary.effective_records == pytest.approx(expected, rel=0.01)


def test_neither_one_device_with_a_fast_clock_nor_a_partition_of_one_record_ages_the_rest():
    rows, times = pair(1500), np.arange(1500) / 10
    expected = summary_of(rows, times=times, half_life=60)
    lone = summary_of(rows[:1], times=[3600], half_life=60)
    times[19::20] += 3000
    for summary in (summary_of(rows, times=times, half_life=60), merged([lone, expected]), merged([expected, lone])):
        assert summary.effective_records == pytest.approx(expected.effective_records, rel=0.01)


@pytest.mark.parametrize("times", ["a pause", "shuffled", "far apart"])
def test_times_that_are_merely_uneven_are_believed(times):
    rng = np.random.default_rng(1)
    times = {
        "a pause": np.arange(1000) + 1e4 * (np.arange(1000) >= 990),
        "shuffled": rng.uniform(0, 5000, 1000),
        "far apart": np.arange(1000) * 500.0,
    }[times]
    rows = pair(1000)
    expected = imputed_scatter(rows, 2 ** ((times - times.max()) / 60))
    assert_same_scatter(summary_of(rows, times=times, half_life=60, block_size=300).gram, expected)
