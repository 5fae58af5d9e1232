"""What a kernel may do with each field on its own, given what the general decoder knows by now."""

import math

import numpy as np

from eigenstream_service.decode.limits import MAX_FIELDS
from eigenstream_service.decode.schema import flatten
from eigenstream_service.decode.schema.columns import Columns
from eigenstream_service.decode.schema.flatten import Flattener
from eigenstream_service.decode.schema.selection import Selection

# Kinds of value, as bits. NUMBER covers booleans and numbers in quotes; NULL covers NaN and --missing-value.
NUMBER, NULL, TEXT, OBJECT, ARRAY = 1, 2, 4, 8, 16
SCALARS = NUMBER | NULL | TEXT

# Where a number goes, if not to a column. A DROPPED one is still checked for size; an UNREAD one is not.
WEIGHT, DROPPED, UNREAD = -1, -2, -3

# A kernel knows too few fields for a record of them to pass the limit that the general decoder checks.
MAX_NODES = MAX_FIELDS // 2 - 8

# Why a kernel returned.
DONE, MISSED, FULL = 0, 1, 2

# The entries of `Targets.rules`.
MARKER, NARROW_MARKER, ABSENT, DEFAULT_WEIGHT, LEAST_NUMBERS = range(5)


class Targets:
    def __init__(self, flattener: Flattener, selection: Selection, columns: Columns) -> None:
        self.flattener = flattener
        self.selection = selection
        self.columns = columns
        # Features never change under --missing reject, and no other rule depends on how many there are.
        least = {"zero": 0, "mean": 1, "reject": len(columns.names)}[columns.missing]
        absent = 0.0 if columns.missing == "zero" else math.nan
        self.rules = np.array([*flattener.markers, absent, math.nan if flattener.weight_field else 1.0, least])

    def weight(self) -> tuple[int, int]:
        return WEIGHT, NUMBER if self.columns.weighted else 0

    def field(self, name: str) -> tuple[int, int]:
        """Where the field's number goes, and the kinds of value in it that would teach nothing new.

        What is returned once stays true, though a later answer may allow more.
        """
        columns = self.columns
        if name == self.flattener.weight_field:
            return self.weight()
        if reason := self.selection.reason_to_ignore(name):
            return UNREAD, SCALARS if columns.has_noted(name, reason) else 0
        if name in columns.index:
            return columns.index[name], NULL | TEXT if name in columns.watch.young else SCALARS
        kinds = NULL * columns.has_noted(name, flatten.NULL) | TEXT * columns.has_noted(name, flatten.TEXT)
        return DROPPED, kinds | NUMBER * (columns.missing == "reject" and columns.has_noted(name, flatten.LATE))
