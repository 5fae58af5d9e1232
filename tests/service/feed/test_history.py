import tracemalloc

import numpy as np

from eigenstream_service.feed.history import MAX_POINTS, rates
from tests.support.results import START, feed_of, importance


def history_of(results):
    return feed_of(*results).results.shares[None]


def rates_of(counts):
    return rates(
        feed_of(*(importance(records=count, second=second) for second, count in enumerate(counts))).results.records
    )


def test_shares_follow_their_names_when_features_come_go_and_move():
    history = history_of(
        [
            importance(["a", "b"], importance=[0.25, 0.75]),
            importance(["c", "b"], second=1, importance=[0.5, 0.5]),
            importance(["b", "c"], second=2, importance=[1, 0]),
        ]
    )
    np.testing.assert_array_equal(history.shares(["b", "c"]), [[0.75, 0.5, 1], [np.nan, 0.5, 0]])


def test_equal_shares_without_a_ranking_leave_a_gap():
    history = history_of([importance(status="warming_up"), importance(second=1)])
    assert np.isnan(history.shares(["a"])).tolist() == [[True, False]]


def test_times_keep_rising_when_a_new_publishers_clock_is_behind():
    history = history_of(importance(second=second) for second in (0, 5, 6, 3, 4))
    assert (np.array(history.points.times) - START.timestamp()).tolist() == [0, 3, 4]


def test_records_that_arrive_a_checkpoint_at_a_time_give_a_steady_rate():
    assert set(rates_of(500 * (second // 5) for second in range(30))[11:]) == {100}


def test_the_backlog_at_a_start_is_no_spike_in_throughput():
    assert np.nanmax(rates_of([3, *range(6000, 9000, 100)])) == 100


def test_a_former_leader_is_found_among_the_fallen():
    history = history_of([importance(importance=[0.8, 0.15, 0.05]), importance(second=1, importance=[0.1, 0.89, 0.01])])
    assert history.notable(leading=1) == ["b", "a"]


def test_only_the_latest_results_are_kept():
    assert len(history_of(importance(second=second) for second in range(700)).points.times) == MAX_POINTS


def test_memory_stays_bounded_at_the_largest_width():
    wide = importance([f"f{index}" for index in range(32_768)])
    stamps = [importance(second=second).timestamp for second in range(200)]
    tracemalloc.start()
    history = history_of(wide.model_copy(update={"timestamp": stamp}) for stamp in stamps)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(history.points.times) == 128
    assert held < 20e6
