"""From a document to rows of named numbers and texts. This defines what a record means, whatever its format."""

import math
import sys
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eigenstream.fields import connect, reasons
from eigenstream.fields.envelopes import AFTER, BEFORE, FEATURES, WEIGHT, Body, Envelopes
from eigenstream.fields.limits import (
    MAX_DEPTH,
    MAX_FEATURES,
    MAX_FIELDS,
    MAX_MESSAGE_ROWS,
    MAX_NAME_LENGTH,
    MAX_VALUE,
    MAX_WEIGHT,
)
from eigenstream.fields.refusal import Reason, RefusalError, quoted, too_deep, too_many_features, wrong_width
from eigenstream.fields.selection import Selection, Use
from eigenstream.fields.values import (
    CONTAINERS,
    SPARSE_EXTRAS,
    SPARSE_KEYS,
    Moment,
    as_number,
    as_text,
    is_sparse_vector,
    members,
    opened,
    sparse_entries,
    unwrapped,
    wrapper_key,
    writable,
)

_ABSENT = object()

# Bounds on what a flattener remembers in order to be quick, since every partition has one.
_REMEMBERED_OBJECTS, _REMEMBERED_KEYS = 32, 1024


@dataclass(slots=True)
class Row:
    """The wanted fields of one record.

    Attributes:
        values: Each field that may be a feature, with NaN where it gave no number.
        texts: Those of them that came as a string or a boolean, and each field that a flag names as text.
        sparse: The names that came from a sparse vector.
        width: The length of a record that is an array.
        time: The value of --time-field, as it came.
        fault: The first field that was bad. It costs the record nothing else, but explains one with no number.
        has_unread: Whether anything was passed over on request.
    """

    values: dict[str, float] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    sparse: tuple[str, ...] = ()
    weight: float | None = None
    width: int | None = None
    time: Any = None
    fault: RefusalError | None = None
    has_unread: bool = False


@dataclass(slots=True)
class Message:
    """A message's rows, how many more --where left out, and why each field that was not read was not."""

    rows: list[Row] = field(default_factory=list)
    filtered: int = 0
    notes: dict[str, str] = field(default_factory=dict)


def field_name(prefix: str, key: str) -> str:
    """Anything past the limit on a name is cut off, but for one character that shows that there was more.

    Names are interned, so that all partitions share one copy of each.
    """
    return sys.intern(writable(prefix + key[: MAX_NAME_LENGTH + 1])[: MAX_NAME_LENGTH + 1])


