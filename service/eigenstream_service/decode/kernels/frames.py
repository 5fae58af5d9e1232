"""The kernel that sorts a batch's records by the schema that they name. formats/framing.py has the layout."""

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels.json_writer import FAILED, Bytes, Integers, i64, u64, varint, zigzag
from eigenstream_service.decode.kernels.machine import byte, word

# Schemas in one batch. Records that name further ones are read by the general path.
MAX_SCHEMAS = 512
SLOTS = 4 * MAX_SCHEMAS


@kernel(**INNER)
def _frame_length(data: Bytes, at: int, end: int) -> int:
    if at >= end or byte(data, at) > 1:
        return 0
    length = 5 + 12 * byte(data, at)
    return length if at + length <= end else 0


@kernel(**INNER)
def _after_indexes(data: Bytes, at: int, end: int) -> int:
    bits, at = varint(data, at)
    for _ in range(zigzag(bits)):
        if at > end:
            return FAILED
        at = varint(data, at)[1]
    return at


@kernel(**INNER)
def _same(data: Bytes, left: int, right: int, length: int) -> bool:
    for done in range(0, length, 8):
        if (word(data, left + done) ^ word(data, right + done)) << u64(8 * max(0, done + 8 - length)):
            return False
    return True


@kernel(**ENTRY)
def sort_by_schema(
    data: Bytes, starts: Integers, ends: Integers, headers: Integers, indexed: bool, codes: Integers,
    names: Integers, slots: Integers,
) -> int:  # fmt: skip
    """Move `starts` past any frame, and number the distinct frames in `codes`. Returns how many there are.

    Args:
        headers: `Batch.schema_ids`, or no rows.
        indexed: Whether message indexes follow a frame, and count as part of it.
        codes: (n,). A record with -1 is passed over, and one that is not numbered gets -1.
        names: (MAX_SCHEMAS, 2), for the start and end of each frame. That of a record with none is empty.
        slots: (SLOTS,), all -1: a hash table of the codes.
    """
    count = 0
    for index in range(len(starts)):
        if codes[index] < 0:
            continue
        if len(headers) and _frame_length(data, headers[index, 0], headers[index, 1]):
            at, stop = headers[index, 0], headers[index, 1]
        else:
            at = starts[index]
            stop = at + _frame_length(data, at, ends[index])
            if indexed and stop > at:
                stop = _after_indexes(data, stop, ends[index])
            if stop > ends[index]:
                codes[index] = -1
                continue
            starts[index] = stop
        head = word(data, at) << u64(8 * max(0, 8 - (stop - at))) if stop > at else u64(0)
        slot = i64(((head ^ head >> u64(32)) * np.uint64(0x9E3779B97F4A7C15)) >> u64(40)) & (SLOTS - 1)
        while slots[slot] >= 0:
            known = names[slots[slot], 0]
            if names[slots[slot], 1] - known == stop - at and _same(data, known, at, stop - at):
                break
            slot = (slot + 1) & (SLOTS - 1)
        if slots[slot] < 0 and count < MAX_SCHEMAS:
            slots[slot], names[count, 0], names[count, 1] = count, at, stop
            count += 1
        codes[index] = slots[slot]
    return count
