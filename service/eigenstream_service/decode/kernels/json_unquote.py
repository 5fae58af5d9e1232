"""Rewrites JSON messages so that a document inside a string stands there as an object, which the kernel can read.

It checks only that the object's brackets close where the string does. The JSON kernel checks the rest.
"""

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.formats.rewriting import JsonText
from eigenstream_service.decode.kernels.json_nodes import Bytes
from eigenstream_service.decode.kernels.json_tokens import may_hold_object, string_end
from eigenstream_service.decode.kernels.json_writer import RAW_FLOAT
from eigenstream_service.decode.kernels.machine import byte
from eigenstream_service.records import PADDING

# Rewritten at a time. What follows a message that the kernel gives up is rewritten again, so this is small.
_CHUNK_BYTES = 1 << 18

_QUOTE, _BACKSLASH, _OPEN_OBJECT, _CLOSE_OBJECT, _SPACE, _U, _ZERO = list(b'"\\{} u0')
_UNESCAPED = np.zeros(256, np.uint8)
_UNESCAPED[list(b'"\\/nrt')] = list(b'"\\/\n\r\t')
_HEX = np.zeros(256, np.uint8)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def unquoted(text: JsonText, index: int) -> JsonText:
    """The messages from `index` on, or as many of them as make one chunk."""
    size = max(_CHUNK_BYTES, int(text.ends[index] - text.starts[index]))
    data, starts, ends = np.empty(size + PADDING, np.uint8), np.empty_like(text.starts), np.empty_like(text.ends)
    stop = _unquote(text.data, text.starts, text.ends, text.raw_floats, index, text.stop, data, starts, ends)
    data.flags.writeable = False
    return JsonText(data, starts, ends, stop, text.raw_floats)


@kernel(**INNER)
def _object(data: Bytes, at: int, stop: int, out: Bytes, used: int) -> int:
    """Write what the string data[at:stop] holds. Returns where that ends, or -1 if it is not one object."""
    first, depth, in_string, is_escaped = used, 0, False, False
    at, stop = at + 1, stop - 1
    while at < stop:
        letter, step = byte(data, at), 1
        if letter == _BACKSLASH and byte(data, at + 1) != _U:
            letter, step = _UNESCAPED[byte(data, at + 1)], 2
        elif letter == _BACKSLASH:
            if byte(data, at + 2) == byte(data, at + 3) == _ZERO and _HEX[byte(data, at + 4)] < 8:
                letter, step = 16 * _HEX[byte(data, at + 4)] + _HEX[byte(data, at + 5)], 6
            elif is_escaped:
                return -1  # otherwise the escape of a character past ASCII can stay as it is
        if letter <= RAW_FLOAT or (depth == 0 and used > first and letter > _SPACE):
            return -1
        if is_escaped:
            is_escaped = False
        elif in_string:
            is_escaped, in_string = letter == _BACKSLASH, letter != _QUOTE
        else:
            in_string = letter == _QUOTE
            depth += (letter == _OPEN_OBJECT) - (letter == _CLOSE_OBJECT)
        out[used] = letter
        at, used = at + step, used + 1
    opens = out[first] == _OPEN_OBJECT and (out[first + 1] == _QUOTE or out[first + 1] <= _SPACE)
    return used if opens and depth == 0 else -1


@kernel(**ENTRY)
def _unquote(
    data: Bytes,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    raw_floats: bool,
    index: int,
    limit: int,
    out: Bytes,
    new_starts: NDArray[np.int64],
    new_ends: NDArray[np.int64],
) -> int:
    """Returns the first message for which there was no room. None grows longer."""
    used = 0
    while index < limit and used + ends[index] - starts[index] + PADDING <= len(out):
        at, end = starts[index], ends[index]
        new_starts[index] = used if at >= 0 else -1
        while at < end:
            letter, stop = byte(data, at), at + 1
            if letter == _QUOTE:
                stop = string_end(data, at, end)
                written = _object(data, at, stop, out, used) if stop > 0 and may_hold_object(data, at) else -1
                if written > 0:
                    at, used = stop, written
                    continue
                stop = stop if stop > 0 else end
            elif raw_floats and letter == RAW_FLOAT:
                stop = at + 9
            elif letter <= 1:  # Schema Registry framing
                stop = at + 5 + 12 * letter
            for position in range(at, min(stop, end)):
                out[used] = byte(data, position)
                used += 1
            at = stop
        new_ends[index] = used if end >= 0 else -1
        index += 1
    for position in range(used, used + PADDING):
        out[position] = 0
    return index
