"""The Protobuf kernel: it rewrites messages as JSON text, by the tables that protobuf_tables makes of their types.

Fields are written in the order in which they come, and those that never came are written last, with their defaults.
A field that comes twice, which would have to be merged, is left to the protobuf package.
"""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels import json_writer as writer
from eigenstream_service.decode.kernels.json_writer import CHUNK_BYTES, COLON, FAILED, Bytes, Integers, i64, u64
from eigenstream_service.decode.kernels.machine import byte, float32_at, float64_at, word

# A message's fields are `count` consecutive ones from `first` on, in order of their numbers.
MESSAGE = np.dtype([(name, np.int64) for name in ("shape", "first", "count")])
FIELD = np.dtype(
    [
        ("number", np.int64),
        ("type", np.int64),  # as descriptor.proto numbers them
        ("wire", np.int64),
        ("tag", np.int64),  # for a float of an OBJECT, its tag's two bytes or one, and otherwise -1
        ("slot", np.int64),  # where it is noted as seen. The members of a oneof share one
        ("bracket", np.int64),  # that closes it if it is repeated, or else 0
        ("quoted", np.int64),  # whether an integer is written in quotes
        ("inner", np.int64),  # its message type, or the first of its enum's `symbols`
        ("symbols", np.int64),
        ("key", np.int64),  # the literal that precedes it
        ("key_length", np.int64),
        ("default", np.int64),  # the literal that stands for it if it is absent
        ("default_length", np.int64),  # or -1 if the kernel must fail then
    ]
)

# Shapes. A BARE message is its one field's value, and a PAIR is an entry of a map. The rest each make one number.
OBJECT, BARE, PAIR, DECIMAL, DURATION, MONEY, TIMESTAMP, DATE, TIME_OF_DAY = range(9)

DOUBLE, FLOAT, INT64, UINT64, INT32, FIXED64, FIXED32, BOOL, STRING, GROUP, NESTED, BYTES, UINT32, ENUM = range(1, 15)
SFIXED32, SFIXED64, SINT32, SINT64 = range(15, 19)
VARINT, EIGHT_BYTES, SIZED, FOUR_BYTES, NO_WIRE = 0, 1, 2, 5, 8

_CLOSE_OBJECT, _OPEN_OBJECT = list(b"}{")
_LONGEST_TAG = 5  # bytes, and so is a length


def number_of(shape: int, first: int, second: int, third: int, fourth: int) -> float:
    """What a well-known type stands for, given its fields. Times are in milliseconds, and durations in seconds."""
    if shape == DURATION:
        return float(first) + float(second) / 1e9
    if shape == MONEY:
        return float(second) + float(third) / 1e9
    if shape == TIMESTAMP:
        return float(first) * 1e3 + float(second) / 1e6
    if shape == TIME_OF_DAY:
        return float(3600 * first + 60 * second + third) * 1e3 + float(fourth) / 1e6
    # With years that start in March, a leap day is the last of its year. A month or day of 0 means none is given.
    years, month = divmod(12 * first + max(second, 1) - 3, 12)
    days = 365 * years + years // 4 - years // 100 + years // 400 + (153 * month + 2) // 5 + max(third, 1)
    return float(days - 719_469) * 86_400_000


_number_of = kernel(**INNER)(number_of)


@kernel(**INNER)
def _find(fields: Any, first: int, count: int, last: int, number: int) -> int:
    """The field with this number, or -1. It is nearly always the one after the last."""
    low, high = first, first + count
    guess = last + 1
    while low < high:
        guess = guess if low <= guess < high else (low + high) >> 1
        if fields[u64(guess)].number == number:
            return guess
        low, high = (guess + 1, high) if fields[u64(guess)].number < number else (low, guess)
        guess = last
    return -1


@kernel(**INNER)
def _integer(kind: int, bits: int) -> int:
    if kind == SINT64:
        return writer.zigzag(bits)
    if kind == SINT32:
        return writer.zigzag(bits & 0xFFFFFFFF)
    if kind == INT32 or kind == SFIXED32 or kind == ENUM:
        return (bits << 32) >> 32
    return bits & 0xFFFFFFFF if kind == UINT32 or kind == FIXED32 else bits


