import numpy as np
import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.pipeline.series import join
from tests.support import collectors as shapes
from tests.support.collectors import SENSORS, START, engines, flat, long, prometheus, telegraf
from tests.support.series import by_name, partition_of, results, run, run_interrupted

LONG = {"metric_field": "sensor", "by": ("device",), "time_field": "ts"}
ROWS = engines()


def as_flat(rows):
    return run(flat(rows), by=("device",), time_field="ts", drift="off")


def assert_same(result, expected):
    assert result["records"] == expected["records"]
    for vector in ("importance", "mean", "missing_ratio"):
        assert by_name(result, vector) == pytest.approx(by_name(expected, vector), abs=1e-9)


@pytest.fixture
def small_passes(monkeypatch):
    """Rows close after a few hundred readings, as they do after many thousands."""
    monkeypatch.setattr(join, "PASS_READINGS", 400)
    monkeypatch.setattr(join, "_PATIENCE", 100)


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_each_collectors_shape_gives_the_flat_records_result_with_no_flags(shape, small_passes):
    result, expected = run(shape(ROWS)), as_flat(ROWS)
    assert_same(result, expected)
    assert by_name(result["keys"]["e1"]) == pytest.approx(by_name(expected["keys"]["e1"]), abs=1e-9)
    assert result["warnings"] == expected["warnings"]


def test_one_sender_gives_the_result_of_flat_records_without_by():
    rows = engines(senders=1)
    assert_same(run(telegraf(rows)), run([values for *_, values in rows]))


@pytest.mark.parametrize("options", [LONG, {"metric_field": "sensor"}])
def test_any_long_shape_is_joined_under_metric_field(options, small_passes):
    assert_same(run(long(ROWS), **options), as_flat(ROWS))


def test_kafka_timestamps_that_show_only_the_producers_pace_do_not_split_rows():
    records = long(ROWS)
    stamps = 1000 * START + np.cumsum(np.random.default_rng(0).exponential(0.3, len(records)) ** 2)
    options = {"metric_field": "sensor"}
    result = results(partition_of(records, timestamps=stamps, **options), **options)
    assert_same(result, as_flat(ROWS))
    assert result["warnings"] == []


def test_a_file_that_lists_one_metric_after_another_is_joined(small_passes):
    rows = engines(900)
    assert_same(run(sorted(long(rows), key=lambda each: each["sensor"]), **LONG), as_flat(rows))


def test_a_long_shape_without_the_flag_is_refused_with_the_exact_flags():
    for count in (40, 2000):
        with pytest.raises(
            UserError, match=r"add: --metric-field sensor --value-field value --by device --time-field ts$"
        ):
            run(long(ROWS)[:count])
    with pytest.raises(UserError, match=r"--time-field when$"):
        run([{"metric": each["sensor"], "x": each["value"], "when": shapes.iso(each["ts"])} for each in long(ROWS)])
    melted = [{"engine": int(s[1]), "variable": name, "value": v[name]} for name in SENSORS for s, _, v in ROWS]
    with pytest.raises(UserError, match=r"--metric-field variable --value-field value --by engine$"):
        run(melted)
    assert run(long(ROWS), keep=("value",))["features"] == ["value"]
    assert run([{"device": f"d{i % 3}", "value": i % 3 + i % 7 / 99} for i in range(300)])["features"] == ["value"]


def test_a_stray_first_record_stops_nothing_but_a_wrong_value_field_does():
    assert_same(run([{"hello": 1.0}, *long(ROWS)], metric_field="sensor"), as_flat(ROWS))
    with pytest.raises(UserError, match="the number 'reading', but records have: sensor, device, value"):
        run(long(ROWS), metric_field="sensor", value_field="reading")


def test_late_repeated_and_corrected_values_find_their_rows(small_passes):
    rng, records = np.random.default_rng(0), long(ROWS)
    sent = [(i + 60 * rng.random(), each) for i, each in enumerate(records)]
    sent += [(i + 70, each) for i, each in enumerate(records) if i % 11 == 0]
    sent += [(i - 1, each | {"value": 480.0}) for i, each in enumerate(records) if i % 101 == 50]
    sent.sort(key=lambda each: each[0])
    assert_same(run([each for _, each in sent], **LONG), as_flat(ROWS))


def test_a_value_that_comes_after_its_row_closed_is_reported_and_makes_no_row(small_passes):
    records = long(ROWS)
    result = run(records[1:] + records[:1], **LONG)
    assert result["records"] == len(ROWS)
    assert "1 readings came after their rows had closed, and were left out." in result["warnings"]


def test_jitter_splits_no_row(small_passes):
    rng = np.random.default_rng(0)
    records = [each | {"ts": each["ts"] + rng.uniform(-1, 1)} for each in long(ROWS)]
    assert_same(run(records, **LONG), as_flat(ROWS))


def test_a_lost_value_is_missing(small_passes):
    rng = np.random.default_rng(0)
    rows = [(s, t, {name: x for name, x in v.items() if t < START + 50 or rng.random() > 0.08}) for s, t, v in ROWS]
    assert_same(run(prometheus(rows)), as_flat(rows))


def test_a_slower_metric_holds_until_it_is_due(small_passes):
    sent, held = [], []
    for i, (sender, time, values) in enumerate(ROWS):
        held.append((sender, time, values | {"BPR": ROWS[i - i % 18 + i % 3][2]["BPR"]}))
        sent.append((sender, time, {name: x for name, x in values.items() if name != "BPR" or i % 18 < 3}))
    assert_same(run(telegraf(sent)), as_flat(held))


