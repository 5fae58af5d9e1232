"""Seeded Avro schemas, and streams of records written with them, some damaged."""

import io
import json
from decimal import Decimal

import fastavro

from eigenstream_service.decode import Reason
from eigenstream_service.decode.formats.avro import AvroSchema
from eigenstream_service.decode.outcome import RefusalError
from eigenstream_service.records import Record
from tests.service.decode.generate import FLAGS, ODD_NUMBERS, TEXTS, damage

NAMES = ["a", "b", "c", "f0", "f1", "w", "weight", "id", "features", "before", "after", "op", "schema", "payload"]


class LocalRegistry:
    """Schemas with no server, for tests of decoding alone."""

    def __init__(self):
        self._schemas = {}

    def register(self, schema):
        frame = b"\x00" + (len(self._schemas) + 1).to_bytes(4)
        self._schemas[frame] = AvroSchema([json.dumps(schema)])
        return frame

    def schema(self, frame):
        if frame not in self._schemas:
            raise RefusalError(Reason.UNKNOWN_SCHEMA, "No such schema.")
        return self._schemas[frame]


def record_of(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def encode(schema, document):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, document)
    return stream.getvalue()


def any_record(rng, depth=0, **given):
    fields = {name: any_type(rng, depth + 1) for name in rng.sample(NAMES, rng.randint(1, 4))}
    return record_of(f"r{rng.getrandbits(60)}", **fields | (given or {"a": "double", "w": "float"}))


def any_type(rng, depth):
    name = f"t{rng.getrandbits(60)}"
    if depth < 3 and rng.random() < 0.25:
        inner = any_type(rng, depth + 1)
        kind = rng.choice([{"type": "array", "items": inner}, {"type": "map", "values": inner}, any_record(rng, depth)])
    else:
        kind = rng.choice(
            [
                *("double", "double", "float", "int", "long", "boolean", "string", "bytes"),
                {"type": "enum", "name": name, "symbols": ["on", "off"]},
                {"type": "fixed", "name": name, "size": 3},
                {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2},
            ]
        )
    return rng.choice([kind, kind, ["null", kind], [kind, "null"]])


def any_schema(rng):
    schema = rng.choice([any_record(rng), any_record(rng), {"type": "array", "items": ["null", "double"]}])
    if rng.random() < 0.3:
        body = rng.choice([schema, ["null", schema], {"type": "map", "values": "double"}])
        schema = any_record(rng, features=body, **{rng.choice(["weight", "w"]): "double"})
    if rng.random() < 0.2 and schema["type"] == "record":
        return record_of("change", before=["null", schema], after=["null", schema["name"]], op="string")
    return schema


def any_value(rng, schema, named, oddness):
    odd = rng.random() < oddness
    if isinstance(schema, list):
        return None if rng.random() < 0.1 else any_value(rng, next(s for s in schema if s != "null"), named, oddness)
    schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
    match schema.get("logicalType", schema["type"]):
        case "record":
            return {field["name"]: any_value(rng, field["type"], named, oddness) for field in schema["fields"]}
        case "array":
            return [any_value(rng, schema["items"], named, oddness) for _ in range(rng.randint(0, 4) if odd else 3)]
        case "map":
            keys = rng.sample(["a", "b", "w", "a.a", "", "é"], 3) if odd else ["a", "b", "w"][rng.randint(0, 1) :]
            return {key: any_value(rng, schema["values"], named, oddness) for key in keys}
        case "double" | "float":
            return rng.choice([float("nan"), float("inf"), -999.0, -1.0]) if odd else rng.random()
        case "int" | "long":
            return rng.getrandbits(rng.randint(1, 31 if schema["type"] == "int" else 63)) * rng.choice([1, -1])
        case "decimal":
            return Decimal(rng.randint(-(10**18), 10**18) if odd else rng.randint(-(10**9), 10**9)) / 100
        case "string":
            return rng.choice(TEXTS + ODD_NUMBERS) if odd else "some text"
        case kind:
            return {"boolean": odd, "enum": "off", "fixed": b"123", "bytes": b"45"}[kind]


def stream(rng, length):
    """Messages, the registry that knows their schemas, and the flags to read them with."""
    registry, producers = LocalRegistry(), []
    for _ in range(rng.randint(1, 2)):
        schema, named = any_schema(rng), {}
        producers.append((registry.register(schema), fastavro.parse_schema(schema, named), named, rng.random() < 0.3))
    oddness = rng.choice([0.01, 0.1])
    messages = []
    for _ in range(length):
        frame, schema, named, in_header = rng.choice(producers)
        value = (b"" if in_header else frame) + encode(schema, any_value(rng, schema, named, oddness))
        headers = (("__value_schema_id", frame),) if in_header else ()
        messages.append(Record(0, 0, damage(rng, value) if rng.random() < oddness else value, None, headers))
    return messages, registry, rng.choice(FLAGS)
