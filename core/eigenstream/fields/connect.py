"""Kafka Connect's JSON: a payload beside the schema that declares its decimals and times."""

import base64
from typing import Any

from eigenstream.fields.limits import MAX_DEPTH
from eigenstream.fields.refusal import too_deep
from eigenstream.fields.values import CONTAINERS, Moment, opened

CONNECT_KEYS = ("schema", "payload")
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
# The milliseconds in the unit of each schema name that declares a date or a time.
TIME_SCALES = {
    **{
        f"{package}.{name}": scale
        for package in ("org.apache.kafka.connect.data", "io.debezium.time")
        for name, scale in (("Date", 86_400_000.0), ("Time", 1.0), ("Timestamp", 1.0))
    },
    **{
        f"io.debezium.time.{prefix}{name}": scale
        for prefix, scale in (("Micro", 1e-3), ("Nano", 1e-6), ("Zoned", 1.0))
        for name in ("Time", "Timestamp")
    },
}


class Decimal(float):
    """A number that came as the base64 of an integer, to be divided by 10 ** `scale`. NaN if it was null or bad."""

    scale: int | None = None


def is_connect(document: Any) -> bool:
    return (
        type(document) is dict
        and len(document) == len(CONNECT_KEYS)
        and all(key in document for key in CONNECT_KEYS)
        and isinstance(opened(document["schema"]), dict | None)
    )


def payload(document: dict[str, Any]) -> Any:
    """The payload, with a Decimal or a Moment wherever the schema declares one."""
    return _typed(document["payload"], opened(document["schema"]), 0)


def decimal(unscaled: bytes, scale: str | float) -> float:
    return float(f"{int.from_bytes(unscaled, signed=True)}e{-int(scale)}")


def _typed(value: Any, schema: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise too_deep()
    if type(schema) is not dict:
        return value
    name = str(schema.get("name"))
    value = value if schema.get("type") == "string" else opened(value)
    if type(value) not in CONTAINERS:
        if name == _DECIMAL and type(parameters := schema.get("parameters")) is dict:
            return _fixed_decimal(value, parameters.get("scale"))
        return Moment(value, TIME_SCALES[name]) if name in TIME_SCALES else value
    if type(value) is list:
        return [_typed(item, schema.get("items"), depth + 1) for item in value]
    if name == VARIABLE_DECIMAL:
        return Decimal(_base64_decimal(value.get("value"), value.get("scale")))
    listed = schema.get("fields")
    fields = {str(field.get("field")): field for field in listed if type(field) is dict} if type(listed) is list else {}
    return {key: _typed(item, fields.get(key, schema.get("values")), depth + 1) for key, item in value.items()}


def _fixed_decimal(value: Any, scale: Any) -> Decimal:
    """With decimal.format=NUMERIC the value is a plain number."""
    number = Decimal(value if isinstance(value, float | int) else _base64_decimal(value, scale))
    number.scale = int(scale) if str(scale).isdecimal() and len(str(scale)) < 3 else None
    return number


def _base64_decimal(text: Any, scale: Any) -> float:
    try:
        return decimal(base64.b64decode(text, validate=True), scale)
    except (ValueError, TypeError, OverflowError):
        return float("nan")
