"""Turns Avro schemas into the steps that the Avro kernel follows."""

import json
from functools import partial
from typing import Any

import numpy as np

from eigenstream_service.decode.formats import avro
from eigenstream_service.decode.formats.avro import AvroSchema, Type
from eigenstream_service.decode.kernels import avro_rewrite as ops
from eigenstream_service.decode.kernels.json_writer import Literals
from eigenstream_service.decode.limits import MAX_DEPTH

_PLAIN = {
    "double": ops.DOUBLE,
    "float": ops.FLOAT,
    "boolean": ops.BOOLEAN,
    "int": ops.INTEGER,
    "long": ops.INTEGER,
    "string": ops.STRING,
    "bytes": ops.BYTES,
    "fixed": ops.BYTES,
}
_END = -1
_OTHER = 5  # the position of `other` among a step's fields

_quoted = partial(json.dumps, ensure_ascii=False)


class AvroSteps:
    """The steps for any number of schemas. They are made last to first, so that each can name its successor."""

    kernel = staticmethod(ops.rewrite)

    def __init__(self) -> None:
        self._steps: list[list[int]] = []
        self._branches: list[int] = []
        self._literals = Literals()
        self._named: dict[str, Type] = {}
        self._records: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._steps)

    def add(self, schema: AvroSchema) -> int:
        """Returns the schema's first step."""
        self._named, self._records = schema.named, {}
        return self._value(schema.type, "", _END)

    def tables(self) -> tuple[Any, ...]:
        """The kernel's last arguments."""
        steps = np.array(self._steps, np.int64).reshape(-1).view(ops.STEP)
        return steps, np.array(self._branches, np.int64), self._literals.array(), np.empty(MAX_DEPTH + 4, np.int64)

    def _value(self, schema: Type, key: str, then: int) -> int:
        if isinstance(schema, list):
            return self._branch([self._value(branch, key, then) for branch in schema])
        if isinstance(schema, str):
            schema = self._named[schema]
        kind, logical = schema["type"], schema.get("logicalType")
        if logical == avro.TIME:
            return self._step(ops.WRAPPED, key + "{" + _quoted(schema["wrapper"]) + ":", then)
        if logical == avro.DECIMAL and kind == "record":
            return self._step(ops.SCALE, "", self._step(ops.DECIMAL, key, then, -1, -1))
        if logical == avro.DECIMAL:
            return self._step(ops.DECIMAL, key, then, schema.get("size", -1), schema["places"])
        if logical not in (None, avro.BYTES):
            return self._step(ops.FAIL, "", then)
        if kind == "null":
            return self._step(ops.NOTHING, key + "null,", then)
        if kind == "enum":
            return self._branch([self._step(ops.NOTHING, f"{key}{_quoted(name)},", then) for name in schema["symbols"]])
        if kind == "record":
            return self._step(ops.CALL, key + "{", then, other=self._record(schema))
        if kind in ("array", "map"):
            return self._items(schema, key, then)
        return self._step(_PLAIN[kind], key, then, schema.get("size", -1))

    def _record(self, schema: Type) -> int:
        if schema["name"] not in self._records:
            first = self._step(ops.RETURN, "", _END)
            for field in reversed(schema["fields"]):
                first = self._value(field["type"], _quoted(field["name"]) + ":", first)
            self._records[schema["name"]] = first
        return self._records[schema["name"]]

    def _items(self, schema: Type, key: str, then: int) -> int:
        opening, closing = "[]" if schema["type"] == "array" else "{}"
        again = self._step(ops.NEXT_ITEM, "", then, ord(closing))
        if schema["type"] == "array":
            item = self._value(schema["items"], "", again)
        else:
            item = self._step(ops.KEY, "", self._value(schema["values"], "", again))
        self._steps[again][_OTHER] = item
        return self._step(ops.FIRST_ITEM, key + opening, then, ord(closing), item)

    def _branch(self, firsts: list[int]) -> int:
        self._branches += firsts
        return self._step(ops.BRANCH, "", _END, len(firsts), len(self._branches) - len(firsts))

    def _step(self, op: int, literal: str, then: int, size: int = 0, other: int = 0) -> int:
        self._steps.append([op, *self._literals.add(literal), then, size, other])
        return len(self._steps) - 1
