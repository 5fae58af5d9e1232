"""Legal schemas that are awkward, declared types, and the limits."""

import struct
from decimal import Decimal

import pytest

from tests.service.decode.formats.rewriting import documents, refusal
from tests.service.decode.generate_avro import LocalRegistry, encode, record_of
from tests.service.decode.harness import assert_paths_agree

ONE = struct.pack("<d", 1.0)
NODE = record_of("Node", x="double", next=["null", "Node"])


def document(schema, payload):
    registry = LocalRegistry()
    return documents([registry.register(schema) + payload], registry, format="avro")[0]


def refused(schema, payload):
    registry = LocalRegistry()
    return refusal(registry.register(schema) + payload, registry, format="avro")


def test_a_recursive_type_is_read_as_deep_as_the_record_goes():
    assert document(NODE, ONE + b"\0") == {"x": 1, "next": None}
    assert document(NODE, ONE + b"\2" + ONE + b"\0") == {"x": 1, "next": {"x": 1, "next": None}}
    tree = record_of("Tree", x="double", left=["null", "Tree"], rest={"type": "array", "items": "Tree"})
    assert document(tree, ONE + b"\0\0") == {"x": 1, "left": None, "rest": []}


def test_a_record_that_nests_without_end_is_refused_before_the_stack_runs_out():
    assert refused(record_of("Chain", next=["null", "Chain"]), b"\2" * 1_000_000 + b"\0") == "too_deep"


def test_a_default_of_the_wrong_type_is_no_fault():
    schema = record_of("Row", x="double", note="string")
    schema["fields"][1]["default"] = None
    assert document(schema, ONE + b"\2a") == {"x": 1, "note": "a"}


@pytest.mark.parametrize(
    "invalid",
    [
        {"type": "bytes"},
        {"type": "bytes", "precision": 2, "scale": 3},
        {"type": "bytes", "precision": "9"},
        {"type": "bytes", "precision": 9, "scale": -1},
        {"type": "fixed", "name": "Short", "size": 2, "precision": 9},
    ],
)
def test_an_invalid_decimal_is_its_underlying_type(invalid):
    schema = record_of("Row", x="double", price=invalid | {"logicalType": "decimal"})
    assert document(schema, ONE + b"\2\xff") == {"x": 1, "price": "0xff" if "size" not in invalid else "0x02ff"}
    assert document(record_of("Row", n={"type": "int", "logicalType": "decimal"}), b"\x08") == {"n": 4}


@pytest.mark.parametrize("text", ["0", "-0.000000000000000256", "100.5", "-98765432109876543210.123456789012345678"])
@pytest.mark.parametrize("kind", [{"type": "bytes"}, {"type": "fixed", "name": "Wide", "size": 16}])
def test_a_decimal_of_any_length_is_the_nearest_float(kind, text):
    schema = record_of("Row", x=kind | {"logicalType": "decimal", "precision": 38, "scale": 18})
    assert document(schema, encode(schema, {"x": Decimal(text)})) == {"x": float(text)}


def test_debeziums_decimal_of_variable_scale_is_one_number():
    amount = record_of("VariableScaleDecimal", scale="int", value="bytes") | {"namespace": "io.debezium.data"}
    schema = record_of("Row", a=amount, b="io.debezium.data.VariableScaleDecimal")
    parts = {"a": {"scale": 2, "value": b"\xfb\x2e"}, "b": {"scale": -1, "value": b"\x07"}}
    assert document(schema, encode(schema, parts)) == {"a": -12.34, "b": 70}


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ({"type": "int", "logicalType": "date"}, 2),
        ({"type": "long", "logicalType": "timestamp-millis"}, 172_800_000),
        ({"type": "long", "logicalType": "local-timestamp-micros"}, 172_800_000_000),
        ({"type": "int", "connect.name": "org.apache.kafka.connect.data.Date"}, 2),
        ({"type": "long", "connect.name": "io.debezium.time.NanoTimestamp"}, 172_800_000_000_000),
    ],
)
def test_a_declared_time_is_no_feature_unless_it_is_named_and_then_keeps_its_unit(declared, value):
    registry = LocalRegistry()
    messages = [registry.register(record_of("Row", x="double", due=declared)) + ONE + encode("long", value)] * 40
    assert assert_paths_agree(messages, registry, format="avro").features == ["x"]
    assert assert_paths_agree(messages, registry, format="avro", features=["due"]).rows[-1] == [value]
    timed = assert_paths_agree(messages, registry, format="avro", time_field="due")
    assert (timed.times[-1], timed.decoder.general_reads < 20) == (172_800, True)


def test_names_are_found_in_the_enclosing_namespace():
    inner = record_of("b.Inner", p=record_of("Point", x="double"), q="Point")
    schema = record_of("Row", first=record_of("Point", n="int"), inner=inner, last="Point") | {"namespace": "a"}
    found = document(schema, b"\2" + ONE + ONE + b"\4")
    assert found == {"first": {"n": 1}, "inner": {"p": {"x": 1}, "q": {"x": 1}}, "last": {"n": 2}}


def test_a_list_of_nulls_may_be_empty_but_cannot_ask_for_billions():
    schema = record_of("Row", x="double", tags={"type": "array", "items": "null"})
    assert document(schema, ONE + b"\0") == {"x": 1, "tags": []}
    assert refused(schema, ONE + encode("long", 10**6) + bytes(10**6)) == "too_large"
    assert refused(schema, ONE + encode("long", 2 * 10**9) + b"\0") is not None


def test_blocks_that_give_their_size_are_read():
    assert document({"type": "array", "items": "double"}, b"\1\x10" + ONE + b"\2" + ONE + b"\0") == [1, 1]
