"""Collectors' topics on real Kafka."""

import json

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from eigenstream_service.errors import UserError
from tests.support import collectors as shapes
from tests.support.series import by_name, run
from tests.support.streams import catch_up, keyed, running

ROWS = shapes.engines(1200)


def otlp_protobuf(rows):
    return [ParseDict(export, MetricsData()).SerializeToString() for export in shapes.otlp(rows)]


def send(broker, topic, messages):
    broker.send(topic, [each if isinstance(each, bytes) else json.dumps(each) for each in messages])


@pytest.mark.parametrize("shape", [shapes.telegraf_batches, shapes.prometheus, otlp_protobuf])
def test_a_topic_read_in_two_runs_gives_the_flat_records_importance(broker, shape):
    topic, messages = broker.create_topic(), shape(ROWS)
    for part in (messages[:301], messages[301:]):
        send(broker, topic, part)
        importance, _ = catch_up(broker, topic)
    expected = run(shapes.flat(ROWS), by=("device",), time_field="ts")
    assert by_name(importance) == pytest.approx(by_name(expected), abs=1e-9)
    published = keyed(broker, f"{topic}.keys")
    assert {key: each["records"] for key, each in published.items()} == {"e0": 400, "e1": 400, "e2": 400}


def test_a_long_shape_stops_the_service_and_the_flags_that_it_names_need_no_reset(broker):
    topic = broker.create_topic()
    send(broker, topic, shapes.long(ROWS[:24]))
    with pytest.raises(UserError, match="--metric-field sensor --value-field value --by device --time-field ts"):
        catch_up(broker, topic)
    importance, _ = catch_up(broker, topic, metric_field="sensor", value_field="value", by=["device"], time_field="ts")
    assert (importance["records"], importance["features"]) == (24, list(shapes.SENSORS))


def test_a_fault_on_a_slow_collectors_topic_is_reported_within_a_few_intervals(broker):
    topic, rows = broker.create_topic(), shapes.engines(808, senders=1)
    faulty = [(sender, time, values | {"Nc": values["Nc"] + 10}) for sender, time, values in rows[800:]]
    send(broker, topic, shapes.telegraf(rows[:800] + faulty))
    drift = f"{topic}.drift"
    with running(broker, topic) as wait_for:
        (episode,) = wait_for(lambda: drift in broker.topics() and keyed(broker, drift)).values()
    assert (episode["key"], episode["features"]) == ("e0", ["Nc"])
