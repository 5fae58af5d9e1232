"""A crash at each step of a checkpoint of real sketches in several pieces, while the state topic is compacted."""

import itertools

import numpy as np
import pytest

from eigenstream_service.kafka import Cluster, Writer
from tests.support.sketches import SKETCH, assert_within_bound, reordered, wide_rows
from tests.support.streams import assert_same_numbers, catch_up
from tests.support.waiting import wait_for

EAGER_COMPACTION = {
    "cleanup.policy": "compact",
    "segment.ms": 50,
    "min.cleanable.dirty.ratio": 0.001,
    "delete.retention.ms": 0,
    "max.message.bytes": 32_768,
}


class CrashError(Exception):
    pass


def crash_at(step, patch, seen):
    """Let `step` writes, waits and commits reach the broker, and fail the next, or else the commit."""
    confirm = Writer.confirm

    def guarded(original, describe):
        def call(self, *args, **kwargs):
            if seen[-3:] == [describe(*args)] * 3:  # the pieces between the first few and the end are all alike
                return original(self, *args, **kwargs)
            if len(seen) >= step or isinstance(self, Cluster):
                if isinstance(self, Writer):
                    confirm(self, 30)
                seen.append(describe(*args))
                raise CrashError
            seen.append(describe(*args))
            return original(self, *args, **kwargs)

        return call

    def written(topic, value):
        return "tombstone" if value is None else topic.rpartition(".")[2]

    patch.setattr(Writer, "send", guarded(Writer.send, written))
    patch.setattr(Writer, "confirm", guarded(confirm, lambda *_: "confirm"))
    patch.setattr(Cluster, "commit", guarded(Cluster.commit, lambda *_: "commit"))


def test_a_crash_at_any_step_loses_nothing_and_counts_nothing_twice(broker):
    topic, settings, rows = broker.create_topic(2), SKETCH, []
    broker.create_topic(name=f"{topic}.state", configs=EAGER_COMPACTION)

    def send(count):
        for partition in (0, 1):
            rows.append(wide_rows(count, seed=len(rows)))
            broker.send(topic, reordered(rows[-1], partition), partition)

    send(70)
    catch_up(broker, topic, **settings)
    crashed_in, bad = [], []

    for step in itertools.count():
        bad.append(f"bad {step}".encode())
        send(7)
        broker.send(topic, bad[-1:])
        seen = []
        with pytest.MonkeyPatch.context() as patch:
            crash_at(step, patch, seen)
            with pytest.raises(CrashError):
                catch_up(broker, topic, **settings)
        crashed_in.append(seen[min(step, len(seen) - 1)])
        assert catch_up(broker, topic, **settings)[0]["records"] == 140 + 14 * len(bad)
        if crashed_in[-1] == "commit":
            break

    assert set(crashed_in) >= {"dead-letter", "importance", "pca", "confirm", "state", "tombstone", "commit"}
    assert crashed_in.count("state") >= 3
    wait_for(lambda: len(broker.read(f"{topic}.state")) < broker.end_offsets(f"{topic}.state")[0] / 2)
    undisturbed = catch_up(broker, topic, output_prefix=f"{topic}-calm", **settings)
    for ours, expected in zip(catch_up(broker, topic, **settings), undisturbed, strict=True):
        assert_same_numbers(ours, expected)
    assert_within_bound(ours, np.vstack(rows))
    assert {letter.value for letter in broker.read(f"{topic}.dead-letter")} == set(bad)