@kernel(**INNER)
def _symbol(out: Bytes, to: int, number: int, first: int, count: int, symbols: Integers, literals: Bytes) -> int:
    start = number if 0 <= number < count and symbols[first + number, 0] == number else 0
    for row in range(first + start, first + count):
        if symbols[row, 0] == number:
            return writer.put_literal(out, to, literals, symbols[row, 1], symbols[row, 2])
    return FAILED


@kernel(**INNER)
def _floats(
    data: Bytes, at: int, end: int, out: Bytes, to: int, last: int, stop: int, fields: Any, literals: Bytes,
    seen: Integers, serial: int,
) -> tuple[int, int, int]:  # fmt: skip
    """After field `last`, write on while the next fields are floats and come in order. Returns where it got to.

    `_record` would do the same, but this loop fits in registers.
    """
    while last + 1 < stop:
        field = fields[u64(last + 1)]
        start = at + 1 + (field.tag > 255)
        after = start + (8 if field.type == DOUBLE else 4)
        tag = i64(word(data, at)) & (0xFFFF if field.tag > 255 else 0xFF)
        if tag != field.tag or after > end or seen[u64(field.slot)] == serial:
            break
        keyed = writer.put_literal(out, to, literals, field.key, field.key_length)
        if keyed >= FAILED:
            break
        value = float64_at(data, start) if field.type == DOUBLE else float32_at(data, start)
        seen[u64(field.slot)], at, to, last = serial, after, writer.put_float(out, keyed, value), last + 1
    return at, to, last


