"""A hash table from the bytes of a tag's value to its code, so that kernels need no Python for text.

The table is only a cache. A kernel adds a new value as pending, and Python later gives it its code.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels.machine import byte, word
from eigenstream_service.decode.kernels.numbers import i64, u64

# How a value's bytes are written: as JSON, as a little-endian float of 4 or 8 bytes, or as a Kafka key.
AS_JSON, AS_FLOAT, AS_KEY, FORMS = range(4)

# `kind` is FORMS * tag + form. Entry 0 holds no value: its `code` counts the entries, and its `start` the pool's bytes.
ENTRY_TYPE = np.dtype([(name, np.int32) for name in ("kind", "start", "length", "code")])

# Codes below -1 are pending: entry e has the code -1 - e.
NO_ROOM = -(1 << 30)


@kernel(**INNER)
def short_word(data: NDArray[np.uint8], at: int, stop: int) -> Any:
    """The 8 bytes at `at`, with zeros for those from `stop` on."""
    spare = u64(8 * max(0, at + 8 - stop))
    return word(data, at) << spare >> spare


@kernel(**INNER)
def first_slot(data: NDArray[np.uint8], at: int, stop: int, seed: int, slots: int) -> int:
    """Where the search for data[at:stop] starts, in a table of this many slots."""
    mixed = u64(seed)
    while at < stop:
        mixed = (mixed ^ (mixed >> u64(29)) ^ short_word(data, at, stop)) * u64(0x9E3779B97F4A7C15)
        at += 8
    return int(i64(((mixed >> u64(32)) * u64(slots)) >> u64(32)))


@kernel(**ENTRY)
def intern(
    slots: NDArray[np.int32],
    entries: Any,
    pool: NDArray[np.uint8],
    kind: int,
    data: NDArray[np.uint8],
    at: int,
    stop: int,
) -> int:
    """The code of data[at:stop], or NO_ROOM. `slots` has a power of two of them, and more than `entries`."""
    length = stop - at
    slot = first_slot(data, at, stop, kind, len(slots))
    while slots[slot]:
        entry = entries[slots[slot]]
        if entry.kind == kind and entry.length == length:
            start, done = i64(entry.start), 0
            while done < length and short_word(data, at + done, stop) == short_word(pool, start + done, start + length):
                done += 8
            if done >= length:
                return int(entry.code)
        slot = (slot + 1) & (len(slots) - 1)

    totals = entries[0]
    if totals.code + 1 == len(entries) or totals.start + length + 8 > len(pool):
        return NO_ROOM
    for position in range(length):
        pool[totals.start + position] = byte(data, at + position)
    totals.code += 1
    slots[slot] = totals.code
    entry = entries[totals.code]
    entry.kind, entry.start, entry.length, entry.code = kind, totals.start, length, -1 - totals.code
    totals.start += length
    return int(entry.code)
