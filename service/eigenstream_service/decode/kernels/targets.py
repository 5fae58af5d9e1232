"""What a kernel may do with each field on its own, given what the general decoder knows by now."""

import math
from typing import NamedTuple

import numpy as np

from eigenstream.fields import reasons
from eigenstream.fields.flatten import Flattener
from eigenstream.fields.selection import Use
from eigenstream_service.decode.kernels.store import (
    DELETE_FLAG,
    FIRST_TAG,
    KEY_IS_NEW,
    KEY_IS_UNREAD,
    NULL,
    PASSED,
    SCALARS,
    STATE,
    TEXT,
    TIME,
    UNREAD,
    WEIGHT,
    Output,
)
from eigenstream_service.decode.kernels.text_table import TextTable
from eigenstream_service.decode.schema.columns import Schema
from eigenstream_service.decode.sink import Sink
from eigenstream_service.rows import KAFKA_KEY


class Target(NamedTuple):
    """Where a field's value goes, and the kinds of value in it that would teach the general decoder nothing."""

    column: int
    kinds: int


class Targets:
    """Serves one revision of a schema. Within it an answer stays true, though a later one may allow more."""

    def __init__(self, flattener: Flattener, schema: Schema, time_scale: float) -> None:
        self.flattener, self.selection, self.schema = flattener, flattener.selection, schema
        self.unread_maps = schema.unread_maps
        self._revision = schema.revision
        self.time_scale = time_scale
        self.texts = TextTable(flattener, schema)
        self._wanted = np.array([len(values) for values in self.selection.conditions.values()], np.int64)

    def serves(self, schema: Schema) -> bool:
        return schema is self.schema and (schema.revision, schema.unread_maps) == (self._revision, self.unread_maps)

    def output(self, sink: Sink, latest: float, needs_time: bool) -> Output:
        """A kernel's rules, and the place in the sink from which it fills rows."""
        schema, state = self.schema, np.zeros(1, STATE)
        state["marker"], state["narrow_marker"] = self.flattener.markers
        state["default_weight"] = math.nan if self.selection.flags.weight_field else 1.0
        state["latest"], state["needs_time"], state["used"] = latest, needs_time, sink.used
        if schema.missing == "reject" and schema.names:
            state["spare_column"] = spare = schema.index.get(schema.target, -1) if schema.target else -1
            state["least_numbers"] = len(schema.names) - (spare >= 0)
        else:
            state["spare_column"], state["tags_count"] = -1, schema.tags_count
            state["least_numbers"] = schema.missing != "zero" or not schema.names
        unread = KEY_IS_UNREAD if KAFKA_KEY in schema.texts else KEY_IS_NEW
        state["key_tag"] = self._tag(KAFKA_KEY) if KAFKA_KEY in schema.texts.tags else unread
        arrays = sink.values, sink.codes, sink.weights, sink.times, sink.offsets
        return Output(state, *arrays, schema.header.absent, self._wanted, *self.texts.arrays())

    def weight(self) -> Target:
        return Target(WEIGHT, SCALARS * self.schema.weighted)

    def noted(self, name: str, reason: str | None, column: int = UNREAD) -> Target:
        """A field of which nothing is to be learned but the reason why it is no feature."""
        return Target(column, SCALARS * (reason is None or self.schema.has_noted(name, reason)))

    def field(self, name: str, is_time: bool = False) -> Target:
        """`is_time` says that the field is declared as a date or a time."""
        schema = self.schema
        use, reason = self.selection.use_of_time(name) if is_time else self.selection.use(name)
        if use is Use.WEIGHT:
            return self.weight()
        if use is Use.TIME or use is Use.DELETE_FLAG:
            return self.noted(name, reason, TIME if use is Use.TIME else DELETE_FLAG)
        if use is Use.NONE:
            return self.noted(name, reason, PASSED if self.selection.prunes(name) else UNREAD)
        if name in schema.texts.tags:
            return self.noted(name, reason, FIRST_TAG - self._tag(name))
        if use is Use.TAG:
            is_noted = self.noted(name, reason).kinds > 0
            return self.noted(name, reason) if name in schema.texts else Target(UNREAD, NULL * is_noted)
        if name in schema.index:
            return Target(schema.index[name], SCALARS)
        if name in schema.texts.free:
            return Target(UNREAD, TEXT | NULL)
        if schema.why_closed and name != schema.target and schema.has_noted(name, schema.why_closed):
            return Target(UNREAD, SCALARS)
        return Target(UNREAD, NULL * schema.has_noted(name, reasons.NULL))

    def _tag(self, name: str) -> int:
        return list(self.schema.texts.tags).index(name)
