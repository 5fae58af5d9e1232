"""Protobuf as Confluent's own serializer writes it, and with a file of descriptors."""

import base64
import json
from datetime import UTC, date, datetime

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from eigenstream_service.decode import open_registry
from eigenstream_service.errors import UserError
from eigenstream_service.records import Record
from eigenstream_service.settings.formats import FormatSettings
from tests.service.decode.formats.generate_protobuf import IMPORTS, class_of, described, file_of
from tests.service.decode.formats.rewriting import documents, encoding_of, refusal
from tests.service.decode.mock_registry import MockRegistry

POINT = file_of("point.proto", Point="float x; float y")
ROW = file_of(
    imports=["point.proto", IMPORTS[0]],
    First="string other",
    Row="double load; Point place; google.protobuf.Timestamp seen",
)


@pytest.fixture
def server():
    with MockRegistry() as running:
        yield running


def client(server):
    return open_registry(FormatSettings(format="protobuf", schema_registry_url=server.url), {})


def serialized(server, messages, **conf):
    serializer = ProtobufSerializer(type(messages[0]), SchemaRegistryClient({"url": server.url}), conf)
    for message in messages:
        context = SerializationContext("records", MessageField.VALUE, [])
        yield Record(0, 0, serializer(message, context), None, tuple(context.headers))


def document(folder, fields, syntax="proto3", **values):
    file = file_of(syntax=syntax, imports=[*IMPORTS, "confluent/type/decimal.proto"], Row=fields)
    return documents([class_of("Row", file)(**values).SerializeToString()], **described(folder, file))[0]


@pytest.mark.parametrize("conf", [{}, {"schema.id.serializer": header_schema_id_serializer}], ids=["prefix", "header"])
def test_message_indexes_and_imports_lead_to_the_records_type(server, conf):
    row = class_of("Row", POINT, ROW)(load=1.5, place={"y": 2}, seen={"seconds": 3})
    first = class_of("First", POINT, ROW)(other="a")
    messages = [*serialized(server, [row], **conf), *serialized(server, [first], **conf)]
    assert documents(messages, client(server), format="protobuf") == [
        {"load": 1.5, "place": {"x": 0, "y": 2}, "seen": {"$date": 3000}},
        {"other": "a"},
    ]


def test_a_nested_type_is_named_by_several_indexes(server):
    file = file_of(First="", Outer="int32 n")
    file.message_type[1].nested_type.extend(file_of(A="int32 a", B="int32 b").message_type)
    messages = list(serialized(server, [class_of("Outer.B", file)(b=4)]))
    assert documents(messages, client(server), format="protobuf") == [{"b": 4}]
    assert refusal(messages[0].value[:5] + b"\x02\x12", client(server), format="protobuf") == "not_protobuf"


def test_a_descriptor_that_a_registry_made_from_text_may_have_relative_names(server):
    imports = ["confluent/meta.proto", "confluent/type/decimal.proto"]
    file = file_of(imports=imports, Row="Point place; Mode mode; confluent.type.Decimal price", Point="float x")
    message = class_of("Row", file)(place={"x": 2}, mode=1).SerializeToString()
    for field in file.message_type[0].field:
        field.type_name = field.type_name.removeprefix(".plant").removeprefix(".")
        field.ClearField("type")
    frame = server.register_text(base64.b64encode(file.SerializeToString()).decode(), schemaType="PROTOBUF")
    found = documents([frame + b"\0" + message], client(server), format="protobuf")
    assert found == [{"place": {"x": 2}, "mode": "RUN", "price": None}]


def test_a_registry_that_gives_only_proto_text_is_told_apart_from_bad_records(server):
    frame = server.register_text('syntax = "proto3"; message Row { double x = 1; }', schemaType="PROTOBUF")
    with pytest.raises(UserError, match=r"format=serialized.*--proto-descriptor"):
        refusal(frame + b"\0", client(server), format="protobuf")


