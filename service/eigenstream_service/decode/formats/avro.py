"""A writer's Avro schema, checked against the limits, and the general reading of a record with it."""

import io
import json
from typing import Any

from eigenstream_service.decode.formats.documents import too_deep
from eigenstream_service.decode.limits import MAX_DEPTH, MAX_FIELDS, MAX_MESSAGE_BYTES
from eigenstream_service.decode.outcome import Reason, RefusalError
from eigenstream_service.decode.schema.envelopes import VARIABLE_DECIMAL, decimal
from eigenstream_service.decode.schema.flatten import too_many_features

# A union, as a list, or any other type, as a dict. No type is referred to by name.
Type = Any

DECIMAL = "eigenstream-decimal"

_MAX_VALUES_PER_BYTE = 16


class AvroSchema:
    """Of the logical types only decimals are kept: a date or a time is its number, as it is in JSON."""

    def __init__(self, texts: list[str]) -> None:
        """The last text is the schema; those before it define the types that it refers to."""
        import fastavro

        # Decimals become floats directly: fastavro's own reader takes minutes over a long one.
        readers: dict[str, Any] = fastavro.read.LOGICAL_READERS
        readers[f"bytes-{DECIMAL}"] = readers[f"fixed-{DECIMAL}"] = _read_decimal
        readers[f"record-{DECIMAL}"] = _read_variable_decimal
        self._read = fastavro.schemaless_reader
        self._named: dict[str, Any] = {}
        self._count = 0
        try:
            parsed = [fastavro.parse_schema(json.loads(text), self._named) for text in texts]
            self.type = self._expand(parsed[-1], 0)
            self._parsed = fastavro.parse_schema(self.type)
        except RefusalError:
            raise
        except Exception:  # fastavro has no one error for a schema that is malformed
            raise RefusalError(Reason.NOT_AVRO, "The record's schema is not valid Avro.") from None

    def document(self, payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        try:
            document = self._read(stream, self._parsed, None, handle_unicode_errors="replace")
        except Exception:  # nor for damaged bytes
            raise RefusalError(Reason.NOT_AVRO, "The bytes do not fit the record's Avro schema.") from None
        if stream.tell() != len(payload):
            raise RefusalError(Reason.NOT_AVRO, "Bytes are left over after the Avro record.")
        return document

    def _expand(self, schema: Any, depth: int) -> Type:
        """Write out named types in full. One that contains itself is too deep."""
        self._count += 1
        if depth > MAX_DEPTH:
            raise too_deep()
        if self._count > 4 * MAX_FIELDS:
            raise too_many_features()
        if isinstance(schema, list):
            return [self._expand(branch, depth) for branch in schema]
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind = "record" if schema["type"] == "error" else schema["type"]
        expanded = {"type": kind} | {key: schema[key] for key in ("size", "symbols") if key in schema}
        if expanded.get("size", 0) not in range(MAX_MESSAGE_BYTES):
            raise ValueError("size")
        if kind in ("record", "enum", "fixed"):
            expanded["name"] = f"type{self._count}"
        if kind == "record":
            expanded["fields"] = [
                {"name": field["name"], "type": self._expand(field["type"], depth + 1)} for field in schema["fields"]
            ]
            if schema.get("name") == VARIABLE_DECIMAL:
                expanded["logicalType"] = DECIMAL
        elif kind in ("array", "map"):
            inner = "items" if kind == "array" else "values"
            expanded[inner] = self._expand(schema[inner], depth + 1)
            # Otherwise a count in a few bytes could ask for billions of values.
            if _spare_bytes(expanded[inner]) < 0:
                raise RefusalError(Reason.TOO_LARGE, "The schema has a list of items that take almost no bytes.")
        elif kind in ("bytes", "fixed") and schema.get("logicalType") == "decimal":
            expanded |= {"logicalType": DECIMAL, "scale": schema.get("scale", 0)}
        return expanded


def _spare_bytes(schema: Type) -> float:
    """The fewest bytes that a value can take, less the share of a byte that each value in it must have."""
    if isinstance(schema, list):
        return 1 + min(map(_spare_bytes, schema), default=0)
    own = 0 if schema["type"] in ("null", "record") else schema["size"] if schema["type"] == "fixed" else 1
    return own - 1 / _MAX_VALUES_PER_BYTE + sum(_spare_bytes(field["type"]) for field in schema.get("fields", ()))


def _read_decimal(data: bytes, schema: dict[str, Any], _reader_schema: Any) -> float:
    return decimal(data, schema["scale"])


def _read_variable_decimal(data: dict[str, Any], _schema: Any, _reader_schema: Any) -> float:
    return decimal(data["value"], data["scale"])
