"""Replicas that come and go."""

from itertools import pairwise

import numpy as np

from tests.support.streams import (
    assert_same_numbers,
    catch_up,
    latest,
    objects,
    planted,
    results,
    running,
    sample,
    spread,
)

QUICK_GROUP = ["heartbeat.interval.ms=200", "metadata.max.age.ms=500"]


def test_results_cover_the_whole_topic_and_never_go_backwards_as_replicas_change(broker):
    topic = broker.create_topic(4)
    values = objects(planted(4000, 12, groups=2, size=4)[0])

    def advance(wait_for, step):
        spread(broker, topic, values[step * 500 : step * 500 + 500], 4)
        wait_for(lambda: latest(broker, f"{topic}.pca", step * 500 + 500))

    for first in (0, 4):
        with running(broker, topic, client_option=QUICK_GROUP) as wait_for:
            advance(wait_for, first)
            with running(broker, topic, client_option=QUICK_GROUP):
                wait_for(lambda: broker.members(f"eigenstream.{topic}") == 2)
                advance(wait_for, first + 1)
                advance(wait_for, first + 2)
            advance(wait_for, first + 3)

    snapshots = results(broker, f"{topic}.pca")
    for before, after in pairwise(snapshots):
        assert all(after["offsets"][key] >= offset for key, offset in before["offsets"].items())
        assert np.dot(before["components"][0], after["components"][0]) > 0
    assert not any(snapshot["drift"]["alarm"] for snapshot in snapshots if snapshot["drift"])
    assert_same_numbers(snapshots[-1], catch_up(broker, topic, output_prefix=f"{topic}-alone")[1])


def test_added_partitions_are_picked_up(broker):
    topic = broker.create_topic(1)
    with running(broker, topic, client_option=QUICK_GROUP) as wait_for:
        broker.send(topic, sample(20))
        wait_for(lambda: latest(broker, f"{topic}.importance", 20))
        broker.add_partitions(topic, 2)
        broker.send(topic, sample(30), 1, producer=broker.producer())
        assert wait_for(lambda: latest(broker, f"{topic}.importance", 50))["offsets"] == {"0": 20, "1": 30}


def test_the_drift_baseline_survives_restarts_and_names_what_changed(broker):
    rows, _ = planted(2400, 12, groups=2, size=4)
    rows[1800:, 5] += 4 * rows[:, 5].std()
    topic = broker.create_topic(3)
    drifts = []
    for window in np.split(rows, 8):
        spread(broker, topic, objects(window), 3)
        drifts.append(catch_up(broker, topic)[1]["drift"])

    assert drifts[0] is None
    assert [drift["alarm"] for drift in drifts[3:]] == [False, False, False, False, True]
    assert (drifts[-1]["features"][0], drifts[-1]["records"]) == ("x5", 300)