class Flattener:
    """Reads documents: dicts, lists, text, numbers, booleans and None, as a JSON parser gives them."""

    def __init__(self, selection: Selection) -> None:
        flags = selection.flags
        self.selection = selection
        self.envelopes = Envelopes(selection.prunes)
        self.width = len(flags.features) or flags.n_features
        self._feature_names: dict[str, dict[str, str]] = {}
        self._positions: list[str] = []
        # The marker also counts as a float32 holds it. NaN equals nothing, so it stands for no marker.
        marker = math.nan if flags.missing_value is None else flags.missing_value
        with np.errstate(over="ignore"):
            narrowed = float(np.float32(marker))
        self.markers = (marker, narrowed if math.isfinite(narrowed) else marker)

    def message(self, document: Any, given: Mapping[str, str] | None = None, unread: Container[str] = ()) -> Message:
        """A delete gives no rows.

        Args:
            given: Texts that belong to each row from outside the document, such as its Kafka key.
            unread: The names of objects to pass over.

        Raises:
            RefusalError: The document is no record, or is past a limit.
        """
        message, document = Message(), opened(document)
        if connect.is_connect(document):
            document = opened(connect.payload(document))
            if document is None:
                return message
        for count, body in enumerate(self.envelopes.bodies(document)):
            if count == MAX_MESSAGE_ROWS:
                raise RefusalError(Reason.TOO_LARGE, f"The message has more than {MAX_MESSAGE_ROWS:,} rows.")
            reader = _RowReader(self, body, unread)
            row = reader.row
            row.texts.update(given or ())
            if reader.is_deleted:
                continue
            if any(row.texts.get(name) not in wanted for name, wanted in self.selection.conditions.items()):
                message.filtered += 1
                continue
            self._check(row, reader.weight)
            message.rows.append(row)
            message.notes.update(reader.notes)
            if len(message.notes) > MAX_FIELDS:
                raise too_many_features()
        return message

    def feature_names(self, prefix: str) -> dict[str, str]:
        """A cache, for the members of one object, of the names of those that may be features."""
        if len(self._feature_names) < _REMEMBERED_OBJECTS:
            return self._feature_names.setdefault(prefix, {})
        return self._feature_names.get(prefix, {})

    def number(self, value: Any) -> float:
        """A single value as a feature's, or NaN if it is missing: null, text, the marker, or past the limit."""
        number = as_number(value)
        return math.nan if number is None or number in self.markers or abs(number) > MAX_VALUE else number

    def position_name(self, position: int) -> str:
        """The name of a position in a record that is an array or a sparse vector."""
        listed = self.selection.flags.features
        return listed[position] if position < len(listed) else f"f{position}"

    def position_names(self, width: int) -> list[str]:
        names = self._positions
        if len(names) != width:
            names = list(map(self.position_name, range(width)))
            self._positions = names if width <= _REMEMBERED_KEYS else []
        return names

    def is_weight(self, envelope_key: str, key: str) -> bool:
        """Whether this key of an envelope is the weight although no flag says so."""
        return (envelope_key, key, self.selection.flags.weight_field) == (FEATURES, WEIGHT, None)

    def _check(self, row: Row, weight: Any) -> None:
        if row.width is not None and row.width > MAX_FEATURES:
            raise too_many_features()
        if row.width is not None and self.width not in (None, row.width):
            raise wrong_width(row.width, self.width or 0)
        name = self.selection.flags.weight_field
        if weight is _ABSENT and name:
            raise RefusalError(Reason.BAD_WEIGHT, f"The weight field {quoted(name)} is absent.")
        if weight is not _ABSENT:
            row.weight = as_number(weight)
            if row.weight is None or not 0 <= row.weight <= MAX_WEIGHT:
                detail = f"The weight {quoted(name or WEIGHT)} is not a number from 0 to {MAX_WEIGHT:g}."
                raise RefusalError(Reason.BAD_WEIGHT, detail)


