"""What one value means: a number, text, nothing, or another value inside a wrapper or a string."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from eigenstream.fields.limits import MAX_NAME_LENGTH, MAX_VALUE

CONTAINERS = (dict, list)

# An object with one of these as its only key stands for the value under it. The first are the branches of a
# union in Avro's JSON encoding, and the others MongoDB's extended JSON.
_UNION_KEYS = ("boolean", "int", "long", "float", "double", "string")
_MONGO_KEYS = ("$oid", "$uuid", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal")
# Those that declare a time, with the milliseconds in their unit. All but the first are how Avro's types are read.
TIME_KEYS = {"$date": 1.0, "$days": 86_400_000.0, "$micros": 1e-3, "$nanos": 1e-6}
WRAPPER_KEYS = frozenset((*_UNION_KEYS, *_MONGO_KEYS, *TIME_KEYS))

# What producers write for "no value" among numbers. Such text says nothing about a field's type.
_BLANKS = frozenset(("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "unknown", "unavailable"))
_INFINITIES = frozenset(("inf", "infinity"))
_QUOTED_NUMBER = re.compile(r" *[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)? *")
_OPENS_OBJECT = re.compile(r'\{["\s]', re.ASCII)


def _integer(literal: str) -> float:
    """A float, but for an integer so long that it may be an id whose last digits a float would lose."""
    return int(literal) if 15 < len(literal) < 40 else float(literal)


# The standard parser, since it alone reads the bare NaN that it writes. Neither a raw tab nor a byte that
# is not UTF-8 can change a number, so text that holds one is no reason to lose the record.
PARSER = json.JSONDecoder(parse_int=_integer, strict=False)


@dataclass(frozen=True, slots=True)
class Moment:
    """A value that is declared to be a date or a time. If it is a number, each unit is `scale` milliseconds."""

    value: Any
    scale: float = 1.0


def as_number(value: Any) -> float | None:
    """A number, a boolean or a number in quotes; NaN for null; None for anything else.

    Text such as "52e8104", which as a number would be past the limit, is text.
    """
    if value is None:
        return math.nan
    if isinstance(value, float | int):
        return float(value)
    if isinstance(value, str) and _QUOTED_NUMBER.fullmatch(value) and abs(number := float(value)) <= MAX_VALUE:
        return number
    return None


def is_word(text: str) -> bool:
    """Whether this text shows its field to be one of text: it is neither a number nor a way to write none."""
    plain = text.strip().lower()
    return as_number(text) is None and plain not in _BLANKS and plain.lstrip("+-") not in _INFINITIES


def as_text(value: Any) -> str | None:
    """A value as a category, a class or the key of a series: 3 is "3", not "3.0". None if there is no value."""
    if value is None or value != value or value == "":
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e20 else str(value)
    text = writable(str(value))
    if len(text) <= MAX_NAME_LENGTH:
        return text
    return f"{text[: MAX_NAME_LENGTH - 19]}...{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def writable(text: str) -> str:
    """Without lone surrogates, from an escape or from bytes that are not UTF-8, which could be written nowhere."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def opened(value: Any) -> Any:
    """The object that a string holds as JSON, or else the value as it is."""
    if type(value) is not str or not _OPENS_OBJECT.match(value):
        return value
    try:
        return PARSER.decode(value)
    except (ValueError, RecursionError):
        return value


def wrapper_key(value: Any) -> str | None:
    """The only key of an object that merely gives its value a type, as {"long": 5} does."""
    if type(value) is not dict or len(value) != 1:
        return None
    ((key, inner),) = value.items()
    inner = opened(inner)
    if key == "$date" and type(inner) is dict and len(inner) == 1:
        inner = inner.get("$numberLong", inner)
    is_wrapper = key in WRAPPER_KEYS and type(opened(inner)) not in CONTAINERS
    return key if is_wrapper else None


def unwrapped(value: Any) -> Any:
    """The value inside a string or a wrapper. That of {"$date": ...} is a Moment."""
    value = opened(value)
    key = wrapper_key(value)
    if key is None:
        return value
    inner = unwrapped(value[key])
    return Moment(inner, TIME_KEYS[key]) if key in TIME_KEYS and type(inner) is not Moment else inner


def members(container: Any) -> Iterable[tuple[str, Any]]:
    """An object's members by key, or an array's by index."""
    if isinstance(container, dict):
        return container.items()
    return zip(map(str, range(len(container))), container, strict=True)


SPARSE_KEYS = ("indices", "values")
SPARSE_EXTRAS = ("size", "dim", "dimension", "shape", "type")  # which Spark and vector databases add


def is_sparse_vector(value: Any) -> bool:
    return type(value) is dict and all(type(value.get(key)) is list for key in SPARSE_KEYS)


def sparse_entries(vector: dict[str, Any]) -> list[tuple[int, Any]] | None:
    """Each index with its value, or None if the two lists do not fit together."""
    indices, values = (vector[key] for key in SPARSE_KEYS)
    sound = all(type(index) in (int, float) and 0 <= index < 2**53 and index % 1 == 0 for index in indices)
    if not sound or len(indices) != len(values) or any(type(opened(value)) in CONTAINERS for value in values):
        return None
    return list(zip(map(int, indices), values, strict=True))
