"""The wrappers that records come in: Kafka Connect's, Debezium's, lists, and features with a weight."""

import base64
from collections.abc import Iterator
from typing import Any

from eigenstream_service.decode.formats.documents import too_deep
from eigenstream_service.decode.limits import MAX_DEPTH
from eigenstream_service.decode.outcome import Reason, RefusalError

CONTAINERS = (dict, list)
DEBEZIUM_KEYS = ("before", "after", "op")
DEBEZIUM_NOTE = {"before": "Debezium: only `after` is read; updates count as new rows and deletes are skipped"}

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"


def is_connect(document: Any) -> bool:
    return (
        type(document) is dict
        and document.keys() == {"schema", "payload"}
        and isinstance(document["schema"], dict | None)
    )


def is_debezium(document: Any) -> bool:
    return (
        type(document) is dict
        and all(key in document for key in DEBEZIUM_KEYS)
        and isinstance(document["before"], dict | None)
        and isinstance(document["after"], dict | None)
    )


def is_envelope(record: Any) -> bool:
    return type(record) is dict and type(record.get("features")) in CONTAINERS


def is_several(document: Any) -> bool:
    return type(document) is list and bool(document) and type(document[0]) in CONTAINERS


def has_decimals(schema: Any) -> bool:
    return "Decimal" in repr(schema)


def connect_payload(document: dict[str, Any]) -> Any:
    """The payload, with the decimals that Connect writes in base64 turned into numbers."""
    try:
        if not has_decimals(document["schema"]):
            return document["payload"]
        return _with_decimals(document["payload"], document["schema"], 0)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise RefusalError(Reason.NOT_A_RECORD, "The Kafka Connect payload does not fit its schema.") from None


def _with_decimals(value: Any, schema: dict[str, Any], depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise too_deep()
    if type(value) is str and schema.get("name") == _DECIMAL:
        return decimal(base64.b64decode(value, validate=True), schema["parameters"]["scale"])
    if type(value) is list and "items" in schema:
        return [_with_decimals(item, schema["items"], depth + 1) for item in value]
    if type(value) is not dict:
        return value
    if schema.get("name") == VARIABLE_DECIMAL:
        return decimal(base64.b64decode(value["value"], validate=True), value["scale"])
    fields = {field["field"]: field for field in schema.get("fields", ())}
    other = schema.get("values", {})
    return {key: _with_decimals(item, fields.get(key, other), depth + 1) for key, item in value.items()}


def decimal(unscaled: bytes, scale: str | float) -> float:
    return float(f"{int.from_bytes(unscaled, signed=True)}e{-int(scale)}")


def bodies(document: Any) -> Iterator[tuple[Any, dict[str, Any] | None]]:
    """Each row's object or array, with the envelope that it came in, if any."""
    for record in _each(document):
        if is_envelope(record):
            yield from ((body, record) for body in _each(record["features"]))
        else:
            yield record, None


def _each(document: Any) -> list[Any]:
    records: list[Any] = document if is_several(document) else [document]
    if any(type(record) not in CONTAINERS for record in records):
        raise RefusalError(Reason.NOT_A_RECORD, "A record must be an object or an array, not a single value.")
    return records
