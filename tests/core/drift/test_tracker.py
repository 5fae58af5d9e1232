import numpy as np
import pytest

from eigenstream.drift import DriftTracker, Part
from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from tests.support.planted import grouped, with_fault

M = 24
RECIPES = [SummaryConfig(), SummaryConfig(sketch_size=8), SummaryConfig(half_life=2000), SummaryConfig(block_size=16)]


class Topic:
    """Partitions that each hold the features in an order of their own."""

    def __init__(self, config, partitions=4):
        self.rng, self.config, self.clock = np.random.default_rng(0), config, 0
        self.orders = [self.rng.permutation(M) for _ in range(partitions)]
        self.accumulators = [Accumulator(config) for _ in range(partitions)]

    def rows(self, n):
        return grouped(self.rng, n, M, groups=2, correlation=0.9)

    def add(self, partition, rows):
        self.clock += len(rows)
        self.accumulators[partition].add(rows[:, self.orders[partition]], times=np.full(len(rows), self.clock))

    def view(self):
        parts = {
            partition: Part(accumulator.summary(), self.orders[partition])
            for partition, accumulator in enumerate(self.accumulators)
            if accumulator.records
        }
        merged = Summary(self.config, M)
        for summary, positions in parts.values():
            merged.merge(summary.reindexed(positions, M))
        return merged, np.ones(M, bool), parts


def settled(topic):
    tracker = DriftTracker()
    for _ in range(2):
        for partition in range(4):
            topic.add(partition, topic.rows(300))
        tracker.update(*topic.view())
    return tracker


@pytest.mark.parametrize("config", RECIPES[:3])
def test_lumps_from_unlike_partitions_are_not_drift(config):
    topic, tracker, reports = Topic(config, 6), DriftTracker(), []
    offsets, spreads = topic.rng.normal(size=(6, M)) * 5, [1, 1, 1, 0.1, 1, 20]
    for partition in [0, 1, 2, 3, 4, 5, *topic.rng.integers(6, size=15)]:
        for _ in range(3):
            rows = topic.rows(topic.rng.integers(64, 400))
            if partition == 2:
                rows[:, :5] *= -1
            topic.add(partition, rows * spreads[partition] + offsets[partition])
            reports.append(tracker.update(*topic.view()))
    assert all(reports[-50:])
    assert not any(report and report.alarm for report in reports)


@pytest.mark.parametrize("config", RECIPES)
@pytest.mark.parametrize("fault", ["shift", "stuck", "loose"])
def test_a_fault_is_named_though_partitions_advance_in_lumps(config, fault):
    topic = Topic(config)
    tracker = settled(topic)
    for partition in (3, 1):
        topic.add(partition, with_fault(topic.rng, topic.rows(200), fault, 4))
        report = tracker.update(*topic.view())
    assert (report.alarm, report.features[0], report.records) == (True, 4, 200)


def test_a_short_window_on_a_long_shrinking_merge_is_quiet():
    topic, tracker = Topic(SummaryConfig(sketch_size=6)), DriftTracker()
    for partition in range(4):
        topic.add(partition, topic.rows(100_000))
    assert tracker.update(*topic.view()) is None
    for window in range(20):
        topic.add(window % 4, topic.rows(64))
        assert tracker.update(*topic.view()).score < 1


@pytest.mark.parametrize("config", RECIPES)
def test_a_tracker_restored_before_every_window_gives_the_same_reports(config):
    topic, kept, restored, alarms = Topic(config), DriftTracker(), DriftTracker(), []
    for window in range(20):
        rows = topic.rows(150)
        topic.add(window % 4, with_fault(topic.rng, rows, "shift", 22) if window > 15 else rows)
        restored = DriftTracker.from_bytes(restored.to_bytes())
        report = kept.update(*topic.view())
        assert restored.update(*topic.view()) == report
        alarms.append(bool(report and report.alarm))
    assert alarms.index(True) == 17


def test_the_last_report_stands_while_a_partition_is_behind_the_saved_state():
    topic = Topic(SummaryConfig())
    tracker = settled(topic)
    earlier = topic.accumulators[0].to_bytes()
    topic.add(0, topic.rows(100))
    last = tracker.update(*topic.view())
    topic.accumulators[0] = Accumulator.from_bytes(earlier, topic.config)
    topic.add(1, topic.rows(500))
    assert tracker.update(*topic.view()) == last
    topic.add(0, topic.rows(100))
    report = tracker.update(*topic.view())
    assert (report.records, report.features) == (500, [])


def test_new_columns_neither_alarm_nor_break_an_alarm_in_progress():
    rng, summary, tracker = np.random.default_rng(0), Summary(SummaryConfig(), 3), DriftTracker()
    for n, shift in ((2000, 0), (64, 4)):
        summary.fold(rng.normal([0, shift, 0], size=(n, 3)))
        tracker.update(summary, np.ones(3, bool))
    positions = np.array([4, 3, 0])
    summary, tracker = summary.reindexed(positions, 5), tracker.reindexed(positions, 5)
    summary.fold(rng.normal([0, 99, 99, 4, 0], size=(64, 5)))
    report = tracker.update(summary, np.ones(5, bool))
    assert (report.alarm, report.features) == (True, [3])


def test_the_state_holds_no_sketch_and_damage_is_refused():
    summary, tracker = Summary(SummaryConfig(), 500), DriftTracker()
    summary.fold(grouped(np.random.default_rng(0), 1000, 500))
    tracker.update(summary, np.ones(500, bool))
    data = tracker.to_bytes()
    assert len(data) < 150 * 500
    with pytest.raises(ValueError, match="damaged"):
        DriftTracker.from_bytes(data[:-1])
