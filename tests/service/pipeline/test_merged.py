"""Partitions become one stream: its features, roles and markers."""

import json

import numpy as np
import pytest

from eigenstream_service.pipeline import merged as merging
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.pipeline import analyse, feed, merged
from tests.support.planted import grouped
from tests.support.streams import catch_up, results, spread


def stream_of(*streams, **options):
    return merged(*(feed(Partition(PipelineSettings(**options)), values) for values in streams), **options)


def pump(n=1200):
    rows = (20 + grouped(np.random.default_rng(0), n, 3, groups=1, size=2)).round(3)
    return [dict(zip(("AT", "amps", "ID"), row, strict=True)) for row in rows.tolist()]


def test_times_ids_counters_and_labels_are_named_with_their_roles_unless_asked_for():
    levels = [5, 90_000, 400]
    records = [
        each | {"ingested": 1_798_000_000 + i, "userid": i * 7919 % 501, "sent": levels[i % 3] + i, "y_true": i % 2}
        for i, each in enumerate(pump())
    ]
    stream = stream_of(records[::2], records[1::2])
    assert stream.features == ["AT", "amps", "ID"]
    roles = {name: found.role for name, found in stream.roles.items()}
    assert roles == {"ingested": "time", "userid": "id", "sent": "counter", "y_true": "label"}
    assert stream.ignored == {name: found.reason for name, found in stream.roles.items()}
    assert stream_of(records, keep="sent").features == ["AT", "amps", "ID", "sent"]


def test_a_marker_gives_the_numbers_of_missing_value_and_is_reported():
    records = pump()
    for each in records[:400] + records[500::9]:
        each["amps"] = -200
    found, told = (analyse(records[:400], records[400:], **options) for options in ({}, {"missing_value": -200}))
    assert found[0]["markers"] == {"amps": {"value": -200, "count": 478}}
    by_name = [dict(zip(each["features"], each["importance"], strict=True)) for each, _ in (found, told)]
    assert by_name[0] == pytest.approx(by_name[1], rel=1e-9)


def test_one_heavy_weight_is_pointed_out():
    records = [{"features": each, "weight": 1e6 if i == 700 else 1} for i, each in enumerate(pump())]
    assert any("One record carries nearly all of the weight" in each for each in analyse(records)[0]["warnings"])
    assert not any("weight" in each for each in analyse(records[:700])[0]["warnings"])


def test_features_past_the_limit_are_ignored_and_every_record_still_counts(monkeypatch):
    monkeypatch.setattr(merging, "MAX_FEATURES", 4)
    stream = stream_of(pump(50), [{"x": i % 7, "amps": 20.5, "y": i % 3, "z": 1} for i in range(50)])
    assert (stream.features, stream.summary.records) == (["AT", "amps", "ID", "x"], 100)
    assert stream.ignored == dict.fromkeys("yz", merging.PAST_LIMIT)
    assert stream.summary.mean[3] == pytest.approx(np.mean(np.arange(50) % 7))


def test_a_sparse_column_is_zero_in_a_partition_that_lacks_it():
    first = [{"indices": [0, 1 + i % 2], "values": [1 + i % 3, 2]} for i in range(100)]
    stream = stream_of(first, [{"indices": [0, 9], "values": [1, 4]}] * 100)
    assert stream.sparse.all()
    assert (stream.summary.values == 200).all()
    assert sorted(stream.summary.mean) == pytest.approx([0.5, 0.5, 1.495, 2])


def test_markers_and_roles_outlast_a_restart_on_kafka(broker):
    records = [each | {"seq": i} for i, each in enumerate(pump())]
    for each in records[:300] + records[700::5]:
        each["amps"] = 65535
    topic = broker.create_topic(3)
    for half in (records[:600], records[600:]):
        spread(broker, topic, [json.dumps(each) for each in half], 3)
        catch_up(broker, topic, block_size=64)
    importance = results(broker, f"{topic}.importance")[-1]
    assert importance["markers"] == {"amps": {"value": 65535, "count": 400}}
    assert (importance["features"], importance["roles"]["seq"]["role"]) == (["AT", "amps", "ID"], "counter")
    assert importance["mean"][1] == pytest.approx(np.mean([each["amps"] for each in records if each["amps"] < 99]))
