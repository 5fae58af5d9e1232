"""Every binary format gives the rows that the same records give as JSON, and stays on the fast path."""

import base64
import random
from datetime import UTC, datetime
from decimal import Decimal

import msgspec
import pytest

from eigenstream_service.decode import open_registry
from eigenstream_service.records import Record
from eigenstream_service.settings.formats import FormatSettings
from tests.service.decode.formats.generate_protobuf import IMPORTS, class_of, file_of
from tests.service.decode.generate_avro import LocalRegistry, encode, record_of
from tests.service.decode.harness import assert_paths_agree, read
from tests.service.decode.mock_registry import MockRegistry
from tests.support.streams import assert_same_numbers, catch_up

AVRO = record_of(
    "Row",
    due={"type": "long", "logicalType": "timestamp-micros"},
    site="string",
    mode={"type": "enum", "name": "Mode", "symbols": ["IDLE", "RUN"]},
    unit="long",
    load="double",
    heat=["null", "double"],
    v={"type": "array", "items": "float"},
)
FIELDS = "google.protobuf.Timestamp due; string site; Mode mode; int64 unit; double load; optional double heat"
PROTO = file_of(imports=IMPORTS[:1], Row=FIELDS + "; repeated float v")
FORMATS = ["avro", "protobuf", "msgpack"]


def readings(count):
    rng = random.Random(0)
    return [
        {
            "due": datetime.fromtimestamp(1_700_000_000 + n // 3, UTC),
            "site": rng.choice(["Évry", 'pump "B"', "north"]),
            "mode": rng.choice(["IDLE", "RUN"]),
            "unit": rng.choice([0, 7, -12]),
            "load": rng.choice([0.0, load := rng.gauss(0, 1), load]),
            "heat": rng.choice([None, load + rng.random(), load]),
            "v": [rng.randint(-99, 99) / 4 for _ in range(3)],
        }
        for n in range(count)
    ]


def as_json(rows):
    return [msgspec.json.encode(row | {"due": {"$date": row["due"].timestamp() * 1000}}) for row in rows]


def encoded(name, rows, server):
    if name == "avro":
        frame = server.register(AVRO)
        return [frame + encode(AVRO, row) for row in rows]
    if name == "msgpack":
        return list(map(msgspec.msgpack.encode, rows))
    frame = server.register_text(base64.b64encode(PROTO.SerializeToString()).decode(), schemaType="PROTOBUF")
    kind = class_of("Row", PROTO)
    return [frame + b"\0" + kind(**row).SerializeToString() for row in rows]


@pytest.fixture
def server():
    with MockRegistry() as running:
        yield running


@pytest.mark.parametrize(
    "flags",
    [{}, {"by": ["site", "unit"], "time_field": "due"}, {"where": ["mode=RUN"], "target": "load"}],
    ids=["defaults", "series", "filter"],
)
@pytest.mark.parametrize("name", FORMATS)
def test_times_strings_and_enums_mean_what_they_do_in_json(server, name, flags):
    rows = readings(400)
    registry = open_registry(FormatSettings(format=name, schema_registry_url=server.url), {})
    stream = assert_paths_agree(encoded(name, rows, server), registry, format=name, **flags)
    expected = read(as_json(rows), **flags).outcome()
    for aspect in ("features", "counts", "rows", "times", "tags", "ignored"):
        assert stream.outcome()[aspect] == expected[aspect], aspect
    assert stream.decoder.roles["due"] == "time"
    assert {tags["site"] for tags in stream.tags} == {"Évry", 'pump "B"', "north"}
    assert stream.decoder.general_reads < 50


@pytest.mark.parametrize("in_header", [False, True])
def test_tracing_headers_and_many_schemas_stay_on_the_fast_path(in_header):
    rng, registry = random.Random(1), LocalRegistry()
    price = {"type": "fixed", "name": "Price", "size": 16, "logicalType": "decimal", "precision": 38, "scale": 18}
    schemas = [record_of("Row", **{f"x{n % 5}": "double", "price": price}) for n in range(100)]
    frames = list(map(registry.register, schemas))
    messages = []
    for n in rng.choices(range(100), k=2000):
        value = encode(schemas[n], {f"x{n % 5}": rng.random(), "price": Decimal(rng.randint(-99999, 99999)) / 100})
        headers = (("traceparent", rng.randbytes(26)), *[("__value_schema_id", frames[n])] * in_header)
        messages.append(Record(0, 0, value if in_header else frames[n] + value, None, headers))
    stream = assert_paths_agree(messages, registry, format="avro")
    assert stream.accepted == 2000
    assert stream.decoder.general_reads < 60


def test_debeziums_changes_in_avro_stay_on_the_fast_path():
    rng, registry = random.Random(2), LocalRegistry()
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    value = record_of("Value", born=["null", day], load="double")
    source = record_of("Source", db="string", ts_ms="long")
    schema = record_of("Envelope", before=["null", value], after=["null", "Value"], source=source, op="string")
    frame, changes = registry.register(schema), []
    for op in rng.choices("cud", k=600):
        before, after = ({"born": rng.choice([None, rng.randint(0, 9999)]), "load": rng.random()} for _ in "ba")
        sides = {"before": None if op == "c" else before, "after": None if op == "d" else after}
        changes.append(frame + encode(schema, sides | {"source": {"db": "a", "ts_ms": 5}, "op": op}))
    stream = assert_paths_agree(changes, registry, format="avro")
    assert (stream.features, stream.decoder.roles["born"]) == (["load"], "time")
    assert stream.decoder.general_reads < 60


def test_the_service_gives_one_answer_for_protobuf_and_json(broker, server):
    rows, answers = readings(300), []
    for name, values in (("json", as_json(rows)), ("protobuf", encoded("protobuf", rows, server))):
        topic = broker.create_topic()
        broker.send(topic, values)
        answers.append(catch_up(broker, topic, format=name, schema_registry_url=server.url)[0] | {"topic": ""})
    assert answers[0]["records"] == 300
    assert_same_numbers(*answers)
