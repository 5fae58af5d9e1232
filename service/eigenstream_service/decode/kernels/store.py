"""The steps that every kernel shares: start a row, store one value where its field goes, and end the row.

A value may be one that the general decoder could learn from. The row is then in doubt, and is given up unless it
turns out to be a delete or to fail --where. A step returns False if the message must be given up in any case.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream.fields.limits import MAX_VALUE, MAX_WEIGHT
from eigenstream_service.decode.kernels.interning import AS_FLOAT, AS_JSON, AS_KEY, FORMS, NO_ROOM, intern
from eigenstream_service.decode.kernels.json_tokens import may_hold_object, quoted_number
from eigenstream_service.decode.kernels.machine import byte, word
from eigenstream_service.decode.kernels.numbers import u64
from eigenstream_service.decode.kernels.times import milliseconds_of_number, milliseconds_of_text

# Kinds of value, as bits. A boolean counts as TEXT and a raw float as NUMBER, with one more bit to tell them by.
NUMBER, NULL, TEXT, OBJECT, ARRAY = 1, 2, 4, 8, 16
BOOLEAN, FLOAT = TEXT | 32, NUMBER | 64
SCALARS = NUMBER | NULL | TEXT

# Where a value goes, if not to a column. A string in an UNREAD field could still hold a document with fields that
# are read; one in a PASSED field could not. Null in AFTER is Debezium's delete. Tag t is FIRST_TAG - t.
PASSED, UNREAD, WEIGHT, TIME, DELETE_FLAG, AFTER, FIRST_TAG = range(-1, -8, -1)

# Why a kernel returned.
DONE, MISSED, FULL = range(3)

# Values of `key_tag`, beside a tag's number.
KEY_IS_UNREAD, KEY_IS_NEW = -1, -2

STATE = np.dtype(
    [
        # The rules: --missing-value, also as a float32 holds it, and the latest time allowed, in milliseconds.
        *((name, np.float64) for name in ("marker", "narrow_marker", "default_weight", "latest")),
        # A row needs so many numbers, not counting one in `spare_column` (or -1), but counting tags if `tags_count`.
        *((name, np.int64) for name in ("least_numbers", "spare_column", "tags_count", "needs_time", "key_tag")),
        # The row that is being read.
        *((name, np.float64) for name in ("weight", "time")),
        *((name, np.int64) for name in ("numbers", "in_doubt", "is_deleted")),
        # The message: the row that is being filled, and how many rows failed --where.
        *((name, np.int64) for name in ("row", "left_out")),
        # The messages that are done: the first row not filled, the counts, and whether any code is pending.
        *((name, np.int64) for name in ("used", "accepted", "tombstones", "filtered", "pending")),
    ]
)

_TRUE_IN_QUOTES = int.from_bytes(b'"true"', "little")


class Source(NamedTuple):
    """What a Batch holds beside its values. `keys` has no rows if the records have no keys."""

    data: NDArray[np.uint8]
    keys: NDArray[np.int64]
    timestamps: NDArray[np.int64]
    offsets: NDArray[np.int64]


class Output(NamedTuple):
    """A STATE, the sink's open arrays, and the table of texts.

    Attributes:
        absent: (columns,), what a row starts as.
        wanted: For each of the first tags, how many of its lowest codes pass --where.
    """

    state: Any
    values: NDArray[np.floating]
    codes: NDArray[np.int32]
    weights: NDArray[np.float64]
    times: NDArray[np.float64]
    offsets: NDArray[np.int64]
    absent: NDArray[np.float64]
    wanted: NDArray[np.int64]
    slots: NDArray[np.int32]
    entries: Any
    pool: NDArray[np.uint8]


@kernel(**INNER)
def start_message(out: Output) -> None:
    state = out.state[0]
    state.row, state.left_out = state.used, 0


@kernel(**INNER)
def start_row(out: Output, source: Source, index: int) -> bool:
    """The caller has seen that there is room, and clears the row's values if it may not set them all."""
    state = out.state[0]
    state.weight, state.time = state.default_weight, math.nan if state.needs_time else source.timestamps[index]
    state.numbers = state.in_doubt = state.is_deleted = 0
    for tag in range(out.codes.shape[1]):
        out.codes[state.row, tag] = -1
    if state.key_tag == KEY_IS_UNREAD or not len(source.keys) or source.keys[index, 0] == source.keys[index, 1]:
        return True
    if state.key_tag == KEY_IS_NEW:
        state.in_doubt = 1
        return True
    return _store_tag(out, state.key_tag, AS_KEY, source.data, source.keys[index, 0], source.keys[index, 1])


