"""The pipeline alone: batches in, messages out."""

import numpy as np
import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.pipeline.guard import FailureGuard
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.pipeline import analyse, batch_of, feed, messages, restored
from tests.support.streams import assert_same_numbers, objects, planted


def test_features_merge_by_name_and_one_that_a_partition_lacks_was_missing_there():
    importance, pca = analyse([{"a": 1, "b": 2}, {"b": 4, "a": 3}], [{"c": 7, "a": 5}, {"c": 9, "a": 7}])
    assert (pca["features"], pca["mean"]) == (["a", "b", "c"], [4, 3, 8])
    assert importance["missing_ratio"] == [0, 0.5, 0.5]
    assert any("b, c" in warning for warning in importance["warnings"])


def test_with_missing_zero_a_late_feature_was_zero_in_every_partition():
    importance, pca = analyse([{"a": 1}, {"a": 3, "b": 4}], [{"c": 8}, {"a": 4}], missing="zero")
    assert (pca["mean"], importance["missing_ratio"]) == ([2, 1, 2], [0, 0, 0])


def test_counters_spikes_and_ignored_fields_are_reported_by_name():
    rng = np.random.default_rng(0)
    records = [{"seq": i, "x": rng.normal(), "y": rng.normal(), "note": "hi", "gone": None} for i in range(300)]
    records[200]["y"] = 1e9

    importance, pca = analyse(records)

    assert importance["features"] == pca["features"] == ["x", "y"]
    assert set(importance["ignored"]) == {"seq", "note", "gone"}
    assert importance["spikes"] == {"y": 1}
    assert analyse(records, features="seq,x")[0]["features"] == ["seq", "x"]


def test_a_named_feature_that_never_occurs_is_pointed_out():
    importance, _ = analyse([{"a": i % 3, "b": i % 5} for i in range(20)], features="a,b,typo")
    assert importance["missing_ratio"] == [0, 0, 1]
    assert "Never had a value: typo." in importance["warnings"]


@pytest.mark.parametrize("options", [{}, {"sketch_size": 4}, {"classic": True}, {"missing": "zero"}])
def test_batching_publishing_and_restoring_change_no_number(options):
    rows, _ = planted(700, 14, groups=2, size=4)
    values = objects(rows[:333, :11]) + objects(rows[333:])
    settings = PipelineSettings(block_size=50, **options)
    partition, rng = Partition(settings), np.random.default_rng(0)
    for piece in np.split(np.array(values), np.sort(rng.choice(range(1, 700), 15, replace=False))):
        messages(feed(partition, piece.tolist()), **options)
        partition = restored(partition, settings)

    whole = feed(Partition(settings), values)
    for ours, expected in zip(messages(partition, **options), messages(whole, **options), strict=True):
        assert_same_numbers(ours, expected)


def test_the_guard_lets_a_bad_stretch_pass_but_not_a_stream_that_has_turned_bad():
    settings = PipelineSettings()
    partition, guard = Partition(settings), FailureGuard(settings)
    guard.check(partition.decoder.decode(batch_of([{"a": 1}] * 10_000)))
    bad = partition.decoder.decode(batch_of(["junk"] * 5000))
    for _ in range(19):
        guard.check(bad)
    with pytest.raises(UserError, match=r"100,000 of 100,000 records were refused.*--keep-going"):
        guard.check(bad)
