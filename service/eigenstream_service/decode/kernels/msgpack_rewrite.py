"""The MessagePack kernel: it rewrites records as JSON text."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels import json_writer as writer
from eigenstream_service.decode.kernels.json_writer import CHUNK_BYTES, COLON, FAILED, Bytes, Integers, u64
from eigenstream_service.decode.kernels.machine import byte

_u32: Any = np.uint32

_OTHER, _UNSIGNED, _SIGNED, _STRING, _FLOAT, _NIL, _BOOLEAN, _ARRAY, _MAP, _BINARY, _EXTENSION = range(11)
_OPEN_ARRAY, _OPEN_OBJECT, _CLOSE_ARRAY, _CLOSE_OBJECT = list(b"[{]}")
_DOUBLE = 0xCB
_TIMESTAMP = 255  # the type of the one extension that the format defines
_LAST_SECOND = 2**33  # in 2242. Up to here a time in microseconds is an exact float


def _first_bytes() -> Integers:
    """For each first byte: the kind of value, the bytes of a number or length that follow, and else that number."""
    rows = [(_UNSIGNED, 0, number) for number in range(128)]
    rows += [(kind, 0, size) for kind, most in ((_MAP, 16), (_ARRAY, 16), (_STRING, 32)) for size in range(most)]
    rows += [(_NIL, 0, 0), (_OTHER, 0, 0), (_BOOLEAN, 0, 0), (_BOOLEAN, 0, 1)]
    rows += [(kind, width, 0) for kind in (_BINARY, _EXTENSION) for width in (1, 2, 4)]
    rows += [(_FLOAT, 4, 0), (_FLOAT, 8, 0)]
    rows += [(kind, width, 0) for kind in (_UNSIGNED, _SIGNED) for width in (1, 2, 4, 8)]
    rows += [(_EXTENSION, 0, size) for size in (1, 2, 4, 8, 16)]
    rows += [(_STRING, 1, 0), (_STRING, 2, 0), (_STRING, 4, 0), (_ARRAY, 2, 0), (_ARRAY, 4, 0), (_MAP, 2, 0)]
    return np.array([*rows, (_MAP, 4, 0), *((_SIGNED, 0, number) for number in range(-32, 0))])


_FIRST_BYTES = _first_bytes()


@kernel(**INNER)
def _big_endian(data: Bytes, at: int, width: int, signed: bool) -> int:
    bits = 0
    for place in range(8):  # which the compiler makes one load
        bits = bits << 8 | byte(data, at + place)
    return bits >> (64 - 8 * width) if signed else int(writer.i64(u64(bits) >> u64(64 - 8 * width)))


@kernel(**INNER)
def _put_timestamp(out: Bytes, to: int, data: Bytes, at: int, size: int) -> int:
    """Rounded to a microsecond, as a datetime is."""
    if size == 12:
        nanoseconds, seconds = _big_endian(data, at, 4, False), _big_endian(data, at + 4, 8, True)
    elif size == 8 or size == 4:
        bits = _big_endian(data, at, size, False)
        nanoseconds, seconds = (bits >> 34) & (2**30 - 1), bits & (2**34 - 1)
    else:
        return FAILED
    if nanoseconds >= 10**9 or not -_LAST_SECOND < seconds < _LAST_SECOND:
        return FAILED
    return writer.put_date(out, to, (seconds * 10**6 + (nanoseconds + 500) // 1000) / 1000)


@kernel(**INNER)
def _record(data: Bytes, at: int, end: int, out: Bytes, to: int, stack: Integers) -> int:
    """`left` counts the values and keys still to come in the open container. `stack` has those of the outer ones."""
    depth, left, in_map = 0, 1, False
    while at < end and to <= len(out) - writer.SLACK:
        first = byte(data, at)
        if first == _DOUBLE and left > 1 and not (in_map and left & 1 == 0):  # the commonest value, by a short way
            to = writer.put_float(out, to, u64(_big_endian(data, at + 1, 8, False)).view(np.float64))
            at, left = at + 9, left - 1
            continue
        kind, width, number = _FIRST_BYTES[u64(first), 0], _FIRST_BYTES[u64(first), 1], _FIRST_BYTES[u64(first), 2]
        if width:
            number = _big_endian(data, at + 1, width, kind == _SIGNED)
        at, left = at + 1 + width, left - 1
        is_key = in_map and left & 1 == 1
        if kind == _OTHER or (is_key and kind > _STRING):
            break
        if kind == _FLOAT:
            value = u64(number).view(np.float64) if width == 8 else _u32(number).view(np.float32)
            to = writer.put_float(out, to, value)
        elif kind <= _SIGNED:
            to = writer.put_integer(out, to, number, kind == _SIGNED, is_key)
        elif kind == _NIL:
            to = writer.put_null(out, to)
        elif kind == _BOOLEAN:
            to = writer.put_boolean(out, to, number != 0)
        elif number > end - at - (kind == _EXTENSION):
            break
        elif kind == _ARRAY or kind == _MAP:
            if depth == len(stack):
                break
            stack[depth] = 2 * left + in_map
            depth, left, in_map = depth + 1, number << (kind == _MAP), kind == _MAP
            to = writer.put_byte(out, to, _OPEN_OBJECT if in_map else _OPEN_ARRAY)
        else:
            at += kind == _EXTENSION
            if kind == _STRING:
                to = writer.put_string(out, to, data, at, number)
            elif kind == _EXTENSION and byte(data, at - 1) == _TIMESTAMP:
                to = _put_timestamp(out, to, data, at, number)
            else:
                to = writer.put_bytes(out, to, data, at, number)
            at += number
        if to >= FAILED:
            break
        if is_key:
            writer.put_byte(out, to - 1, COLON)
        while not left:
            if not depth:
                return to if at == end else FAILED
            to, depth = writer.close(out, to, _CLOSE_OBJECT if in_map else _CLOSE_ARRAY), depth - 1
            left, in_map = stack[depth] >> 1, stack[depth] & 1 == 1
    return FAILED


@kernel(**ENTRY)
def rewrite(
    data: Bytes, starts: Integers, ends: Integers, entries: Integers, index: int, out: Bytes, text_starts: Integers,
    text_ends: Integers, stack: Integers,
) -> int:  # fmt: skip
    """As avro_rewrite.rewrite. The format has no schemas, so only the sign of `entries` matters."""
    to = 0
    while index < len(starts) and to < CHUNK_BYTES:
        if entries[index] >= 0:
            stop = _record(data, starts[index], ends[index], out, to, stack)
            to = writer.finish_record(text_starts, text_ends, index, to, stop)
        index += 1
    return index