@pytest.mark.parametrize("shape", [shapes.kepware, shapes.sparkplug, shapes.senml, telegraf])
def test_a_sender_that_reports_only_changes_gives_the_rows_that_it_stands_for(shape):
    rows = [(s, t, {name: x if name == "T24" else float(round(x)) for name, x in v.items()}) for s, t, v in ROWS]
    changes = rows[:3] + [
        (sender, time, {name: x for name, x in values.items() if x != before[name]})
        for (sender, time, values), (_, _, before) in zip(rows[3:], rows, strict=False)
    ]
    assert_same(run(shape(changes)), as_flat(rows))


def test_bad_quality_is_missing_until_the_next_good_value():
    messages = shapes.kepware(engines(senders=1, n=40))
    messages[10]["values"][0]["q"] = False
    del messages[11]["values"][0]
    assert by_name(run(messages), "missing_ratio")["T24"] == pytest.approx(2 / 40)


def test_step_keeps_the_last_value_of_each_step():
    rows = engines(senders=1)
    assert START % 50 == 0
    assert_same(run(prometheus(rows), step="50s"), as_flat(rows[4::5]))


def test_labels_that_tell_readings_apart_are_part_of_the_name():
    def measurement(i, name, **tags):
        tags = {"host": f"h{i % 2}", "rack": f"r{i % 2}", **tags}
        return {"name": name, "tags": tags, "fields": {"used": float(i % 7)}, "timestamp": START + i // 2}

    messages = [
        measurement(i, name, **tags)
        for i in range(20)
        for name, tags in (("mem", {}), ("swap", {}), ("disk", {"path": "/"}), ("disk", {"path": "/var"}))
    ]
    result = run(messages)
    assert result["features"] == ["mem.used", "swap.used", "disk.used{path=/}", "disk.used{path=/var}"]
    assert set(result["keys"]) == {"h0", "h1"}
    assert set(run(messages, by=("tags.rack",))["keys"]) == {"r0", "r1"}
    assert run(messages, exclude=("disk.used", "swap.*"))["features"] == ["mem.used"]
    assert run(messages, include=("disk.used",))["features"] == result["features"][2:]


def test_senders_are_told_apart_by_unknown_labels_and_by_kafka_keys():
    messages = telegraf(ROWS)
    for message in messages:
        message["tags"] = {"engine": message["tags"]["host"]}
    assert_same(run(messages), as_flat(ROWS))
    messages = shapes.kepware(ROWS)
    keys = [message.pop("gateway") for message in messages]
    assert_same(results(partition_of(messages, keys=keys)), as_flat(ROWS))
    unique = results(partition_of(messages[::3], keys=[f"id{i}" for i in range(100)]))
    assert (unique["records"], unique["keys"]) == (100, {})


def test_sparkplug_aliases_stand_for_the_names_that_were_born_with_them():
    messages = shapes.sparkplug(ROWS)
    for number, message in enumerate(messages):
        for metric in message["payload"]["metrics"]:
            metric["alias"] = (SENSORS.index(metric["name"]) + number % 3) % len(SENSORS)
            if number >= 3:
                del metric["name"]
    assert_same(run(messages), as_flat(ROWS))


def test_a_counter_at_a_slower_interval_has_an_even_rate():
    rows = [(s, t, v | ({"bytes_total": 3.0 * (t - START)} if t % 40 == 0 else {})) for s, t, v in engines(senders=1)]
    result = run(prometheus(rows))
    assert (by_name(result, "mean")["bytes_total"], by_name(result, "std")["bytes_total"]) == (3, 0)


def test_metrics_spread_over_partitions_are_reported_and_whole_rows_are_not():
    def spread(*streams):
        return any("spread over partitions" in warning for warning in run(*streams)["warnings"])

    messages = prometheus(ROWS)
    side = np.random.default_rng(0).random(len(messages)) < 0.5
    assert spread(messages[::2], messages[1::2])
    assert spread(
        *([each for each, left in zip(messages, side, strict=True) if left == want] for want in (True, False))
    )
    assert not spread(prometheus(ROWS[::2]), prometheus(ROWS[1::2]))


def test_other_records_among_the_readings_still_count():
    messages = telegraf(ROWS)
    result = run([{"hello": 1.0}, *messages[:800], {"T24": 500.0}, "not json", *messages[800:]])
    assert (result["records"], result["dead_letters"]) == (len(ROWS) + 2, {"not_json": 1})


@pytest.mark.parametrize("shape", [prometheus, shapes.sparkplug, long])
def test_cuts_views_and_checkpoints_change_nothing(shape, small_passes):
    rng = np.random.default_rng(0)
    rows = [
        (
            s,
            t,
            {name: x for name, x in v.items() if rng.random() > 0.1} | ({"n_total": float(i * i)} if i > 200 else {}),
        )
        for i, (s, t, v) in enumerate(engines(600))
    ]
    messages = shape(rows)
    messages = [messages[i] for i in np.argsort(np.arange(len(messages)) + 20 * rng.random(len(messages)))]
    options = (LONG if shape is long else {}) | {"block_size": 64}
    assert run_interrupted(messages, cuts=12, **options) == run(messages, **options)
