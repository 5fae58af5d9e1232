import tracemalloc

import numpy as np

from eigenstream_service.feed.history import MAX_POINTS, History
from tests.support.results import START, importance


def history_of(results):
    history = History()
    for result in results:
        history.add(result)
    return history


def test_shares_follow_their_names_when_features_come_go_and_move():
    history = history_of(
        [
            importance(["a", "b"], importance=[0.25, 0.75]),
            importance(["c", "b"], second=1, importance=[0.5, 0.5]),
            importance(["b", "c"], second=2, importance=[1, 0]),
        ]
    )
    np.testing.assert_array_equal(history.shares([0, 1]), [[0.75, 0.5, 1], [np.nan, 0.5, 0]])


def test_equal_shares_without_a_ranking_leave_a_gap():
    history = history_of([importance(status="warming_up"), importance(second=1)])
    assert np.isnan(history.shares([0])).tolist() == [[True, False]]


def test_times_keep_rising_when_a_new_publishers_clock_is_behind():
    history = history_of(importance(second=second) for second in (0, 5, 6, 3, 4))
    assert (history.times() - START.timestamp()).tolist() == [0, 3, 4]


def test_records_that_arrive_a_checkpoint_at_a_time_give_a_steady_rate():
    history = history_of(importance(records=500 * (second // 5), second=second) for second in range(30))
    assert set(history.rates()[10:]) == {100}


def test_a_former_leader_is_found_among_the_fallen():
    history = history_of([importance(importance=[0.8, 0.15, 0.05]), importance(second=1, importance=[0.1, 0.89, 0.01])])
    assert history.fallen(3) == [0]


def test_only_the_latest_results_are_kept():
    assert len(history_of(importance(second=second) for second in range(700)).times()) == MAX_POINTS


def test_memory_stays_bounded_at_the_largest_width():
    wide = importance([f"f{index}" for index in range(32_768)])
    stamps = [importance(second=second).timestamp for second in range(200)]
    tracemalloc.start()
    history = history_of(wide.model_copy(update={"timestamp": stamp}) for stamp in stamps)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(history.times()) == 128
    assert held < 20e6
