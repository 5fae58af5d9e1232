"""From a document to rows of named numbers. This defines what a record means, whatever its format."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eigenstream_service.decode.formats.documents import too_deep
from eigenstream_service.decode.limits import (
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_MESSAGE_ROWS,
    MAX_NAME_LENGTH,
    MAX_VALUE,
    MAX_WEIGHT,
)
from eigenstream_service.decode.outcome import Reason, RefusalError, quoted
from eigenstream_service.decode.schema import envelopes
from eigenstream_service.decode.schema.selection import EXCLUDED, Selection
from eigenstream_service.settings.fields import MAX_FEATURES
from eigenstream_service.settings.pipeline import InputSettings

NULL = "always null"
OUTSIDE = "outside the envelope's `features`"
TEXT = "text"
LATE = "not in the first records, which fix the features under --missing reject"

_QUOTED_NUMBER = re.compile(r" *[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)? *|-?Infinity")


@dataclass(slots=True)
class Row:
    """The wanted fields of one row, with NaN where there was no number. Only an array has a width."""

    values: dict[str, float] = field(default_factory=dict)
    weight: float | None = None
    width: int | None = None


@dataclass(slots=True)
class Message:
    """A message's rows (none, for a delete), and why each field that gave no number gave none."""

    rows: list[Row] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)


def as_number(value: Any) -> float | None:
    """A number, a boolean or a number in quotes; NaN for null; None for anything else."""
    if value is None:
        return math.nan
    if isinstance(value, float | int) or (type(value) is str and _QUOTED_NUMBER.fullmatch(value)):
        return float(value)
    return None


def field_name(prefix: str, key: str) -> str:
    name = prefix + key
    if len(name) > MAX_NAME_LENGTH:
        detail = f"The name {quoted(name)} has more than {MAX_NAME_LENGTH} characters."
        raise RefusalError(Reason.NAME_TOO_LONG, detail)
    # Lone surrogates, from an escape or from bytes that are not UTF-8, could be written nowhere.
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()


def no_numeric_feature() -> RefusalError:
    return RefusalError(Reason.NO_NUMERIC_FEATURE, "The record has no number in any field that is read.")


def wrong_width(found: int, expected: int) -> RefusalError:
    return RefusalError(Reason.WRONG_WIDTH, f"The row has {found:,} values, not {expected:,}.")


class Flattener:
    def __init__(self, settings: InputSettings, selection: Selection) -> None:
        self._settings = settings
        self._selection = selection
        self.width = len(settings.features) or settings.n_features
        self.weight_field = settings.weight_field
        self.envelope_weight = settings.weight_field or "weight"
        # The marker also counts as a float32 holds it. NaN equals nothing, so it stands for no marker.
        marker = math.nan if settings.missing_value is None else settings.missing_value
        with np.errstate(over="ignore"):
            narrowed = float(np.float32(marker))
        self.markers = (marker, narrowed if math.isfinite(narrowed) else marker)

    def message(self, document: Any) -> Message:
        message = Message()
        if envelopes.is_connect(document):
            document = envelopes.connect_payload(document)
            if document is None:
                return message
        if envelopes.is_debezium(document):
            document = document["after"]
            if document is None:
                return message
            message.notes.update(envelopes.DEBEZIUM_NOTE)
        enclosing, weight = None, None
        for body, envelope in envelopes.bodies(document):
            if len(message.rows) == MAX_MESSAGE_ROWS:
                raise RefusalError(Reason.TOO_LARGE, f"The message has more than {MAX_MESSAGE_ROWS:,} rows.")
            if envelope is not enclosing:
                enclosing, weight = envelope, self._open(envelope or {}, message.notes)
            message.rows.append(self._row(body, weight, message.notes))
        return message

    def position_names(self, width: int) -> Iterable[str]:
        return self._settings.features or (f"f{position}" for position in range(width))

    def _open(self, envelope: dict[str, Any], notes: dict[str, str]) -> float | None:
        """The envelope's weight."""
        for key in envelope:
            if key not in ("features", self.envelope_weight):
                notes[field_name("", key)] = OUTSIDE
        name = self.envelope_weight
        return _weight(name, envelope[name]) if name in envelope else None

    def _row(self, body: Any, weight: float | None, notes: dict[str, str]) -> Row:
        row = Row(weight=weight)
        if len(body) > MAX_FIELDS:
            raise too_many_features()
        if type(body) is dict:
            self._read(body.items(), "", row, notes, 1)
        else:
            row.width = len(body)
            if self.width not in (None, row.width):
                raise wrong_width(row.width, self.width or 0)
            self._read(zip(self.position_names(row.width), body, strict=True), "", row, notes, 1)
        if self.weight_field and row.weight is None:
            raise RefusalError(Reason.BAD_WEIGHT, f"The weight field {quoted(self.weight_field)} is absent.")
        if self._settings.missing != "zero" and all(map(math.isnan, row.values.values())):
            raise no_numeric_feature()
        return row

    def _read(
        self, fields: Iterable[tuple[str, Any]], prefix: str, row: Row, notes: dict[str, str], depth: int
    ) -> None:
        if depth > MAX_DEPTH:
            raise too_deep()
        values, reason_to_ignore = row.values, self._selection.reason_to_ignore
        for key, value in fields:
            name = field_name(prefix, key)
            if name == self.weight_field:
                if row.weight is not None:
                    raise _duplicate(name)
                row.weight = _weight(name, value)
            elif type(value) in envelopes.CONTAINERS:
                if self._selection.prunes(name):
                    notes[name] = EXCLUDED
                elif len(value) + len(values) + len(notes) > MAX_FIELDS:
                    raise too_many_features()
                else:
                    self._read(members(value), name + ".", row, notes, depth + 1)
            elif reason := reason_to_ignore(name):
                notes[name] = reason
            elif name in values:
                raise _duplicate(name)
            else:
                number = value if type(value) is float else as_number(value)
                if number is None or number != number or number in self.markers:
                    values[name] = math.nan
                    if notes.get(name, NULL) == NULL:
                        notes[name] = TEXT if number is None else NULL
                elif abs(number) <= MAX_VALUE:
                    values[name] = number
                else:
                    detail = f"The value of {quoted(name)} is infinite or beyond {MAX_VALUE:g} in size."
                    raise RefusalError(Reason.VALUE_OUT_OF_RANGE, detail)


def members(container: Any) -> Iterable[tuple[str, Any]]:
    """An object's members by key, or an array's by index."""
    if isinstance(container, dict):
        return container.items()
    return zip(map(str, range(len(container))), container, strict=True)


def too_many_features() -> RefusalError:
    return RefusalError(Reason.TOO_MANY_FEATURES, f"The record would make more than {MAX_FEATURES:,} features.")


def _weight(name: str, value: Any) -> float:
    weight = as_number(value)
    if weight is None or not 0 <= weight <= MAX_WEIGHT:
        detail = f"The weight {quoted(name)} is not a number from 0 to {MAX_WEIGHT:g}."
        raise RefusalError(Reason.BAD_WEIGHT, detail)
    return weight


def _duplicate(name: str) -> RefusalError:
    return RefusalError(Reason.DUPLICATE_NAME, f"Two fields of the record are both named {quoted(name)}.")
