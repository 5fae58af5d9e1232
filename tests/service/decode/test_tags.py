"""Text in rows: series keys, categories and classes, and the flags that filter and time records."""

import json
import random
import struct

import numpy as np
import pytest

from eigenstream_service.decode.schema.texts import MAX_CATEGORIES
from eigenstream_service.records import Record
from eigenstream_service.rows import Table, Tag
from eigenstream_service.settings.pipeline import InputSettings
from tests.service.decode.harness import CountingDecoder, Stream, assert_paths_agree, read

TIMES = 20


def column(stream, name):
    return [tags.get(name, "no tag") for tags in stream.tags]


def test_a_named_field_is_text_whatever_it_holds_and_no_feature():
    values = ["a", "é\n", 3, 3.0, 2.5, True, 1234567890123456789, None, ""]
    stream = assert_paths_agree([{"x": 1, "unit": value} for value in values] * TIMES, by=["unit"])
    assert column(stream, "unit") == ["a", "é\n", "3", "3", "2.5", "true", "1234567890123456789", None, None] * TIMES
    assert (stream.features, stream.decoder.roles) == (["x"], {"unit": "series"})
    assert stream.decoder.general_reads < 15


def test_thousands_of_series_keys_stay_on_the_fast_path():
    stream = assert_paths_agree([{"x": 1, "unit": f"u{n % 3000}"} for n in range(4000)], by=["unit"])
    assert column(stream, "unit") == [f"u{n % 3000}" for n in range(4000)]
    assert stream.decoder.general_reads < 20


@pytest.mark.parametrize("flags", [{}, {"by": ["@key"]}, {"format": "f32", "n_features": 1}])
def test_the_kafka_key_is_a_tag(flags):
    value = struct.pack("<f", 1) if "format" in flags else b'{"x": 1}'
    stream = assert_paths_agree(
        [Record(0, 0, value, key) for key in (b"pump-1", None, b"\0\1", b"17")] * TIMES, **flags
    )
    assert column(stream, "@key") == ["pump-1", None, "0x0001", "17"] * TIMES
    assert stream.decoder.general_reads < 15


def test_text_is_a_category_until_it_has_too_many_values():
    records = [{"x": 1, "plan": "ab"[n % 2], "order": f"o{n}", "day": "2025-01-31"} for n in range(400)]
    stream = assert_paths_agree(records)
    assert column(stream, "plan") == ["a", "b"] * 200
    assert column(stream, "order") == [f"o{n}" if n < MAX_CATEGORIES else "no tag" for n in range(400)]
    assert stream.decoder.roles == {"plan": "category", "order": "text", "day": "time"}
    assert [stream.decoder.wants_text(name) for name in ("plan", "order")] == [True, False]
    assert stream.decoder.general_reads < 20


@pytest.mark.parametrize(
    ("values", "flags", "classes"),
    [
        (["yes", "no", "7"], {}, ["yes", "no", "7"]),
        ([True, False], {}, ["true", "false"]),
        ([0, 1], {"categorical": ["y"]}, ["0", "1"]),
        ([0.5, "1.5", "NA"], {}, None),
    ],
)
@pytest.mark.parametrize("wait", [0, TIMES])
def test_a_target_is_classes_or_a_column_whatever_else_is_selected(values, flags, classes, wait):
    records = [{"x": 1, "y": None}] * wait + [{"x": 1, "y": value} for value in values] * TIMES
    stream = assert_paths_agree(records, target="y", features=["x"], **flags)
    if classes:
        assert (stream.features, column(stream, "y")[wait:]) == (["x"], classes * TIMES)
    else:
        assert stream.rows[wait:] == [[1, 0.5], [1, 1.5], [1, None]] * TIMES


def test_records_that_fail_the_filter_are_counted_and_teach_nothing():
    wanted = [{"type": "reading", "site": site, "x": 1, "w": 2} for site in (1, 2)]
    others = [{"type": "reading", "site": 3, "x": 1}, {"type": "log", "level": 4, "more": {"line": "a"}}, {"y": 1}]
    stream = assert_paths_agree((wanted + others) * 50, where="type=reading,site=1,site=2.0", weight_field="w")
    assert (stream.accepted, stream.filtered, stream.reasons, stream.features) == (100, 150, {}, ["x"])
    assert set(stream.ignored) == {"type", "site"}
    assert stream.decoder.general_reads < 40


def test_the_filter_takes_rows_one_by_one_and_sees_beside_an_envelope():
    stream = assert_paths_agree([[{"k": "a", "x": 1}, {"k": "b,c", "x": 2}]] * TIMES, where=["k=b,c"])
    assert (stream.rows, stream.filtered) == ([[2]] * TIMES, TIMES)
    events = [{"before": None, "after": {"x": 1}, "op": op, "source": {"table": "t"}} for op in "cu"]
    stream = assert_paths_agree(events * TIMES, where=["op=c"], by=["source.table"])
    assert (stream.tags, stream.filtered) == ([{"op": "c", "source.table": "t"}] * TIMES, TIMES)


def test_a_condition_needs_a_field_and_a_value():
    with pytest.raises(ValueError, match="FIELD=VALUE"):
        InputSettings(where="reading")


MICROSECONDS = {"fields": [{"field": "t", "name": "io.debezium.time.MicroTimestamp"}]}