@kernel(**INNER)
def _record(
    data: Bytes, at: int, end: int, out: Bytes, to: int, current: int, messages: Any, fields: Any, symbols: Integers,
    literals: Bytes, stack: Integers, seen: Integers,
) -> int:  # fmt: skip
    """`stack` has a row for each enclosing message. Its first row holds the fields of a well-known type, and counts
    the messages opened so far. `seen[depth, slot]` is that count for the last message that had the field.
    """
    depth, serial, last, written, packed_end, span, strangers = 1, 0, -1, 0, 0, 0, False
    while to <= len(out) - writer.SLACK and at <= end:
        message = messages[u64(current)]
        if not serial:
            serial = stack[0, 0] = stack[0, 0] + 1
            last, written = -1, 0
            if message.shape == OBJECT:
                to = writer.put_byte(out, to, _OPEN_OBJECT)
            elif message.shape >= DECIMAL:
                stack[0, 1] = stack[0, 2] = stack[0, 3] = stack[0, 4] = 0

        if last < 0 or not fields[u64(last)].bracket:
            before, stop = max(last, message.first - 1), message.first + message.count
            at, to, reached = _floats(data, at, end, out, to, before, stop, fields, literals, seen[depth], serial)
            last, written = reached if reached > before else last, written + reached - before

        if at == end:
            if last >= 0 and fields[u64(last)].bracket:
                to = writer.close(out, to, fields[u64(last)].bracket)
            for absent in range(message.first, message.first + message.count * (written < message.count)):
                field = fields[u64(absent)]
                if field.default_length and seen[depth, field.slot] != serial:
                    if field.default_length < 0:
                        return FAILED
                    to = writer.put_literal(out, to, literals, field.default, field.default_length)
            if to >= FAILED:
                break
            if message.shape == OBJECT:
                to = writer.close(out, to, _CLOSE_OBJECT)
            elif message.shape == DECIMAL:
                to = writer.put_decimal(out, to, data, span, stack[0, 1], stack[0, 3])
            elif message.shape > DECIMAL:
                value = _number_of(message.shape, stack[0, 1], stack[0, 2], stack[0, 3], stack[0, 4])
                to = writer.put_date(out, to, value) if message.shape >= TIMESTAMP else writer.put_float(out, to, value)
            if depth == 1:
                return FAILED if strangers and not written else to
            depth -= 1
            current, end, last = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            serial, written = stack[depth, 3], stack[depth, 4]
            continue

        # The next value: its field, its bits or length, and where it starts.
        found, wire, start = last, fields[u64(max(last, 0))].wire, at
        if at >= packed_end:
            tag, start = byte(data, at), at + 1
            if tag >= 128:
                tag, start = writer.varint(data, at)
            if start > min(end, at + _LONGEST_TAG) or not 8 <= tag < 1 << 32:
                break
            found, wire = _find(fields, message.first, message.count, last, tag >> 3), tag & 7
        if wire == EIGHT_BYTES or wire == FOUR_BYTES:
            bits, stop = i64(word(data, start)), start + (8 if wire == EIGHT_BYTES else 4)
        elif wire == VARINT or wire == SIZED:
            bits, stop = writer.varint(data, start)
            if wire == SIZED:
                if stop > start + _LONGEST_TAG:
                    break
                start, stop = stop, stop + bits
        else:
            break
        if stop > (packed_end if at < packed_end else end):
            break
        at = stop
        if found < 0:
            if message.shape == PAIR:
                break
            strangers = True
            continue

        field = fields[u64(found)]
        if found != last or not field.bracket:
            if seen[depth, field.slot] == serial or (message.shape == PAIR and field.number != written + 1):
                break
            if last >= 0 and fields[u64(last)].bracket:
                to = writer.close(out, to, fields[u64(last)].bracket)
            seen[depth, field.slot], last, written = serial, found, written + 1
            to = writer.put_literal(out, to, literals, field.key, field.key_length)
            if to >= FAILED:
                break

        kind, before = field.type, to
        if wire != field.wire:  # which is right only for numbers that are packed
            if wire != SIZED or not field.bracket or field.wire == NO_WIRE or not bits:
                break
            size = 8 if kind == DOUBLE else 4
            if kind <= FLOAT and bits % size == 0:
                to = writer.put_floats(out, to, data, start, bits // size, size)
            else:
                at, packed_end = start, stop
        elif kind <= FLOAT:
            to = writer.put_float(out, to, float64_at(data, start) if kind == DOUBLE else float32_at(data, start))
        elif kind == NESTED:
            if depth + 1 == len(stack):
                break
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = current, end, last
            stack[depth, 3], stack[depth, 4] = serial, written
            depth, current, at, end, serial = depth + 1, field.inner, start, stop, 0
            continue
        elif kind == STRING:
            to = writer.put_string(out, to, data, start, bits)
        elif kind == BYTES:
            to, span = writer.put_bytes(out, to, data, start, bits), start
        elif kind == BOOL:
            to = writer.put_boolean(out, to, bits != 0)
        else:
            bits = _integer(kind, bits)
            if kind == ENUM:
                to = _symbol(out, to, bits, field.inner, field.symbols, symbols, literals)
            else:
                to = writer.put_integer(out, to, bits, kind != UINT64 and kind != FIXED64, field.quoted != 0)
        if message.shape >= PAIR and to < FAILED:
            if message.shape > PAIR:
                stack[0, field.number], to = bits, before
            elif field.number == 1:
                writer.put_byte(out, to - 1, COLON)
    return FAILED


@kernel(**ENTRY)
def rewrite(
    data: Bytes, starts: Integers, ends: Integers, entries: Integers, index: int, out: Bytes, text_starts: Integers,
    text_ends: Integers, messages: Any, fields: Any, symbols: Integers, literals: Bytes, stack: Integers,
    seen: Integers,
) -> int:  # fmt: skip
    """As avro_rewrite.rewrite, where `entries` holds each record's message type."""
    to = 0
    while index < len(starts) and to < CHUNK_BYTES:
        if entries[index] >= 0:
            at, end = starts[index], ends[index]
            stop = _record(data, at, end, out, to, entries[index], messages, fields, symbols, literals, stack, seen)
            to = writer.finish_record(text_starts, text_ends, index, to, stop)
        index += 1
    return index
