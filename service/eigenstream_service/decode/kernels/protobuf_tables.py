"""Turns Protobuf message types into the tables that the Protobuf kernel follows."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from eigenstream_service.decode.formats.protobuf import Documents, is_alternative, is_map, shape_of
from eigenstream_service.decode.kernels import protobuf_rewrite as ops
from eigenstream_service.decode.kernels.json_writer import Literals
from eigenstream_service.decode.limits import MAX_DEPTH

_WIRES = {
    **dict.fromkeys((ops.DOUBLE, ops.FIXED64, ops.SFIXED64), ops.EIGHT_BYTES),
    **dict.fromkeys((ops.FLOAT, ops.FIXED32, ops.SFIXED32), ops.FOUR_BYTES),
    **dict.fromkeys((ops.STRING, ops.BYTES, ops.NESTED), ops.SIZED),
    ops.GROUP: ops.NO_WIRE,
}
_MUST_COME = (0, -1)
_DEEPEST = 2 * MAX_DEPTH  # entries of maps, and wrappers, are messages that add no level to the document


class ProtobufTables:
    """The tables for any number of message types.

    Args:
        documents: The general reader, whose keys, symbols and defaults the kernel repeats.
        required: Fields without which a message is left to the general reader.
    """

    kernel = staticmethod(ops.rewrite)

    def __init__(self, documents: Documents, required: Collection[Field] = ()) -> None:
        self._documents, self._required = documents, required
        self._literals = Literals()
        self._types: list[Descriptor] = []
        self._positions: dict[Descriptor, int] = {}
        self._messages: list[tuple[int, int, int]] = []
        self._fields: list[tuple[int, ...]] = [(0,) * len(ops.FIELD.names or ())]  # so that there is one to look at
        self._symbols: list[tuple[int, int, int]] = []

    def __len__(self) -> int:
        return len(self._fields) + len(self._symbols)

    def add(self, kind: Descriptor) -> int:
        """Returns the type's position."""
        position = self._position(kind)
        while len(self._messages) < len(self._types):
            pending = self._types[len(self._messages)]
            shape, fields = shape_of(pending), sorted(pending.fields, key=lambda field: field.number)
            self._messages.append((shape, len(self._fields), len(fields)))
            self._fields += [self._field(field, shape) for field in fields]
        return position

    def tables(self) -> tuple[Any, ...]:
        """The kernel's last arguments."""
        widest = max((count for _, _, count in self._messages), default=0)
        return (
            np.array(self._messages, ops.MESSAGE),
            np.array(self._fields, ops.FIELD),
            np.array(self._symbols, np.int64).reshape(-1, 3),
            self._literals.array(),
            np.zeros((_DEEPEST, 5), np.int64),
            np.zeros((_DEEPEST, widest), np.int64),
        )

    def _position(self, kind: Descriptor) -> int:
        if kind not in self._positions:
            self._positions[kind] = len(self._types)
            self._types.append(kind)
        return self._positions[kind]

    def _field(self, field: Any, shape: int) -> tuple[int, ...]:
        is_key = shape == ops.PAIR and field.number == 1
        wire = ops.NO_WIRE if is_key and field.type == ops.BOOL else _WIRES.get(field.type, ops.VARINT)
        is_float = shape == ops.OBJECT and field.type <= ops.FLOAT and not field.is_repeated
        slot = (field.containing_oneof.fields[0] if is_alternative(field) else field).index
        brackets = "{}" if is_map(field) else "[]" if field.is_repeated else ""
        key = _text(self._documents.key(field)) + ":" if shape == ops.OBJECT else ""
        inner = self._position(field.message_type) if field.message_type else len(self._symbols)
        numbers = sorted(field.enum_type.values_by_number) if field.enum_type else []
        self._symbols += [(n, *self._literals.add(_text(self._documents.symbol(field, n)) + ",")) for n in numbers]
        return (
            *(field.number, field.type, wire, _tag(field.number, wire) if is_float else -1, slot),
            *(ord(brackets[1]) if brackets else 0, is_key or self._documents.in_quotes(field), inner, len(numbers)),
            *self._literals.add(key + brackets[:1]),
            *self._default(field, shape, key, brackets),
        )

    def _default(self, field: Any, shape: int, key: str, brackets: str) -> tuple[int, int]:
        if field in self._required:
            return _MUST_COME
        if shape == ops.OBJECT and self._documents.stands_in(field):
            return self._literals.add(f"{key}{_text(self._documents.default(field))},")
        if shape not in (ops.BARE, ops.PAIR):
            return 0, 0
        if brackets:
            return self._literals.add(brackets + ",")
        if field.message_type or is_alternative(field) or (shape == ops.PAIR and field.number == 1):
            return _MUST_COME
        return self._literals.add(_text(self._documents.value(field, field.default_value)) + ",")


def _tag(number: int, wire: int) -> int:
    """The bytes of a tag as a little-endian number, or -1 if there are more than two."""
    high, low = divmod(number << 3 | wire, 128)
    return low if not high else high << 8 | 128 | low if high < 128 else -1


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
