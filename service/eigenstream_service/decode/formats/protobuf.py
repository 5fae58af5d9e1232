"""The general reading of a Protobuf message: the protobuf package parses it, and this makes a document of it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from eigenstream.fields.connect import decimal
from eigenstream_service.decode.formats.declared import as_date, bytes_as_text
from eigenstream_service.decode.kernels import protobuf_rewrite as shapes
from eigenstream_service.decode.limits import MAX_MESSAGE_CELLS
from eigenstream_service.decode.outcome import Reason, RefusalError

_INT32, _INT64 = Field.TYPE_INT32, Field.TYPE_INT64
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes", "List", "")
_BARE = {"google.protobuf.Struct", "google.type.Decimal", *(f"google.protobuf.{kind}Value" for kind in _WRAPPED)}
# The types that make one number, each with those of its fields 1, 2, and so on.
_NUMBERS = {
    "google.protobuf.Timestamp": (shapes.TIMESTAMP, [_INT64, _INT32]),
    "google.protobuf.Duration": (shapes.DURATION, [_INT64, _INT32]),
    "google.type.Date": (shapes.DATE, [_INT32] * 3),
    "google.type.TimeOfDay": (shapes.TIME_OF_DAY, [_INT32] * 4),
    "google.type.Money": (shapes.MONEY, [Field.TYPE_STRING, _INT64, _INT32]),
    "confluent.type.Decimal": (shapes.DECIMAL, [Field.TYPE_BYTES, Field.TYPE_UINT32, _INT32]),
}
_NULL_VALUE = "google.protobuf.NullValue"


@lru_cache(4096)
def shape_of(kind: Descriptor) -> int:
    """A schema may bring its own copy of a well-known type, so the name alone is not trusted."""
    if kind.GetOptions().map_entry:
        return shapes.PAIR
    if kind.full_name in _BARE and len({field.containing_oneof or field for field in kind.fields}) == 1:
        return shapes.BARE
    shape, types = _NUMBERS.get(kind.full_name, (shapes.OBJECT, []))
    listed = [(field.number, field.type) for field in kind.fields if not field.is_repeated]
    return shape if listed == list(enumerate(types, 1)) and len(listed) == len(kind.fields) else shapes.OBJECT


def is_map(field: Field) -> bool:
    return field.message_type is not None and shape_of(field.message_type) == shapes.PAIR


def is_alternative(field: Field) -> bool:
    """Whether it is one of several in a oneof. An `optional` field has a oneof to itself."""
    return field.containing_oneof is not None and len(field.containing_oneof.fields) > 1


def parse(kind: Descriptor, payload: bytes) -> Message:
    try:
        message: Message = message_factory.GetMessageClass(kind).FromString(payload)
    except (DecodeError, UnicodeError):
        raise RefusalError(Reason.NOT_PROTOBUF, f"The bytes are not a Protobuf {kind.name:.60} message.") from None
    # A message of another type often parses as unknown fields, and would count as a row of zeros.
    if not message.ListFields() and len(UnknownFieldSet(message)) and message.ByteSize() >= len(payload):
        raise RefusalError(Reason.NOT_PROTOBUF, f"The message has none of the fields of a {kind.name:.60}.")
    return message


class Documents:
    """Makes documents of messages. Fields keep their names, and one that is absent has the value that a reader
    of the message would see: in proto3 that is 0 for a plain number, and null for an optional one or a message.
    """

    def __init__(self) -> None:
        self._values = 0

    def document(self, message: Message) -> Any:
        self._values = 0
        try:
            return self._message(message)
        except UnicodeError:  # proto2 parses such a key, but cannot look it up
            raise RefusalError(Reason.NOT_PROTOBUF, "The key of a map is not UTF-8.") from None

    def key(self, field: Field) -> str:
        return field.name

    def stands_in(self, field: Field) -> bool:
        """Whether the document has this field even if the message does not."""
        return not field.is_repeated and not is_alternative(field)

    def default(self, field: Field) -> Any:
        if field.has_presence and not field.has_default_value:
            return None
        return self.value(field, field.default_value)

    def in_quotes(self, field: Field) -> bool:
        """Whether an integer of this field is text in the document."""
        return False

    def symbol(self, field: Field, number: int) -> Any:
        symbols = field.enum_type
        if symbols is None or symbols.full_name == _NULL_VALUE:
            return None
        return symbols.values_by_number[number].name if number in symbols.values_by_number else f"UNKNOWN_{number}"

    def value(self, field: Field, value: Any) -> Any:
        if field.message_type:
            return self._message(value)
        if field.enum_type:
            return self.symbol(field, value)
        if type(value) is bytes:  # as is a proto2 string that is not UTF-8
            return bytes_as_text(value)
        return str(value) if self.in_quotes(field) else value

    def _message(self, message: Any) -> Any:
        kind = message.DESCRIPTOR
        shape = shape_of(kind)
        self._values += 1 + len(kind.fields)  # an empty message takes two bytes, and may stand for any number of zeros
        if self._values > MAX_MESSAGE_CELLS:
            raise RefusalError(Reason.TOO_LARGE, f"The message stands for more than {MAX_MESSAGE_CELLS:,} values.")
        if shape == shapes.OBJECT:
            return dict(self._members(message))
        if shape == shapes.BARE:
            field = next((field for field, _ in message.ListFields()), kind.fields[0])
            return self._field(field, getattr(message, field.name))
        parts = [getattr(message, field.name) for field in kind.fields]
        if shape == shapes.DECIMAL:
            try:
                return decimal(parts[0], parts[2])
            except ValueError:
                raise RefusalError(Reason.NOT_PROTOBUF, "A decimal has thousands of digits.") from None
        number = shapes.number_of(shape, *[*parts, 0, 0][:4])
        return as_date(number) if shape >= shapes.TIMESTAMP else number

    def _members(self, message: Any) -> Iterator[tuple[str, Any]]:
        present = dict(message.ListFields())
        for field in message.DESCRIPTOR.fields:
            if field in present:
                yield self.key(field), self._field(field, present[field])
            elif self.stands_in(field):
                yield self.key(field), self.default(field)

    def _field(self, field: Any, value: Any) -> Any:
        if is_map(field):
            # Sorted, because the package's order differs from run to run, and the features' order must not.
            return {str(key): self.value(field.message_type.fields[1], value[key]) for key in sorted(value, key=str)}
        return [self.value(field, item) for item in value] if field.is_repeated else self.value(field, value)