class _RowReader:
    """Walks one row's fields, and then those beside it, which count only where a flag names them."""

    def __init__(self, flattener: Flattener, body: Body, unread: Container[str]) -> None:
        self.row = Row()
        self.notes: dict[str, str] = {}
        self.weight: Any = _ABSENT
        self.is_deleted = False
        self._flattener, self._selection = flattener, flattener.selection
        self._unread = unread
        self._count = 0
        self._is_beside = False

        self._enter(body.fields, "", 1)
        self._is_beside = True
        for envelope, inner in body.around:
            self._beside(envelope, inner)

    def _beside(self, envelope: dict[str, Any], inner: str) -> None:
        if inner == AFTER:
            self.notes[BEFORE] = reasons.DEBEZIUM
        for key, value in envelope.items():
            if self._flattener.is_weight(inner, key):
                self.weight = unwrapped(value)
            elif key != inner and (inner, key) != (AFTER, BEFORE):
                name = field_name("", key)
                if inner != AFTER and not self._selection.named(name):
                    self.notes.setdefault(name, reasons.OUTSIDE)
                if self._selection.named(name) or self._selection.may_name_within(name):
                    self._read([(key, value)], "", 1)

    def _enter(self, container: Any, prefix: str, depth: int) -> None:
        self._count += len(container)
        if depth > MAX_DEPTH:
            raise too_deep()
        if self._count > MAX_FIELDS:
            raise too_many_features()
        fields = members(container)
        if is_sparse_vector(container):
            self._sparse(container, prefix, depth)
            fields = [(key, value) for key, value in fields if key not in (*SPARSE_KEYS, *SPARSE_EXTRAS)]
        elif not prefix and type(container) is list:
            self.row.width = len(container)
            fields = zip(self._flattener.position_names(len(container)), container, strict=True)
        self._read(fields, prefix, depth)

    def _sparse(self, vector: dict[str, Any], prefix: str, depth: int) -> None:
        entries = sparse_entries(vector)
        if entries is None:
            name = field_name(prefix, SPARSE_KEYS[0])
            detail = f"{quoted(name)} must hold one whole number for each of the values."
            return self._fault(name, reasons.BAD_SPARSE, RefusalError(Reason.WRONG_WIDTH, detail))
        self._count += len(entries)
        if self._count > MAX_FIELDS:
            raise too_many_features()
        fields = [(str(index) if prefix else self._flattener.position_name(index), value) for index, value in entries]
        self.row.sparse += tuple(field_name(prefix, key) for key, _ in fields)
        return self._read(fields, prefix, depth)

    def _read(self, fields: Iterable[tuple[str, Any]], prefix: str, depth: int) -> None:
        values, markers = self.row.values, self._flattener.markers
        features = {} if self._is_beside else self._flattener.feature_names(prefix)
        for key, given in fields:
            # Nearly every value is a plain number in a feature that has been met before.
            name, is_plain = features.get(key), type(given) is float and -MAX_VALUE <= given <= MAX_VALUE
            if name and is_plain and name not in values and given not in markers:
                values[name] = given
                continue
            name = field_name(prefix, key)
            if is_plain and len(features) < _REMEMBERED_KEYS and self._is_feature(name):
                features[key] = name
            value = given if type(given) is float else opened(given)
            if len(name) > MAX_NAME_LENGTH:
                detail = f"The name {quoted(name)} has more than {MAX_NAME_LENGTH} characters."
                self._fault(name[:57] + "...", reasons.LONG_NAME, RefusalError(Reason.NAME_TOO_LONG, detail))
            elif type(value) not in CONTAINERS:
                self._take(name, value)
            elif self._selection.prunes(name):
                self.notes.setdefault(name, reasons.EXCLUDED)
            elif name in self._unread:
                self.row.has_unread |= bool(value)
            elif wrapper_key(value):
                self._take(name, unwrapped(value))
            else:
                self._enter(value, name + ".", depth + 1)

    def _is_feature(self, name: str) -> bool:
        return not self._is_beside and len(name) <= MAX_NAME_LENGTH and self._selection.use(name)[0] is Use.FEATURE

    def _has(self, name: str) -> bool:
        """A field of the row itself wins over one of the same name beside it."""
        use, _ = self._selection.use(name)
        if use is Use.WEIGHT:
            return self.weight is not _ABSENT
        return self.row.time is not None if use is Use.TIME else name in self.row.values or name in self.row.texts

    def _take(self, name: str, value: Any) -> None:
        if self._is_beside and (not self._selection.named(name) or self._has(name)):
            return None
        use, reason = self._selection.use(name)
        if type(value) is Moment and use is not Use.TIME:
            value, (use, reason) = value.value, self._selection.use_of_time(name)
        if use is Use.FEATURE:
            return self._feature(name, value)
        if use is Use.WEIGHT:
            self.weight = value
        elif use is Use.TIME:
            self.row.time = value
        elif use is Use.DELETE_FLAG:
            self.is_deleted = value is True or value == "true"
        elif use is Use.TAG and (text := as_text(value)) is not None:
            self.row.texts[name] = text
        if reason:
            self.notes[name] = reason
        return None

    def _feature(self, name: str, value: Any) -> None:
        row = self.row
        if name in row.values:
            row.values[name] = math.nan
            row.texts.pop(name, None)
            detail = f"Two fields of the record are both named {quoted(name)}."
            row.fault = row.fault or RefusalError(Reason.DUPLICATE_NAME, detail)
            return
        row.values[name] = number = self._flattener.number(value)
        if isinstance(value, str | bool):
            row.texts[name] = as_text(value) or ""
        elif number != number and isinstance(value, float | int) and abs(value) > MAX_VALUE:
            detail = f"The value of {quoted(name)} is infinite or beyond {MAX_VALUE:g} in size."
            row.fault = row.fault or RefusalError(Reason.VALUE_OUT_OF_RANGE, detail)

    def _fault(self, name: str, reason: str, fault: RefusalError) -> None:
        self.notes[name] = reason
        self.row.fault = self.row.fault or fault
