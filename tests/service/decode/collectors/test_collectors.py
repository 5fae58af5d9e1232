import json
import math

import numpy as np
import pytest

from eigenstream_service.decode.collectors import Collectors
from eigenstream_service.decode.collectors.readings import LABELS, METRIC
from eigenstream_service.decode.formats.encodings import open_encoding
from eigenstream_service.decode.outcome import RefusalError
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support import collectors as shapes
from tests.support.collectors import START, attributes, otlp_export
from tests.support.pipeline import batch_of


def read(messages, keys=None, fresh=False, **options):
    """Each reading as (offset, labels, metric, value, time), and how many messages Python read.

    With `fresh`, nothing is remembered between messages, so Python reads all of them.
    """
    settings = PipelineSettings(**options)
    encoding = open_encoding(settings, None)
    batch = batch_of(messages, keys=keys, timestamps=[1000 * START] * len(messages))
    collectors, found, index, slow = Collectors(settings, encoding), [], 0, 0
    while index < len(batch):
        collectors = Collectors(settings, encoding) if fresh else collectors
        try:
            got = collectors.read(
                batch, index, index + 1 if fresh else len(batch), encoding.document(batch.record(index))
            )
        except RefusalError:
            got = None
        if got is None:
            found.append((index, None))
            index += 1
            continue
        index, slow = got.stop, slow + got.slow
        for rows in got.rows:
            labels, metrics = (
                [tag.vocabulary[code] for code in tag.codes] for tag in map(rows.tags.get, (LABELS, METRIC))
            )
            values = [None if math.isnan(value) else value for value in rows.values[:, 0]]
            found += zip(
                rows.offsets.tolist(), map(json.loads, labels), metrics, values, rows.times.tolist(), strict=True
            )
    return found, slow


def readings(*messages, **options):
    return [each[1:] for each in read(list(messages), **options)[0]]


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_the_kernel_reads_what_python_does_once_it_has_seen_each_sender_and_metric(shape):
    rows = shapes.engines(60)
    found, slow = read(shape(rows))
    assert found == read(shape(rows), fresh=True)[0]
    assert [each[2:] for each in found] == [(name, x, time) for _, time, values in rows for name, x in values.items()]
    assert slow <= 3 + len(shapes.SENSORS)


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_damaged_messages_are_read_alike_by_the_kernel_and_by_python(shape):
    rng = np.random.default_rng(0)
    good = [json.dumps(each) for each in shape([(s, t, dict(list(v.items())[:2])) for s, t, v in shapes.engines(6)])]
    pieces = ["", "null", "true", '"x"', "[]", "{}", ",", "1e999", "-", '"', "]", "}", " ", "7", '"v":1,', "\\u0031"]
    messages = list(good)
    for _ in range(400):
        text = good[rng.integers(len(good))]
        start = rng.integers(len(text))
        messages += [text[:start] + rng.choice(pieces) + text[start + rng.integers(4) :], good[0]]
    assert read(messages)[0] == read(messages, fresh=True)[0]


def test_telegraf_names_a_field_after_its_measurement():
    message = {
        "fields": {"used": 1, "ok": True, "state": "up"},
        "name": "mem",
        "tags": {"host": "a"},
        "timestamp": START * 10**9,
    }
    assert readings(message) == [
        ({"host": "a"}, f"mem.{name}", x, START) for name, x in (("used", 1), ("ok", 1), ("state", None))
    ]


def test_the_prometheus_adapters_special_values_are_no_values():
    messages = [
        {"name": "up", "labels": {}, "value": value, "timestamp": shapes.iso(START)}
        for value in ("NaN", "+Inf", "-0.5")
    ]
    assert [value for _, _, value, _ in readings(*messages)] == [None, None, -0.5]


