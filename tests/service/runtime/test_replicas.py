"""Replicas that come and go."""

import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import pairwise

import numpy as np
import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.runtime import serve
from tests.support import waiting
from tests.support.sketches import SKETCH, assert_within_bound, reordered, wide_rows
from tests.support.streams import (
    QUICK,
    QUICK_GROUP,
    assert_same_numbers,
    catch_up,
    latest,
    results,
    running,
    sample,
    settings_for,
    spread,
)


def test_results_cover_the_whole_topic_and_never_go_backwards_as_replicas_change(broker):
    topic = broker.create_topic(4)
    rows, options = wide_rows(4000), SKETCH | {"client_option": QUICK_GROUP, "checkpoint_bandwidth": "100MB/s"}

    def advance(wait_for, step):
        for partition in range(4):
            broker.send(topic, reordered(rows[step * 500 : step * 500 + 500][partition::4], partition), partition)
        wait_for(lambda: latest(broker, f"{topic}.pca", step * 500 + 500))

    for first in (0, 4):
        with running(broker, topic, **options) as wait_for:
            advance(wait_for, first)
            with running(broker, topic, **options):
                wait_for(lambda: broker.members(f"eigenstream.{topic}") == 2)
                advance(wait_for, first + 1)
                advance(wait_for, first + 2)
            advance(wait_for, first + 3)

    snapshots = [each for each in results(broker, f"{topic}.pca") if each["components"]]
    for before, after in pairwise(snapshots):
        assert all(after["offsets"][key] >= offset for key, offset in before["offsets"].items())
        loadings = dict(zip(before["features"], before["components"][0], strict=True))
        assert np.dot([loadings[name] for name in after["features"]], after["components"][0]) > 0
    assert not any(snapshot["drift"]["alarm"] for snapshot in snapshots if snapshot["drift"])
    assert_same_numbers(snapshots[-1], catch_up(broker, topic, output_prefix=f"{topic}-alone", **SKETCH)[1])
    assert_within_bound(snapshots[-1], rows)


def test_added_partitions_are_picked_up(broker):
    topic = broker.create_topic(1)
    with running(broker, topic, client_option=QUICK_GROUP) as wait_for:
        broker.send(topic, sample(20))
        wait_for(lambda: latest(broker, f"{topic}.importance", 20))
        broker.add_partitions(topic, 2)
        broker.send(topic, sample(30), 1, producer=broker.producer())
        assert wait_for(lambda: latest(broker, f"{topic}.importance", 50))["offsets"] == {"0": 20, "1": 30}


@pytest.mark.parametrize("partitions_with_records", [1, 2])
def test_of_two_replicas_with_different_settings_exactly_one_is_refused(broker, partitions_with_records):
    topic, stopping = broker.create_topic(2), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        options = QUICK | {"client_option": QUICK_GROUP}
        replicas = {
            pool.submit(serve, settings_for(broker, topic, missing=missing, **options), stopping): missing
            for missing in ("mean", "zero")
        }
        try:
            waiting.wait_for(lambda: broker.members(f"eigenstream.{topic}") == 2)
            spread(broker, topic, sample(100), partitions_with_records)
            [refused], [survivor] = wait(replicas, 60, FIRST_COMPLETED)
            waiting.wait_for(lambda: survivor.done() or latest(broker, f"{topic}.importance", 100))
        finally:
            stopping.set()

    with pytest.raises(UserError, match=r"--missing was .* and it shapes the state"):
        refused.result()
    survivor.result()
    assert catch_up(broker, topic, missing=replicas[survivor])[0]["records"] == 100
