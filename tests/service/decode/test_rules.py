"""What a record means: the rules of docs/input.md, one case each."""

import base64
import json
import math
import random
import struct

import pytest

from eigenstream_service.decode import advice
from eigenstream_service.settings.pipeline import InputSettings
from tests.service.decode.harness import assert_paths_agree, read

# Enough for the kernel to take over from the general decoder.
TIMES = 20
DECIMAL = {"field": "price", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
DATE = {"field": "born", "type": "int32", "name": "io.debezium.time.Date"}

MEANINGS = {
    "flat": ({"age": 41, "weight": 80.5}, {"age": 41, "weight": 80.5}),
    "envelope": ({"features": {"age": 41}, "weight": 2, "rank": 3}, {"age": 41}),
    "positions": ([41, 52000], {"f0": 41, "f1": 52000}),
    "positions in an envelope": ({"features": [41, 52000]}, {"f0": 41, "f1": 52000}),
    "nested": ({"user": {"age": 41}, "v": [0.1, 0.2]}, {"user.age": 41, "v.0": 0.1, "v.1": 0.2}),
    "booleans and quotes": ({"on": True, "off": False, "n": "-1.5e2", "t": "12 kg"}, {"on": 1, "off": 0, "n": -150}),
    "names decide nothing": ({"ID": 1, "AT": 2, "time": 3, "label": 4}, {"ID": 1, "AT": 2, "time": 3, "label": 4}),
    "spacing and a byte-order mark": (b'\xef\xbb\xbf {\r\n\t"a" : 1 ,"b":2 }\n', {"a": 1, "b": 2}),
    "registry framing": (b'\x00\x00\x00\x00\x07{"a":1}', {"a": 1}),
    "registry framing with a GUID": (b"\x01" + bytes(range(16)) + b'{"a":1}', {"a": 1}),
    "Connect": ({"schema": {"type": "struct"}, "payload": {"a": 1}}, {"a": 1}),
    "Connect's decimal": (
        {"schema": {"fields": [DECIMAL]}, "payload": {"price": base64.b64encode(b"\xfb\x2e").decode()}},
        {"price": -12.34},
    ),
    "Connect's payload first": ({"payload": {"a": 1}, "schema": {"type": "struct"}}, {"a": 1}),
    "Connect's times": ({"schema": {"fields": [DATE]}, "payload": {"a": 1, "born": 19000}}, {"a": 1}),
    "an object named schema": (
        {"schema": {"v": 2}, "payload": {"a": 1}, "n": 3},
        {"schema.v": 2, "payload.a": 1, "n": 3},
    ),
    "a null named after": ({"before": 1, "after": None, "a": 2}, {"before": 1, "a": 2}),
    "wrappers": (
        {"a": {"long": 1}, "b": {"$numberDouble": "2.5"}, "at": {"$date": 5}, "place": {"lat": 3, "long": 4}},
        {"a": 1, "b": 2.5, "place.lat": 3, "place.long": 4},
    ),
    "bad fields": ({"a": 1, "b": math.inf, "c": -1.7e308, "d": "52e8104"}, {"a": 1}),
    "20 decimals": (
        b'{"a": 0.12345678901234567890, "b": 1.5000000000000000000000000000001}',
        {"a": 0.1234567890123456789, "b": 1.5},
    ),
    "words named features": ({"a": 1, "features": ["wifi", "pool"]}, {"a": 1}),
    "flags named features": ({"a": 1, "features": {"wifi": True}}, {"a": 1, "features.wifi": 1}),
    "a document in a field": ({"a": 1.5, "meta": '{"b": 2}'}, {"a": 1.5, "meta.b": 2}),
    "a document in a bridge's message": ({"qos": 1, "topic": "a/b", "payload": '{"a": 2, "é": 3}'}, {"a": 2, "é": 3}),
    "a document in Debezium's": ({"after": '{"a": {"$numberLong": "1"}}', "op": "c", "source": {"ord": 5}}, {"a": 1}),
    "a document that was encoded twice": (json.dumps({"a": 1}), {"a": 1}),
    "Debezium": ({"before": {"a": 0}, "after": {"a": 1}, "op": "u", "source": {"lsn": 5}}, {"a": 1}),
}


@pytest.mark.parametrize(("message", "expected"), MEANINGS.values(), ids=MEANINGS)
def test_a_record_gives_these_features(message, expected):
    stream = assert_paths_agree([message] * TIMES)
    assert stream.features == list(expected)
    assert stream.rows == [list(expected.values())] * TIMES
    assert stream.decoder.general_reads < TIMES


def test_keys_in_another_order_give_the_same_vector():
    assert read([{"a": 1, "b": 2}, {"b": 2, "a": 1}] * TIMES).rows == [[1, 2]] * 2 * TIMES


def test_a_message_may_hold_several_records_and_one_bad_row_refuses_them_all():
    stream = read([[[1, 2], [3, 4]]] * TIMES + [[[5, 6], [7], [8, 9, 10]], [{"f1": 1}, {"f0": 2}]])
    assert stream.rows[-4:] == [[1, 2], [3, 4], [None, 1], [2, None]]
    assert stream.reasons == {TIMES: "wrong_width"}


def test_weights_come_from_the_envelope_or_the_named_field():
    assert read([{"features": [1], "weight": 2}, {"features": [1]}]).weights == [2, 1]
    stream = read([{"a": 1, "meta": {"n": "3"}}], weight_field="meta.n")
    assert (stream.features, stream.weights) == (["a"], [3])


@pytest.mark.parametrize(
    ("missing", "rows", "refused"), [("mean", [[1, None]] * 5, 0), ("zero", [[1, 0]] * 5, 0), ("reject", [], 5)]
)
def test_absent_null_nan_text_and_the_marker_are_all_missing(missing, rows, refused):
    gaps = [{"a": 1}, *({"a": 1, "b": gap} for gap in (None, float("nan"), "NA", -999))]
    stream = assert_paths_agree([{"a": 1, "b": 2}] * TIMES + gaps, missing=missing, missing_value=-999)
    assert stream.rows[TIMES:] == rows
    assert list(stream.reasons.values()) == ["missing_value"] * refused


def test_what_is_left_out_is_named_with_its_reason():
    stream = read([{"a": 1, "city": "Oslo", "never": None, "made": {"$date": 7}, "debug": {"x": 1}}], exclude=["debug"])
    assert stream.ignored == {
        "city": "text",
        "never": "always null",
        "made": "declared as a date or time",
        "debug": "matches --exclude",
    }


def test_what_the_flags_ask_for_is_never_ignored():
    record = {"a": 1, "user_id": 2, "v": [3, 4]}
    assert read([record], include=["*_id", "v"]).features == ["user_id", "v.0", "v.1"]
    assert read([record], features=["user_id", "a"]).rows == [[2, 1]]
    assert read([[1, 2]], features=["id", "b"]).features == ["id", "b"]


def test_a_feature_that_appears_late_was_missing_before():
    stream = assert_paths_agree([{"a": 1}] * 100 + [{"a": 1, "b": 2}] * TIMES)
    assert (stream.rows[99], stream.rows[100]) == ([1, None], [1, 2])


def test_a_field_beside_an_envelope_is_read_only_if_a_flag_names_it():
    records = [{"features": {"a": 1}, "score": 0.8, "meta": {"ms": 3, "n": 4}}] * TIMES
    assert assert_paths_agree(records).features == ["a"]
    assert assert_paths_agree(records, keep=["score", "meta.ms"]).rows == [[1, 0.8, 3]] * TIMES
    assert assert_paths_agree(records, features=["score", "a"]).rows == [[0.8, 1]] * TIMES


@pytest.mark.parametrize("wait", [0, TIMES])
def test_a_field_of_text_stays_text_when_some_of_it_looks_like_numbers(wait):
    rng = random.Random(0)
    hashes = ["52e8104", "1234567", *(f"{rng.getrandbits(28):07x}" for _ in range(1000))]
    stream = assert_paths_agree([{"a": 1}] * wait + [{"a": 1, "commit": each} for each in hashes])
    assert (stream.features, stream.reasons, stream.ignored) == (["a"], {}, {"commit": "text"})


def test_a_hash_of_digits_alone_is_text_once_another_follows_it():
    stream = read([{"a": 1, "commit": each} for each in ["1234567"] * 600 + ["3fa91bc"] * 300])
    assert (stream.features, stream.accepted, stream.tags[0]) == (["a"], 900, {"commit": "1234567"})


@pytest.mark.parametrize(("first", "lost"), [("N/A", 0), ("sensor warming up", 7)])
def test_a_field_that_only_began_as_text_becomes_a_feature(first, lost):
    stream = assert_paths_agree([{"a": 1, "b": first}] * TIMES + [{"a": 1, "b": f"{n}.5"} for n in range(TIMES)])
    assert [row[1] for row in stream.rows] == [None] * (TIMES + lost) + [n + 0.5 for n in range(lost, TIMES)]


def test_a_field_in_quotes_that_begins_with_the_marker_is_no_text():
    stream = assert_paths_agree([{"a": 1, "b": b} for b in ["-999"] * TIMES + ["0", "1"] * TIMES], missing_value=-999)
    assert stream.rows[-2:] == [[1, 0], [1, 1]]


@pytest.mark.parametrize("flags", [{}, {"include": ["*"]}, {"features": ["a"]}])
def test_flattened_deletes_are_skipped(flags):
    rows = [{"a": 1, "__deleted": "false"}, {"a": 0, "__deleted": "true"}, {"a": None, "__deleted": True}]
    stream = assert_paths_agree(rows * TIMES, **flags)
    assert (stream.rows, stream.tombstones, stream.reasons) == ([[1]] * TIMES, 2 * TIMES, {})
    assert stream.decoder.general_reads < 2 * TIMES


def test_tombstones_and_deletes_are_skipped_and_debeziums_updates_are_explained():
    update, delete = ({"before": {"a": 0}, "after": after, "op": op} for after, op in (({"a": 1}, "u"), (None, "d")))
    stream = read([update, delete, None, {"schema": None, "payload": None}])
    assert (stream.rows, stream.tombstones, stream.reasons) == ([[1]], 3, {})
    assert "updates count as new rows and deletes are skipped" in stream.ignored["before"]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "not_json"),
        (b'{"f0": 1', "not_json"),
        (b"[1, 2] [3, 4]", "not_json"),
        (b'"[1, 2]"', "not_a_record"),
        ([1, 2, 3], "wrong_width"),
        (b"[null, Infinity]", "value_out_of_range"),
        ([None, 1e155], "value_out_of_range"),
        ({"features": [1, 2], "weight": -1}, "bad_weight"),
        ({"features": [1, 2], "weight": "heavy"}, "bad_weight"),
        ({"city": "Oslo"}, "no_numeric_feature"),
        ({"a.b": 1, "a": {"b": 2}}, "duplicate_name"),
    ],
)
def test_a_bad_record_has_its_own_reason_and_leaves_no_trace(message, reason):
    stream = assert_paths_agree([[1, 2]] * TIMES + [message, [3, 4]])
    assert stream.reasons == {TIMES: reason}
    assert (stream.features, stream.rows[-2:]) == (["f0", "f1"], [[1, 2], [3, 4]])


def test_an_odd_first_record_is_outvoted():
    stream = read([[9, 9, 9]] + [[1, 2]] * TIMES)
    assert (stream.rows, stream.reasons) == ([[1, 2]] * TIMES, {0: "wrong_width"})


@pytest.mark.parametrize(
    ("message", "flags", "fix"),
    [
        (struct.pack("<4f", 0.1, 2.5, -3, 4), {}, "--format f32 --n-features 4"),
        (json.dumps({"a": 1.25}).encode(), {"format": "f32", "n_features": 4}, "--format json"),
        (bytes(20), {"format": "f32", "n_features": 4}, "would hold 5"),
        (b"\x00\x00\x00\x00\x01\x02\x9a\x99", {}, "--format avro"),
        (b'{"user": "a"}', {}, "--include"),
    ],
)
def test_records_that_all_fail_suggest_the_fix(message, flags, fix):
    stream = read([message] * 3, **flags)
    assert fix in advice(stream.rejections + stream.decoder.undecided(), InputSettings(**flags))
