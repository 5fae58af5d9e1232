import pytest

from eigenstream_service.feed.board import Board
from eigenstream_service.feed.notices import state_notice
from tests.support.results import START, importance, pca

T0 = START.timestamp()


def window(alarm, score=0.5):
    return {"alarm": alarm, "score": score, "features": ["b"] * alarm, "records": 64}


@pytest.fixture
def board():
    """Ten results, a second and 100 records apart, level with the input at T0 + 9."""
    board = Board()
    board.loaded = True
    for second in range(10):
        board.take(importance(records=100 * (second + 1), second=second), T0 + second)
    board.measure_lag({}, {0: 1000}, T0 + 9)
    return board


def test_a_result_that_goes_backwards_in_any_partition_is_ignored(board):
    assert board.take(importance(offsets={"0": 1000, "1": 50}, second=10), T0 + 10)
    assert not board.take(importance(offsets={"0": 5000, "1": 49}, second=11), T0 + 11)
    assert board.importance.offsets == {"0": 1000, "1": 50}


def test_a_new_generation_starts_afresh_and_the_old_one_cannot_return(board):
    board.take(pca(drift=window(True)), T0 + 9)
    assert board.take(importance(records=5, second=20, generation=1), T0 + 20)
    assert not board.take(pca(records=9000, second=21), T0 + 21)
    assert (board.pca, board.last_alarm, list(board.drift_scores)) == (None, None, [])
    assert len(board.history.times()) == 1


def test_throughput_comes_from_successive_results(board):
    assert board.state(T0 + 9) == "live"
    assert board.throughput(T0 + 9) == pytest.approx(100)


def test_silence_with_no_lag_is_an_idle_topic(board):
    board.measure_lag({}, {0: 1000}, T0 + 3600)
    assert (board.state(T0 + 3600), board.throughput(T0 + 3600)) == ("idle", 0)
    assert state_notice(board, T0 + 3600) is None


def test_records_after_an_idle_hour_are_stale_only_once_they_have_waited(board):
    board.measure_lag({}, {0: 1000}, T0 + 3600)
    board.measure_lag({}, {0: 1250}, T0 + 3601)
    assert board.state(T0 + 3601) == "live"
    assert board.state(T0 + 3620) == "stale"
    assert "60 min old" in state_notice(board, T0 + 3620).meaning
    assert "250" in state_notice(board, T0 + 3620).meaning


def test_an_old_result_with_records_waiting_is_stale_at_first_sight():
    board = Board()
    board.take(importance(), T0 + 3600)
    board.measure_lag({}, {0: 2000}, T0 + 3600)
    board.loaded = True
    assert board.state(T0 + 3600) == "stale"


def test_a_publisher_whose_clock_is_behind_is_not_stale(board):
    board.take(importance(records=1100, second=10), T0 + 600)
    board.measure_lag({}, {0: 1200}, T0 + 601)
    assert board.state(T0 + 601) == "live"


def test_a_service_that_publishes_every_minute_is_given_three():
    board = Board()
    for minute in range(5):
        board.take(importance(records=minute, second=60 * minute), T0 + 60 * minute)
    board.measure_lag({}, {0: 99}, T0 + 240)
    board.loaded = True
    assert [board.state(T0 + 240 + wait) for wait in (170, 190)] == ["live", "stale"]


def test_a_partition_that_the_result_lacks_lags_from_its_start(board):
    board.measure_lag({0: 0, 1: 500}, {0: 1010, 1: 507}, T0 + 10)
    assert board.lag == 17


def test_the_last_alarm_is_remembered_after_it_ends(board):
    board.take(pca(drift=window(True, 3)), T0)
    board.take(pca(second=10, drift=window(False)), T0 + 10)
    assert board.last_alarm.drift.features == ["b"]
    assert [score for _, score in board.drift_scores] == [3, 0.5]