@kernel(**INNER)
def clear_values(out: Output) -> None:
    row, absent = out.values[out.state[0].row], out.absent
    for column in range(len(row)):
        row[column] = absent[column]


@kernel(**INNER)
def _store_tag(out: Output, tag: int, form: int, data: NDArray[np.uint8], start: int, stop: int) -> bool:
    state = out.state[0]
    code = intern(out.slots, out.entries, out.pool, FORMS * tag + form, data, start, stop)
    out.codes[state.row, tag] = code
    state.pending |= code < -1
    return code != NO_ROOM


@kernel(**ENTRY)
def _time(kind: int, value: float, scale: float, data: NDArray[np.uint8], start: int, stop: int) -> float:
    if kind == TEXT:
        value, _ = quoted_number(data, start, stop)
        if value != value:
            return milliseconds_of_text(data, start + 1, stop - 1)
    return math.nan if kind in (NULL, BOOLEAN) else milliseconds_of_number(value, scale)


@kernel(**INNER)
def is_present(state: Any, value: float) -> bool:
    """Whether a number is a feature's value: neither the marker, nor past the limit, nor NaN."""
    return bool(abs(value) <= MAX_VALUE and value != state.marker and value != state.narrow_marker)


@kernel(**INNER)
def store(
    out: Output,
    column: int,
    kinds: int,
    scale: float,
    kind: int,
    value: float,
    data: NDArray[np.uint8],
    start: int,
    stop: int,
) -> bool:
    """Store a single value, whose bytes are data[start:stop]: JSON, quotes and all, unless it is a FLOAT.

    Args:
        column, kinds: Where the field goes, and the kinds of value in it that teach nothing.
        scale: For TIME, the milliseconds in its unit.
        value: That of a number or a boolean.
    """
    state = out.state[0]
    if kind == TEXT and column != PASSED and may_hold_object(data, start):
        return False
    if column >= 0 or column == WEIGHT:
        if kind == TEXT:
            value, is_sure = quoted_number(data, start, stop)
            if not is_sure:
                return False
        if column == WEIGHT:
            state.weight = math.nan if kind == NULL else value
        elif kind != NULL and is_present(state, value):
            out.values[state.row, u64(column)] = value
            state.numbers += 1
    elif column == UNREAD:
        if kind & NUMBER and not is_present(state, value):
            kind = NULL
    elif column <= FIRST_TAG:
        form = AS_FLOAT if kind == FLOAT else AS_JSON
        if kind != NULL and not _store_tag(out, FIRST_TAG - column, form, data, start, stop):
            return False
        if state.tags_count and kind != NULL:
            state.numbers += is_present(state, value) if kind & NUMBER else stop - start > len('""')
    elif column == TIME:
        state.time = _time(kind, value, scale, data, start, stop) if state.needs_time else state.time
    elif column == DELETE_FLAG:
        is_true = stop - start == 6 and word(data, start) << u64(16) == u64(_TRUE_IN_QUOTES << 16)
        state.is_deleted = (kind == BOOLEAN and value == 1) or (kind == TEXT and is_true)
        if kind == TEXT and not is_true and byte(data, start + 1) != ord("f"):  # it could be "true" with escapes
            return False
    elif column == AFTER:
        state.is_deleted = 1
    state.in_doubt |= not kinds & kind
    return True


@kernel(**INNER)
def end_row(out: Output, source: Source, index: int) -> bool:
    state = out.state[0]
    row = state.row
    if state.is_deleted:
        return True
    for tag in range(len(out.wanted)):
        code = out.codes[row, tag]
        if not 0 <= code < out.wanted[tag]:
            state.left_out += 1
            return bool(code >= -1)
    out.weights[row], out.times[row], out.offsets[row] = state.weight, state.time / 1000, source.offsets[index]
    state.row += 1
    if state.spare_column >= 0:
        state.numbers -= not math.isnan(out.values[row, state.spare_column])
    is_sound = not state.in_doubt and state.numbers >= state.least_numbers and state.time <= state.latest
    return bool(is_sound and 0 <= state.weight <= MAX_WEIGHT)


@kernel(**INNER)
def end_message(out: Output) -> None:
    """A message that gave no row, and lost none to --where, is a delete or a tombstone."""
    state = out.state[0]
    state.accepted += state.row > state.used
    state.tombstones += state.row == state.used and not state.left_out
    state.filtered += state.left_out
    state.used = state.row
