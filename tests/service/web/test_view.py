import msgspec
import numpy as np
import pytest

from eigenstream_service.web.view import Wanted, live_view
from tests.support.results import START, episode, feed_of, importance, pca, series


def seen(feed, **wanted):
    return msgspec.json.decode(msgspec.json.encode(live_view(feed, Wanted(**wanted), START.timestamp())))


def names(count):
    return [f"Sensor_{index}" for index in range(count)]


def test_a_picked_feature_that_has_gone_is_not_charted():
    [history] = seen(feed_of(importance(names(9))), charted=["gone", "Sensor_0"])["histories"]
    assert [name for name, _ in history["lines"]] == [*names(9)[:3:-1], "Sensor_0"]


def test_the_heat_map_gives_rows_to_every_strong_axis_in_order():
    axes = np.kron(np.eye(3), np.full(100, 0.1))
    snapshot = pca(names(300), components=axes.tolist(), explained_variance=[81, 49, 36])
    loadings = np.array(seen(feed_of(snapshot))["pca"]["axes"]["loadings"])
    homes = loadings.argmax(axis=1).tolist()
    assert homes == sorted(homes)
    assert np.bincount(homes).min() >= 2
    assert loadings.max() == pytest.approx(0.9)


def test_a_first_snapshot_of_zeros_is_not_drawn():
    zeros = pca(records=1, explained_variance=[0] * 3, explained_variance_ratio=[0] * 3)
    assert seen(feed_of(importance(), zeros))["pca"]["axes"] is None


@pytest.mark.parametrize("width", [0, 1, 4096])
def test_a_page_is_sent_only_the_parts_that_it_lacks(width):
    feed = feed_of(importance(names(width)), pca(names(width)), episode(), series("x"))
    versions = seen(feed)["versions"]
    assert len(msgspec.json.encode(seen(feed, have=versions))) < 2000
    feed.take(series("y"), 0, "y")
    assert {"importance", "pca", "episodes", "series"} & set(seen(feed, have=versions)) == {"series"}


def test_no_result_is_shown_while_the_past_is_still_being_read():
    feed = feed_of(importance())
    feed.loaded = False
    assert "importance" not in seen(feed)
