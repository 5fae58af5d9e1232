import pytest

from eigenstream_service.feed.feed import Feed
from eigenstream_service.feed.notices import result_notices, state_notice
from tests.support.results import START, drift, episode, feed_of, importance, pca

T0 = START.timestamp()


@pytest.fixture
def feed():
    """Ten results, a second and 100 records apart, level with the input at T0 + 9."""
    feed = Feed()
    feed.loaded = True
    for second in range(10):
        feed.take(importance(records=100 * (second + 1), second=second), T0 + second)
    feed.measure_lag({}, {0: 1000}, T0 + 9)
    return feed


def test_a_result_that_goes_backwards_in_any_partition_is_ignored(feed):
    assert feed.take(importance(offsets={"0": 1000, "1": 50}, second=10), T0 + 10)
    assert not feed.take(importance(offsets={"0": 5000, "1": 49}, second=11), T0 + 11)
    assert feed.results.importance.offsets == {"0": 1000, "1": 50}


def test_a_new_generation_starts_afresh_and_the_old_one_cannot_return(feed):
    feed.take(pca(drift=drift(3, ["b"])), T0 + 9)
    assert feed.take(importance(records=5, second=20, generation=1), T0 + 20)
    assert not feed.take(pca(records=9000, second=21), T0 + 21)
    assert (feed.results.pca, feed.results.alarm(), list(feed.results.drift_scores.times)) == (None, None, [])
    assert len(feed.results.records.times) == 1


def test_throughput_comes_from_successive_results(feed):
    assert feed.state(T0 + 9) == "live"
    assert feed.throughput(T0 + 9) == pytest.approx(100)


def test_silence_with_no_lag_is_an_idle_topic(feed):
    feed.measure_lag({}, {0: 1000}, T0 + 3600)
    assert (feed.state(T0 + 3600), feed.throughput(T0 + 3600)) == ("idle", 0)
    assert state_notice(feed, T0 + 3600) is None


def test_records_after_an_idle_hour_are_stale_only_once_they_have_waited(feed):
    feed.measure_lag({}, {0: 1000}, T0 + 3600)
    feed.measure_lag({}, {0: 1250}, T0 + 3601)
    assert feed.state(T0 + 3601) == "live"
    assert feed.state(T0 + 3620) == "stale"
    assert "60 min old" in state_notice(feed, T0 + 3620).meaning
    assert "250" in state_notice(feed, T0 + 3620).meaning


def test_an_old_result_with_records_waiting_is_stale_at_first_sight():
    feed = Feed()
    feed.take(importance(), T0 + 3600)
    feed.measure_lag({}, {0: 2000}, T0 + 3600)
    feed.loaded = True
    assert feed.state(T0 + 3600) == "stale"


def test_a_publisher_whose_clock_is_behind_is_not_stale(feed):
    feed.take(importance(records=1100, second=10), T0 + 600)
    feed.measure_lag({}, {0: 1200}, T0 + 601)
    assert feed.state(T0 + 601) == "live"


def test_a_service_that_publishes_every_minute_is_given_three():
    feed = Feed()
    for minute in range(5):
        feed.take(importance(records=minute, second=60 * minute), T0 + 60 * minute)
    feed.measure_lag({}, {0: 99}, T0 + 240)
    feed.loaded = True
    assert [feed.state(T0 + 240 + wait) for wait in (170, 190)] == ["live", "stale"]


def test_a_partition_that_the_result_lacks_lags_from_its_start(feed):
    feed.measure_lag({0: 0, 1: 500}, {0: 1010, 1: 507}, T0 + 10)
    assert feed.lag == 17


def test_an_alarm_names_every_open_episode_worst_first_and_dates_from_the_earliest():
    mild, grave = episode("1", 5, key="x", score=2), episode("2", 9, features=["c", "b"], key="y")
    results = feed_of(episode("0", 1, 3, features=["a"]), mild, grave).results
    assert results.alarm() == (T0 + 5, ["y", "x"], ["c", "b"])


def test_an_alarm_ends_with_its_episode_without_waiting_for_a_snapshot():
    assert feed_of(pca(drift=drift(3, ["b"])), episode(), episode(ended=4)).results.alarm() is None


def test_without_the_drift_topic_an_alarm_dates_from_its_first_snapshot():
    snapshots = [pca(second=second, drift=drift(3, ["b"] * (second > 0))) for second in (0, 10, 20)]
    assert feed_of(*snapshots).results.alarm() == (T0 + 10, [], ["b"])


def test_episodes_are_bounded_and_an_old_open_one_is_never_dropped():
    ended = [episode(str(second), second, second + 1, features=[]) for second in range(1, 2500)]
    results = feed_of(episode("old"), *ended).results
    assert len(results.episodes) <= 2000
    assert [each.id for each in results.listed_episodes()[:2]] == ["old", "2499"]


def test_a_stream_with_nothing_usable_is_not_live():
    refused = importance([], records=0, status="warming_up", dead_letters={"no_numbers": 40})
    assert feed_of(refused).state(T0) == "empty"
    [notice] = result_notices(refused)
    assert "40 messages refused, mostly as no numbers" in notice.meaning