@pytest.mark.parametrize(
    "record",
    [
        {"x": 1, "t": 1738315800.25},
        {"x": 1, "t": "1738315800250"},
        {"x": 1, "t": "2025-01-31T10:30:00.25+01:00"},
        {"x": 1, "t": {"$date": {"$numberLong": "1738315800250"}}},
        {"x": 1, "t": {"$micros": 1738315800250000}},
        {"features": {"x": 1}, "t": 1738315800250000000},
        {"schema": MICROSECONDS, "payload": {"x": 1, "t": 1738315800250000}},
    ],
)
def test_the_time_field_gives_each_rows_time_and_is_no_feature(record):
    stream = assert_paths_agree([record] * TIMES, time_field="t")
    assert (stream.times, stream.features) == ([1738315800.25] * TIMES, ["x"])
    assert stream.decoder.general_reads < 15


def test_a_record_without_a_time_or_far_in_the_future_is_refused():
    stream = read([{"x": 1, "t": 5}] * TIMES, time_field="t")
    stream.feed([{"x": 1}, {"x": 1, "t": "soon"}, {"x": 1, "t": 7}, {"x": 1, "t": 6}], latest_timestamp=6000)
    assert stream.reasons == {TIMES: "bad_time", TIMES + 1: "bad_time", TIMES + 2: "future_timestamp"}


@pytest.mark.parametrize("flags", [{}, {"by": ["n"], "where": ["kind=é"]}, {"target": "kind", "time_field": "day"}])
def test_a_tables_text_reads_as_it_would_in_json(flags):
    rng = random.Random(0)
    records = [
        {"x": rng.random(), "n": n % 3, "kind": rng.choice(["é", 'a"b', None]), "id": f"r{n}", "day": "2025-01-31"}
        for n in range(600)
    ]
    table = Stream(CountingDecoder(InputSettings(**flags)))
    for start in range(0, 600, 250):
        part, texts = records[start : start + 250], {}
        for name in ("kind", "id", "day"):
            vocabulary = sorted({each[name] for each in part} - {None})
            codes = [-1 if each[name] is None else vocabulary.index(each[name]) for each in part]
            texts[name] = Tag(np.array(codes, np.int32), vocabulary)
        values = np.array([[each["x"], each["n"]] for each in part])
        table.add(table.decoder.decode_table(Table(("x", "n"), values, start, None, texts)))
    objects = read([Record(0, 0, json.dumps(each).encode()) for each in records], **flags)
    for aspect in ("features", "counts", "rows", "times", "tags", "ignored"):
        assert table.outcome()[aspect] == objects.outcome()[aspect]
    assert table.decoder.general_reads < 60


@pytest.mark.parametrize(("inside", "features"), [(("a", "b"), ["a", "b"]), (("0", "1"), ["f0", "f1"])])
def test_a_table_with_features_and_a_weight_is_an_envelope(inside, features):
    names = (*(f"features.{name}" for name in inside), "weight", "score")
    stream = Stream(CountingDecoder(InputSettings()))
    stream.add(stream.decoder.decode_table(Table(names, np.tile([1.5, 2, 3, 4], (50, 1)), 0)))
    assert (stream.features, stream.rows, stream.weights) == (features, [[1.5, 2]] * 50, [3] * 50)
    assert stream.decoder.general_reads < 15


@pytest.mark.parametrize("missing", ["zero", "reject"])
@pytest.mark.parametrize("wait", [0, TIMES])
def test_a_record_may_lack_the_target_under_any_rule_for_missing_values(missing, wait):
    records = [{"x": 1}] * wait + [{"x": 1, "y": 2}, {"x": 1}, {"y": 2}] * TIMES
    stream = assert_paths_agree(records, target="y", missing=missing)
    assert stream.rows[wait:] == [[1, 2], [1, None], *[[0, 2]] * (missing == "zero")] * TIMES


@pytest.mark.parametrize("flags", [{"target": "class"}, {"categorical": ["*"]}])
def test_where_categories_are_ranked_a_record_needs_no_number(flags):
    stream = assert_paths_agree([{"cap": "flat", "class": "edible"}, {"cap": "", "class": None}] * TIMES, **flags)
    assert (stream.features, stream.tags) == ([], [{"cap": "flat", "class": "edible"}] * TIMES)
    assert stream.decoder.general_reads < 30


@pytest.mark.parametrize(
    "text", ["2010/01/31 09:30", "31.01.2025", "1/31/25", "Jan 1 2000", "Fri, 31 Jan 2025 09:30:00 GMT", "18.00.00"]
)
def test_a_date_is_no_category_but_one_among_words_does_not_end_a_category(text):
    stream = read([{"x": 1, "when": text, "note": note} for note in ("new", text)] * TIMES)
    assert stream.decoder.roles == {"when": "time", "note": "category"}


def test_a_partition_with_next_to_no_wanted_records_stays_on_the_fast_path():
    stream = assert_paths_agree(
        [{"unit": "a" if n % 500 == 499 else "b", "x": n} for n in range(2000)], where=["unit=a"]
    )
    assert (stream.rows, stream.filtered) == ([[499], [999], [1499], [1999]], 1996)
    assert stream.decoder.general_reads < 10


def test_a_category_may_begin_with_a_blank_and_a_number():
    values = ["NA", "1", "many", "some", "many"] * TIMES
    assert column(assert_paths_agree([{"x": 1, "rooms": value} for value in values]), "rooms") == values