def test_opentelemetry_declares_counters_and_gives_a_histograms_count_and_sum():
    point = {"timeUnixNano": str(START * 10**9), "attributes": attributes(state="idle")}
    export = otlp_export(
        "a",
        [
            {
                "name": "cpu",
                "sum": {"dataPoints": [point | {"asInt": "7"}], "aggregationTemporality": 2, "isMonotonic": True},
            },
            {
                "name": "delta",
                "sum": {"dataPoints": [point | {"asInt": "1"}], "aggregationTemporality": 1, "isMonotonic": True},
            },
            {"name": "gone", "gauge": {"dataPoints": [point | {"asDouble": 0, "flags": 1}]}},
            {
                "name": "wait",
                "histogram": {"dataPoints": [point | {"count": "3", "sum": 1.5, "bucketCounts": ["1", "2"]}]},
            },
        ],
    )
    found = readings(export, export)
    assert found[:5] == found[5:]
    assert [(name, value, [key for key in labels if key[0] == "@"]) for labels, name, value, _ in found[:5]] == [
        ("cpu", 7, ["@counter"]),
        ("delta", 1, []),
        ("gone", 0, ["@void"]),
        ("wait.count", 3, []),
        ("wait.sum", 1.5, []),
    ]


def test_senml_applies_its_bases_and_counts_small_times_from_the_kafka_timestamp():
    pack = [
        {"bn": "dev:", "bt": START, "bv": 10, "n": "a", "v": 1},
        {"n": "b", "t": -5, "v": 2},
        {"bn": "x/", "n": "c", "s": 3},
    ]
    assert [(labels["@sender"], *rest) for labels, *rest in readings(pack)] == [
        ("dev", "a", 11, START),
        ("dev", "b", 12, START - 5),
        ("x", "c.sum", 3, START),
    ]
    assert readings([{"bn": "whole:name", "t": -2, "v": 1}], [{"bn": "other", "t": -2, "v": 1}]) == [
        ({}, "whole:name", 1, START - 2),
        ({}, "other", 1, START - 2),
    ]


def test_sparkplug_takes_its_sender_from_an_mqtt_topic_in_the_key_and_leaves_out_control_metrics():
    metrics = [
        {"name": "bdSeq", "value": 0},
        {"name": "Node Control/Rebirth", "value": False},
        {"name": "T", "value": 2},
    ]
    ((labels, *rest),) = readings(
        {"timestamp": 1000 * START, "metrics": metrics, "seq": 0}, keys=["spBv1.0/g/DDATA/n/d"]
    )
    assert (labels["@sender"], *rest) == ("g/n/d", "T", 2, START)


def test_kepwares_device_is_the_series_unless_by_names_another():
    messages = [
        {"values": [{"id": f"Line.{device}.Motor.Amps", "v": 1, "q": True, "t": 1000 * START}]} for device in "ABAB"
    ]
    assert [(labels["@sender"], name) for labels, name, _, _ in readings(*messages)] == [
        ("Line.A", "Motor.Amps"),
        ("Line.B", "Motor.Amps"),
    ] * 2
    assert readings(*messages, by=("@key",))[0][1] == "Line.A.Motor.Amps"


@pytest.mark.parametrize("shape", [shapes.telegraf, shapes.telegraf_batches, shapes.prometheus])
def test_what_a_relay_adds_to_a_message_changes_nothing(shape):
    messages = shape(shapes.engines(9))
    assert readings(*(each | {"@version": 1, "id": f"m{i}"} for i, each in enumerate(messages))) == readings(*messages)


def test_where_reads_labels_and_names():
    messages = shapes.telegraf(shapes.engines(9))
    found = readings(*messages, where=("tags.host=e1", "name=T50", "name=Nf"))
    assert [(labels["host"], name) for labels, name, _, _ in found] == [("e1", "T50"), ("e1", "Nf")] * 3


@pytest.mark.parametrize(
    "record",
    [
        {"name": "a", "value": 1},
        {"values": [1, 2, 3]},
        {"name": "a", "fields": {"x": 1}, "score": 2},
        [{"id": "order-1", "value": 3}],
        [{"name": "a", "value": 3, "age": 30}],
        {"amount": 3, "items": [{"name": "x", "value": 2}]},
        {"x": 1, "tags": []},
        {"x": 1, "tags": [{"key": "team", "value": "red"}]},
        {"device": "a", "state": "on", "tags": []},
        [],
    ],
)
def test_other_records_are_no_collectors(record):
    assert read([record])[0] == [(0, None)]
