"""The Avro kernel: it rewrites records as JSON text, by the steps that avro_steps makes of their schemas."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels import json_writer as writer
from eigenstream_service.decode.kernels.json_writer import CHUNK_BYTES, COLON, FAILED, Bytes, Integers, u64
from eigenstream_service.decode.kernels.machine import byte, float32_at, float64_at

# A step copies its literal, does its op, and goes to step `next`.
STEP = np.dtype([(name, np.int64) for name in ("op", "literal", "length", "next", "size", "other")])

DOUBLE, FLOAT, BOOLEAN = range(3)
NOTHING = 3
CALL = 4  # run the steps of a record, from `other` on, first
RETURN = 5  # close the record
FAIL = 6
NEXT_ITEM = 7  # go to `other` for each item of an array or map, and then close it with the bracket `size`
FIRST_ITEM = 8
# These two take `size` bytes, or a length and then its bytes if `size` is -1.
BYTES = 9
DECIMAL = 10  # its scale is `other`, or if that is -1 what the last SCALE read
# The rest start with a varint.
INTEGER, STRING, KEY, SCALE = range(11, 15)
WRAPPED = 15  # an integer that closes the object which its literal opens
BRANCH = 16  # of a union or an enum: there are `size`, and their steps are listed from `branches[other]` on

_CLOSE_OBJECT = ord("}")


@kernel(**INNER)
def _record(
    data: Bytes, at: int, end: int, out: Bytes, to: int, place: int, steps: Any, branches: Integers, literals: Bytes,
    stack: Integers,
) -> int:  # fmt: skip
    """`stack` holds, for each open record, the step to return to, and for each array the items left in its block."""
    depth = scale = 0
    while place >= 0:
        step = steps[u64(place)]
        # Steps are made last to first, so counting down spares a run of doubles the wait for each one's `next`.
        while step.op == DOUBLE and step.next == place - 1 and place and at + 8 <= end and to < FAILED:
            to = writer.put_literal(out, to, literals, step.literal, step.length)
            to = writer.put_float(out, to, float64_at(data, at)) if to < FAILED else to
            at, place = at + 8, place - 1
            step = steps[u64(place)]
        op, place = step.op, step.next
        to = writer.put_literal(out, to, literals, step.literal, step.length)
        if to >= FAILED or at > end or depth == len(stack):
            return FAILED
        if op == DOUBLE:
            to, at = writer.put_float(out, to, float64_at(data, at)), at + 8
        elif op == FLOAT:
            to, at = writer.put_float(out, to, float32_at(data, at)), at + 4
        elif op == BOOLEAN:
            to, at = writer.put_boolean(out, to, byte(data, at) != 0), at + 1
        elif op == NOTHING:
            pass
        elif op == CALL:
            stack[depth] = place
            depth, place = depth + 1, step.other
        elif op == RETURN:
            to, depth, place = writer.close(out, to, _CLOSE_OBJECT), depth - 1, stack[depth - 1]
        elif op == FAIL:
            return FAILED
        elif op <= FIRST_ITEM:
            depth += op == FIRST_ITEM
            left = 0 if op == FIRST_ITEM else stack[depth - 1]
            if not left:
                bits, at = writer.varint(data, at)
                left = abs(writer.zigzag(bits))
                if bits & 1 and at <= end:  # a negative count is followed by the block's size
                    at = writer.varint(data, at)[1]
                if not 0 <= left <= 16 * (end - at) + 16:
                    return FAILED
            item = steps[u64(step.other)]
            if not left:
                to, depth = writer.close(out, to, step.size), depth - 1
            elif item.op <= FLOAT:
                size = 8 if item.op == DOUBLE else 4
                if at + left * size > end:
                    return FAILED
                to, at = writer.put_floats(out, to, data, at, left, size), at + left * size
                stack[depth - 1], place = 0, item.next
            else:
                stack[depth - 1], place = left - 1, step.other
        else:
            number = step.size
            if op >= INTEGER or number < 0:
                bits, at = writer.varint(data, at)
                number = writer.zigzag(bits)
            if op == BRANCH:
                if not 0 <= number < step.size:
                    return FAILED
                place = branches[u64(step.other + number)]
            elif op == INTEGER or op == WRAPPED:
                to = writer.put_integer(out, to, number, True, False)
                to = writer.close(out, to, _CLOSE_OBJECT) if op == WRAPPED else to
            elif op == SCALE:
                scale = number
            elif not 0 <= number <= end - at:
                return FAILED
            else:
                if op == BYTES:
                    to = writer.put_bytes(out, to, data, at, number)
                elif op == DECIMAL:
                    to = writer.put_decimal(out, to, data, at, number, scale if step.other < 0 else step.other)
                else:
                    to = writer.put_string(out, to, data, at, number)
                if op == KEY and to < FAILED:
                    writer.put_byte(out, to - 1, COLON)
                at += number
    return to if at == end else FAILED


@kernel(**ENTRY)
def rewrite(
    data: Bytes, starts: Integers, ends: Integers, entries: Integers, index: int, out: Bytes, text_starts: Integers,
    text_ends: Integers, steps: Any, branches: Integers, literals: Bytes, stack: Integers,
) -> int:  # fmt: skip
    """Rewrite records from `index` on, until about CHUNK_BYTES are written. Returns the first that is left.

    `entries` (n,) holds the first step for each record, or -1 to leave its text as it is.
    """
    to = 0
    while index < len(starts) and to < CHUNK_BYTES:
        if entries[index] >= 0:
            stop = _record(data, starts[index], ends[index], out, to, entries[index], steps, branches, literals, stack)
            to = writer.finish_record(text_starts, text_ends, index, to, stop)
        index += 1
    return index
