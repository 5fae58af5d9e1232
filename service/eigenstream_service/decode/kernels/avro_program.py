"""Turns Avro schemas into steps for the Avro kernel. Whatever a step cannot settle becomes FAIL."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from eigenstream_service.decode.formats import avro
from eigenstream_service.decode.formats.avro import Type
from eigenstream_service.decode.kernels import avro_scan as ops
from eigenstream_service.decode.kernels.powers import EXACT_TENS
from eigenstream_service.decode.kernels.targets import MAX_NODES, SCALARS, UNREAD, WEIGHT, Targets
from eigenstream_service.decode.limits import MAX_NAME_LENGTH
from eigenstream_service.decode.schema import envelopes
from eigenstream_service.decode.schema.flatten import OUTSIDE
from eigenstream_service.decode.schema.selection import EXCLUDED

_VALUES = {
    "double": ops.DOUBLE,
    "float": ops.FLOAT,
    "null": ops.NOTHING,
    "boolean": ops.BOOLEAN,
    "fixed": ops.FIXED,
    "int": ops.INTEGER,
    "long": ops.INTEGER,
    "enum": ops.ENUM,
    "bytes": ops.BYTES,
    "string": ops.STRING,
}
_PLACE = 4  # of a step's fields

Writer = Callable[[Type], None]


class AvroProgram:
    def __init__(self, schemas: Mapping[bytes, Type], targets: Targets) -> None:
        self._targets = targets
        self._steps: list[list[int]] = []
        self._text = bytearray()
        # An array or a map is written out once for each member that the general decoder has met.
        self._members: dict[str, dict[str, None]] = defaultdict(dict)
        for name in (*targets.columns.names, *targets.columns.notes, targets.flattener.weight_field or ""):
            while "." in name:
                name, _, member = name.rpartition(".")
                self._members[name][member] = None
            self._members[""][name] = None
        self.entries: dict[bytes, int] = {}
        for frame, schema in schemas.items():
            self.entries[frame] = len(self._steps)
            self._values = 0
            self._weighed = False
            self._branches(schema, self._document)
            self._emit(ops.END)
        self.frames = np.array([(self._store(frame), len(frame), entry) for frame, entry in self.entries.items()])
        self.steps = np.array(self._steps, np.int64).view(ops.STEP).reshape(-1)
        self.text = np.frombuffer(bytes(self._text), np.uint8)

    def _document(self, schema: Type) -> None:
        fields = _fields(schema)
        if not fields.keys() >= set(envelopes.DEBEZIUM_KEYS):
            return self._fail() if fields.keys() == {"schema", "payload"} else self._record(schema)
        sides = [branch for key in ("before", "after") for branch in _options(fields[key])]
        if not all(side["type"] == "null" or _fields(side) for side in sides):
            return self._fail()
        if not self._targets.columns.has_noted("before", envelopes.DEBEZIUM_NOTE["before"]):
            return self._fail()
        for key, field in fields.items():
            self._branches(field, self._record if key == "after" else self._skip)
        return None

    def _record(self, schema: Type) -> None:
        fields = _fields(schema)
        if not any(map(_is_container, _options(fields.get("features", [])))):
            return self._fail() if schema["type"] == "map" else self._body(schema)
        weight = self._targets.flattener.envelope_weight
        self._weighed = weight in fields
        for key, field in fields.items():
            if key == "features":
                self._branches(field, self._body)
            elif key == weight:
                self._branches(field, lambda branch: self._value(branch, *self._targets.weight()))
            else:
                self._branches(field, partial(self._noted, key, OUTSIDE))
        return None

    def _body(self, schema: Type) -> None:
        if schema["type"] != "array":
            return self._inside("", schema) if _is_container(schema) else self._fail()
        width = self._targets.columns.width
        if not width or any(map(_is_container, _options(schema["items"]))):
            return self._fail()
        names = self._targets.flattener.position_names(width)
        return self._items(schema["items"], ((name, None) for name in names), exact=True)

    def _inside(self, name: str, schema: Type) -> None:
        prefix, known = name and name + ".", self._members.get(name, {})
        if schema["type"] == "array":
            length = max((int(key) + 1 for key in known if key.isdecimal() and len(key) < 6), default=0)
            self._items(schema["items"], ((f"{prefix}{index}", None) for index in range(length)))
        elif schema["type"] == "map":
            self._items(schema["values"], ((prefix + key, key) for key in known if key))
        elif not _fields(schema) and schema["fields"]:
            self._fail()
        else:
            for key, field in _fields(schema).items():
                self._branches(field, partial(self._field, prefix + key))

    def _field(self, name: str, schema: Type) -> None:
        self._values += 1
        is_weight = name == self._targets.flattener.weight_field
        if len(name) > MAX_NAME_LENGTH or self._values > MAX_NODES:
            self._fail()
        elif not _is_container(schema):
            column, kinds = self._targets.field(name)
            self._value(schema, column, 0 if column == WEIGHT and self._weighed else kinds)
        elif is_weight:
            self._fail()
        elif self._targets.selection.prunes(name):
            self._noted(name, EXCLUDED, schema)
        else:
            self._inside(name, schema)

    def _items(self, schema: Type, members: Iterable[tuple[str, str | None]], exact: bool = False) -> None:
        """Members are names, each with its key in a map. A map may lack some, but must keep their order."""
        opened = self._emit(ops.OPEN)
        short = []
        for name, key in members:
            short.append(self._emit(ops.ITEM, opened))
            other_key = []
            if key is not None:
                self._emit(ops.KEY, self._store(key.encode()), size=len(key.encode()))
                other_key.append(self._emit(ops.JUMP))
            self._emit(ops.TAKE, opened)
            self._branches(schema, partial(self._field, name))
            self._arrive(other_key)
        last = self._emit(ops.ITEM, opened)
        self._arrive(short if exact else [])
        self._fail()
        self._arrive([last] if exact else [last, *short])

    def _noted(self, name: str, reason: str, schema: Type) -> None:
        known = len(name) <= MAX_NAME_LENGTH and self._targets.columns.has_noted(name, reason)
        return self._skip(schema) if known else self._fail()

    def _skip(self, schema: Type) -> None:
        if not _is_container(schema):
            return self._value(schema, UNREAD, SCALARS)
        if schema["type"] == "record":
            for field in schema["fields"]:
                self._branches(field["type"], self._skip)
            return None
        opened = self._emit(ops.OPEN)
        item = self._emit(ops.ITEM, opened)
        self._emit(ops.TAKE, opened)
        if schema["type"] == "map":
            self._emit(ops.BYTES, UNREAD, SCALARS)
        self._branches(schema["items" if schema["type"] == "array" else "values"], self._skip)
        self._emit(ops.JUMP, place=item)
        return self._arrive([item])

    def _value(self, schema: Type, column: int, kinds: int) -> None:
        op, size = _VALUES.get(schema["type"], ops.FAIL), schema.get("size", 0)
        if schema.get("logicalType") == avro.DECIMAL:
            size = schema.get("scale")
            op = ops.DECIMAL if op == ops.BYTES and size in range(len(EXACT_TENS)) else ops.FAIL
        elif op == ops.STRING and column == UNREAD:
            op = ops.BYTES
        elif op == ops.ENUM:
            size = 0 if "Infinity" in schema["symbols"] else len(schema["symbols"])
        self._emit(op, column, kinds, 0 if op == ops.FAIL else size)

    def _branches(self, schema: Type, write: Writer) -> None:
        if not isinstance(schema, list):
            return write(schema)
        self._emit(ops.UNION, size=len(schema))
        exits = []
        for position, jump in enumerate([self._emit(ops.JUMP) for _ in schema], 1):
            self._arrive([jump])
            self._branches(schema[position - 1], write)
            if position < len(schema):
                exits.append(self._emit(ops.JUMP))
        return self._arrive(exits)

    def _emit(self, op: int, column: int = 0, kinds: int = 0, size: int = 0, place: int = 0) -> int:
        self._steps.append([op, column, kinds, size, place])
        return len(self._steps) - 1

    def _fail(self) -> None:
        self._emit(ops.FAIL)

    def _arrive(self, jumps: Iterable[int]) -> None:
        """Make these steps lead to the next one that is written."""
        for jump in jumps:
            self._steps[jump][_PLACE] = len(self._steps)

    def _store(self, text: bytes) -> int:
        self._text += text
        return len(self._text) - len(text)


def _options(schema: Type) -> list[Type]:
    return [option for branch in schema for option in _options(branch)] if isinstance(schema, list) else [schema]


def _is_container(schema: Type) -> bool:
    return schema["type"] in ("record", "array", "map") and "logicalType" not in schema


def _fields(schema: Type) -> dict[str, Any]:
    """A record's fields by name; none if it is no record, or has names that Avro does not allow."""
    listed = schema.get("fields", ()) if _is_container(schema) else ()
    fields = {field["name"]: field["type"] for field in listed}
    return fields if len(fields) == len(listed) and all(name.isidentifier() for name in fields) else {}
