"""A writer's Avro schema, checked against the limits, and the general reading of a record with it."""

import io
import json
import math
from typing import Any

from eigenstream.fields.connect import VARIABLE_DECIMAL, decimal
from eigenstream.fields.refusal import too_deep
from eigenstream_service.decode.formats.declared import TIME_WRAPPERS, bytes_as_text
from eigenstream_service.decode.limits import MAX_DEPTH, MAX_FIELDS, MAX_MESSAGE_BYTES
from eigenstream_service.decode.outcome import Reason, RefusalError

# A union, as a list; the name of a type in `AvroSchema.named`; or any other type, as a dict.
Type = Any

# Logical types of our own, each with a reader below. The last two stand where a value would pass a limit.
DECIMAL, TIME, BYTES, _TOO_DEEP, _TOO_MANY = (
    f"eigenstream-{name}" for name in ("decimal", "time", "bytes", "too-deep", "too-many")
)

_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_NAMED = ("record", "error", "enum", "fixed")
_MAX_TYPES = 4 * MAX_FIELDS  # a field that may be null takes three
_MAX_VALUES_PER_BYTE = 16  # nulls and records take no bytes, so a short message could stand for billions of them


class AvroSchema:
    """Only what decides how bytes are read is kept, so a fault elsewhere, as in a default, loses no record.

    Attributes:
        type: The schema, in which no type contains itself: such a one is written out again for each depth.
        named: Its records, enums and fixed types, under names of our own.
    """

    def __init__(self, texts: list[str]) -> None:
        """The last text is the schema; those before it define the types that it refers to."""
        import fastavro

        fastavro.read.LOGICAL_READERS.update(_READERS)
        self._read = fastavro.schemaless_reader
        self.named: dict[str, Type] = {}
        self._definitions: dict[str, tuple[Type, str]] = {}  # by full name, each with its namespace
        self._names: dict[tuple[str, int], str] = {}  # ours, by full name and depth
        self._spare: dict[str, float] = {}
        self._count = 0
        try:
            schemas = [json.loads(text) for text in texts]
            for schema in schemas:
                self._define(schema, "")
            self.type = self._simplified(schemas[-1], "", 0)
            if self._spare_bytes(self.type) * _MAX_VALUES_PER_BYTE < -_MAX_TYPES:
                raise _too_many()
            self._parsed = fastavro.parse_schema(self.type)
        except RefusalError:
            raise
        except Exception:  # fastavro has no one error for a schema that is malformed
            raise RefusalError(Reason.NOT_AVRO, "The record's schema is not valid Avro.") from None

    def document(self, payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        try:
            document = self._read(stream, self._parsed, None, handle_unicode_errors="replace")
        except RefusalError:
            raise
        except Exception:  # nor for damaged bytes
            raise RefusalError(Reason.NOT_AVRO, "The bytes do not fit the record's Avro schema.") from None
        if stream.tell() != len(payload):
            raise RefusalError(Reason.NOT_AVRO, "Bytes are left over after the Avro record.")
        return document

    def _define(self, schema: Any, namespace: str) -> None:
        if isinstance(schema, list):
            inner = schema
        elif isinstance(schema, dict):
            if schema["type"] in _NAMED:
                name = _full_name(schema["name"], schema.get("namespace", namespace))
                namespace = name.rpartition(".")[0]
                self._definitions[name] = schema, namespace
            keys = {"array": "items", "map": "values"}
            fields = schema["fields"] if schema["type"] in ("record", "error") else ()
            inner = [schema[keys.get(str(schema["type"]), "type")], *(field["type"] for field in fields)]
        else:
            return
        for each in inner:
            self._define(each, namespace)

    def _simplified(self, schema: Any, namespace: str, depth: int) -> Type:
        self._count += 1
        if self._count > _MAX_TYPES:
            raise _too_many()
        if isinstance(schema, list):
            return [self._simplified(branch, namespace, depth) for branch in schema]
        if isinstance(schema, str) and schema not in _PRIMITIVES:
            name = _full_name(schema, namespace)
            return self._named_type(name if name in self._definitions else schema, depth)
        schema = {"type": schema} if isinstance(schema, str) else schema
        kind = schema["type"]
        if kind in _PRIMITIVES:
            return {"type": kind} | _logical_type(schema)
        if kind in _NAMED:
            return self._named_type(_full_name(schema["name"], schema.get("namespace", namespace)), depth)
        if kind not in ("array", "map"):
            return self._simplified(kind, namespace, depth)
        if depth > MAX_DEPTH:
            return {"type": "null", "logicalType": _TOO_DEEP}
        key = "items" if kind == "array" else "values"
        items = self._simplified(schema[key], namespace, depth + 1)
        if self._spare_bytes(items) + (kind == "map") < 0:
            # The items' types stay in the schema, which may use their names again. No value reaches them.
            first = {"name": "first", "type": {"type": "null", "logicalType": _TOO_MANY}}
            fields = [first, {"name": "unread", "type": items}]
            items = self._keep({"type": "record", "name": f"items{self._count}_{depth}", "fields": fields})
        return {"type": kind, key: items}

    def _named_type(self, name: str, depth: int) -> Type:
        schema, namespace = self._definitions[name]
        kind = "record" if schema["type"] == "error" else schema["type"]
        if kind == "record" and depth > MAX_DEPTH:
            return {"type": "null", "logicalType": _TOO_DEEP}
        if known := self._names.get((name, depth)):
            return known
        own_name = self._names[name, depth] = f"type{len(self._names)}"
        simple: dict[str, Any] = {"type": kind, "name": own_name}
        if kind == "record":
            simple["fields"] = [
                {"name": str(field["name"]), "type": self._simplified(field["type"], namespace, depth + 1)}
                for field in schema["fields"]
            ]
            parts = [(field["name"], field["type"]) for field in simple["fields"]]
            if name == VARIABLE_DECIMAL and parts == [("scale", {"type": "int"}), ("value", _PLAIN_BYTES)]:
                simple["fields"][1]["type"], simple["logicalType"] = {"type": "bytes"}, DECIMAL
        elif kind == "enum":
            simple["symbols"] = schema["symbols"]
        elif type(schema["size"]) is int and 0 <= schema["size"] < MAX_MESSAGE_BYTES:
            simple |= {"size": schema["size"]} | _logical_type(schema)
        else:
            raise ValueError("size")
        return self._keep(simple)

    def _keep(self, simple: Type) -> Type:
        own = {"record": 0, "enum": 1, "fixed": simple.get("size")}[simple["type"]] - 1 / _MAX_VALUES_PER_BYTE
        self._spare[simple["name"]] = own + sum(self._spare_bytes(field["type"]) for field in simple.get("fields", ()))
        self.named[simple["name"]] = simple
        return simple

    def _spare_bytes(self, schema: Type) -> float:
        """The fewest bytes that a value can take, less the share of a byte that each value in it must have."""
        if isinstance(schema, list):
            return 1 + min(map(self._spare_bytes, schema), default=0)
        if isinstance(schema, str) or "name" in schema:
            return self._spare[schema if isinstance(schema, str) else schema["name"]]
        takes_none = schema["type"] == "null" and "logicalType" not in schema
        return (not takes_none) - 1 / _MAX_VALUES_PER_BYTE


def _full_name(name: str, namespace: str | None) -> str:
    return (name if "." in name else f"{namespace or ''}.{name}").removeprefix(".")


def _logical_type(schema: dict[str, Any]) -> dict[str, Any]:
    """One that is unknown or invalid is passed over, as the specification asks."""
    declared = [str(schema.get(key)) for key in ("logicalType", "connect.name")]
    if schema["type"] in ("int", "long"):
        wrapper = next(filter(None, map(TIME_WRAPPERS.get, declared)), None)
        return {"logicalType": TIME, "wrapper": wrapper} if wrapper else {}
    if schema["type"] not in ("bytes", "fixed"):
        return {}
    precision, scale = schema.get("precision"), schema.get("scale", 0)
    if declared[0] == "decimal" and type(precision) is type(scale) is int:
        most = (8 * schema["size"] - 1) * math.log10(2) if schema["type"] == "fixed" else 2**31
        if 0 <= scale <= precision and 1 <= precision <= most:
            return {"logicalType": DECIMAL, "places": scale}
    return {"logicalType": BYTES}


def _too_many() -> RefusalError:
    return RefusalError(Reason.TOO_LARGE, "The record's schema has too many values, or a list of ones with no bytes.")


def _refuse(_value: None, schema: Type, _reader_schema: None) -> None:
    raise too_deep() if schema["logicalType"] == _TOO_DEEP else _too_many()


_PLAIN_BYTES = {"type": "bytes", "logicalType": BYTES}
_READERS: dict[str, Any] = {
    **dict.fromkeys((f"null-{_TOO_DEEP}", f"null-{_TOO_MANY}"), _refuse),
    **dict.fromkeys((f"bytes-{BYTES}", f"fixed-{BYTES}"), lambda value, *_: bytes_as_text(value)),
    # Decimals become floats directly: fastavro's own reader takes minutes over a long one.
    **dict.fromkeys((f"bytes-{DECIMAL}", f"fixed-{DECIMAL}"), lambda value, own, _: decimal(value, own["places"])),
    f"record-{DECIMAL}": lambda parts, *_: decimal(parts["value"], parts["scale"]),
    **dict.fromkeys((f"int-{TIME}", f"long-{TIME}"), lambda value, own, _: {own["wrapper"]: value}),
}
