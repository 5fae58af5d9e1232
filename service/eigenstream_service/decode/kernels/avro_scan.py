"""The Avro kernel: it runs the program that avro_program writes for a schema."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import kernel
from eigenstream_service.decode.kernels.machine import ENTRY, INNER, byte, float32_at, float64_at
from eigenstream_service.decode.kernels.powers import EXACT_TENS
from eigenstream_service.decode.kernels.targets import (
    ABSENT,
    DEFAULT_WEIGHT,
    DONE,
    FULL,
    LEAST_NUMBERS,
    MARKER,
    MISSED,
    NARROW_MARKER,
    NULL,
    NUMBER,
    TEXT,
    UNREAD,
    WEIGHT,
)
from eigenstream_service.decode.limits import MAX_MESSAGE_BYTES, MAX_VALUE, MAX_WEIGHT

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

STEP = np.dtype([(name, np.int64) for name in ("op", "column", "kinds", "size", "place")])

# Steps that read a value into `column`, if it is of one of the `kinds`. `size` is that of a FIXED, the
# number of an ENUM's symbols, or a DECIMAL's scale.
DOUBLE, FLOAT, NOTHING, BOOLEAN, FIXED, INTEGER, ENUM, BYTES, STRING, DECIMAL = range(10)
UNION = 10  # go to the branch that follows at this index, of `size`; each is a JUMP
KEY = 11  # if the next map key is the `size` bytes of text at `column`, pass it and the step that follows
ITEM = 12  # if the array or map opened by step `column` has no more items, go to `place`
OPEN = 13  # its `size` holds the items left in the current block
TAKE = 14  # count an item off step `column`
JUMP, FAIL, END = 15, 16, 17

# Entries of `given`, beside the first step of a header's schema.
UNKNOWN, NO_HEADER = -1, -2

_IN_NUMBER = np.isin(np.arange(256), list(b"0123456789+-.eE Infinity"))
_ZERO, _NINE, _MINUS = list(b"09-")


@kernel(**INNER)
def _integer(data: Bytes, at: int) -> tuple[int, int]:
    """A zigzag varint and its end, which is far away if it has more than 63 bits."""
    coded = 0
    for length in range(9):
        part = byte(data, at + length)
        coded |= (part & 127) << (7 * length)
        if part < 128:
            return (coded >> 1) ^ -(coded & 1), at + length + 1
    if byte(data, at + 9) == 1:
        return ((coded >> 1) | 1 << 62) ^ -(coded & 1), at + 10
    return 0, 1 << 60


@kernel(**INNER)
def _is_text(data: Bytes, start: int, stop: int) -> bool:
    """Whether a string is surely not a number in quotes."""
    has_digit = False
    for at in range(start, stop):
        letter = byte(data, at)
        if not _IN_NUMBER[letter] or (letter == _MINUS and has_digit and _ZERO <= byte(data, at - 1) <= _NINE):
            return True
        has_digit |= _ZERO <= letter <= _NINE
    return not has_digit and stop - start < len("Infinity")


@kernel(**INNER)
def _same(data: Bytes, at: int, text: Bytes, start: int, length: int) -> bool:
    for position in range(length):  # noqa: SIM110
        if byte(data, at + position) != byte(text, start + position):
            return False
    return True


@kernel(**INNER)
def _row(data: Bytes, at: int, end: int, place: int, steps: Any, text: Bytes, rules: Floats, row: Floats) -> float:
    """Read one record into `row`. Returns its weight, or NaN for anything doubtful."""
    marker, narrow_marker, weight = rules[MARKER], rules[NARROW_MARKER], rules[DEFAULT_WEIGHT]
    numbers = 0
    while at <= end:
        step = steps[np.uint64(place)]
        op, kind, value = step.op, NUMBER, 0.0
        place += 1
        if op == DOUBLE:
            value, at = float64_at(data, at), at + 8
        elif op == FLOAT:
            value, at = float32_at(data, at), at + 4
        elif op == JUMP:
            place = step.place
            continue
        elif op == NOTHING:
            kind = NULL
        elif op == BOOLEAN:
            value, at = 1.0 * (byte(data, at) != 0), at + 1
        elif op == FIXED:
            kind, at = TEXT, at + step.size
        elif op == OPEN:
            step.size = 0
            continue
        elif op == TAKE or (op == ITEM and steps[step.column].size > 0):
            steps[step.column].size -= op == TAKE
            continue
        elif op >= FAIL:
            return weight if op == END and at == end and numbers >= rules[LEAST_NUMBERS] else math.nan
        else:
            integer, after = _integer(data, at)
            if after > end or (op != INTEGER and integer < 0):
                break
            if op == KEY:
                if integer == step.size and after + integer <= end and _same(data, after, text, step.column, integer):
                    at, place = after + integer, place + 1
                continue
            at = after
            if op == INTEGER:
                value = float(integer)
            elif op == ITEM:
                steps[step.column].size = integer
                place = place if integer else step.place
                continue
            elif op in (UNION, ENUM) and integer >= step.size:
                break
            elif op == UNION:
                place = steps[np.uint64(place + integer)].place
                continue
            elif op == ENUM:
                kind = TEXT
            elif integer > end - at:
                break
            elif op == DECIMAL:
                if not 0 < integer <= 6:  # so few bytes are exact, and the division rounds once
                    break
                unscaled = -(byte(data, at) >> 7)
                for position in range(at, at + integer):
                    unscaled = 256 * unscaled + byte(data, position)
                value, at = unscaled / EXACT_TENS[step.size], at + integer
            elif op == BYTES or _is_text(data, at, at + integer):
                kind, at = TEXT, at + integer
            else:
                break
        if kind == NUMBER and step.column != UNREAD:
            if value != value or value == marker or value == narrow_marker:
                kind = NULL
            elif abs(value) > MAX_VALUE:
                break
            elif step.column >= 0:
                row[np.uint64(step.column)] = value
                numbers += 1
            elif step.column == WEIGHT:
                weight = value
        if not step.kinds & kind:
            break
    return math.nan


@kernel(**ENTRY)
def scan(
    data: Bytes,
    starts: Integers,
    ends: Integers,
    index: int,
    limit: int,
    timestamps: Integers,
    offsets: Integers,
    values: Floats,
    weights: Floats,
    times: Floats,
    sources: Integers,
    used: int,
    rules: Floats,
    given: Integers,
    frames: Integers,
    steps: Any,
    text: Bytes,
) -> tuple[int, int, int, int]:
    """Arguments and results as for json_scan.scan.

    given (n,) says what each record's headers name, and is empty if none has any. frames (schemas, 3)
    holds where a frame starts in `text`, its length, and the first step of its schema.
    """
    tombstones, absent = 0, rules[ABSENT]
    for index in range(index, limit):  # noqa: B020
        at, end = starts[index], ends[index]
        if at < 0:
            tombstones += 1
            continue
        if used == len(times):
            return FULL, index, used, tombstones
        place = given[index] if len(given) else NO_HEADER
        for known in range(len(frames)):
            if place == NO_HEADER and _same(data, at, text, frames[known, 0], frames[known, 1]):
                at, place = at + frames[known, 1], frames[known, 2]
        if place < 0 or end - starts[index] > MAX_MESSAGE_BYTES:
            return MISSED, index, used, tombstones
        row = values[used]
        for column in range(len(row)):
            row[column] = absent
        weight = _row(data, at, end, place, steps, text, rules, row)
        if not 0 <= weight <= MAX_WEIGHT:
            return MISSED, index, used, tombstones
        weights[used], times[used] = weight, timestamps[index] / 1000
        sources[used] = offsets[index]
        used += 1
    return DONE, limit, used, tombstones