def test_an_absent_plain_number_is_zero_and_an_absent_optional_one_is_missing(tmp_path):
    fields = "double a; int64 b; bool c; Mode d; optional double e; optional double f; google.protobuf.DoubleValue g"
    expected = {"a": 0, "b": 0, "c": False, "d": "IDLE", "e": None, "f": 0, "g": None}
    assert document(tmp_path, fields, f=0) == expected
    assert document(tmp_path, "double a; double b", "proto2", b=0) == {"a": None, "b": 0}


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("google.protobuf.Timestamp", datetime(1970, 1, 2, 0, 0, 0, 1500, UTC), {"$date": 86_400_001.5}),
        ("google.protobuf.Duration", {"seconds": -2, "nanos": -500_000_000}, -2.5),
        ("google.protobuf.FloatValue", {}, 0),
        ("google.protobuf.Struct", {"a": [1, None], "b": {"c": "x"}}, {"a": [1, None], "b": {"c": "x"}}),
        (
            "google.type.Date",
            {"year": 2024, "month": 2, "day": 29},
            {"$date": (date(2024, 2, 29) - date(1970, 1, 1)).days * 86_400_000},
        ),
        ("google.type.TimeOfDay", {"hours": 1, "seconds": 2}, {"$date": 3_602_000}),
        ("google.type.Money", {"currency_code": "EUR", "units": 3, "nanos": 250_000_000}, 3.25),
        ("confluent.type.Decimal", {"value": b"\xfb\x2e", "precision": 9, "scale": 2}, -12.34),
        ("map<int32,double>", {7: 0.5}, {"7": 0.5}),
        ("repeated sint32", [-1, 2], [-1, 2]),
        ("uint64", 2**64 - 1, 2**64 - 1),
    ],
)
def test_each_type_is_the_value_that_it_stands_for(tmp_path, kind, value, expected):
    assert document(tmp_path, f"{kind} x", x=value) == {"x": expected}


def test_a_descriptor_reads_newer_and_framed_messages_but_not_those_of_another_type(tmp_path):
    flags = described(tmp_path, file_of(Row="double a"), message=None)
    newer = class_of("Row", file_of(Row="double a; string added"))(a=2, added="x").SerializeToString()
    assert documents([newer, b"\0\0\0\0\x09\0" + newer, b""], **flags) == [{"a": 2}, {"a": 2}, {"a": 0}]
    other = class_of("Row", file_of(Row="string name"))(name="x").SerializeToString()
    assert refusal(other, **flags) == refusal(b'{"a": 1}', **flags) == "not_protobuf"


def test_a_wrong_descriptor_or_message_name_says_what_to_give(tmp_path):
    with pytest.raises(UserError, match=r"--proto-message must name .*plant\.First, plant\.Row"):
        encoding_of(**described(tmp_path, POINT, ROW, message="Rows"))
    with pytest.raises(UserError, match=r"point\.proto.*--include_imports"):
        encoding_of(**described(tmp_path, ROW))
    (tmp_path / "row.proto").write_text('syntax = "proto3";')
    with pytest.raises(UserError, match="no descriptor set"):
        encoding_of(format="protobuf", proto_descriptor=tmp_path / "row.proto")


@pytest.mark.parametrize("name", ["json", "otlp"])
def test_otlp_in_protobuf_is_the_document_of_otlp_in_json(name):
    point = {"timeUnixNano": "1798000000123456789", "asDouble": 0.0}
    total = {"dataPoints": [{"asInt": "-5"}], "aggregationTemporality": 2, "isMonotonic": True}
    metrics = [{"name": "load", "gauge": {"dataPoints": [point]}}, {"name": "sent", "sum": total}]
    resource = {"attributes": [{"key": "host.name", "value": {"stringValue": "a"}}]}
    export = {"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]}
    binary = json_format.ParseDict(export, ExportMetricsServiceRequest()).SerializeToString()
    assert documents([binary], format=name) == [export]
    assert encoding_of(format=name).document(Record(0, 0, b"\n" + json.dumps(export).encode())) == export


def test_otlp_logs_are_not_taken_for_metrics():
    logs = LogsData(resource_logs=[{"scope_logs": [{"log_records": [{"time_unix_nano": 5}]}]}])
    assert refusal(logs.SerializeToString(), format="otlp") == "not_otlp"
