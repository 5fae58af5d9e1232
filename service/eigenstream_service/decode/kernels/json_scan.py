"""The JSON kernel: a validating parser that follows a tree of the fields it has been shown.

Each node remembers the two members that have come after it, so a key usually costs one comparison. When
both guesses fail, the key is looked up by hash, so order, spacing and absent keys need no relearning.

Every function takes positions in `data` and returns -1 for anything doubtful. They may read up to
records.PADDING bytes past `end`, but a message is accepted only if its text stops exactly there.
"""

import codecs
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream.fields.limits import MAX_DEPTH, MAX_MESSAGE_ROWS, MAX_VALUE
from eigenstream_service.decode.kernels.json_nodes import (
    ALONE,
    ANYTHING,
    DECIMAL,
    IN_COMPANY,
    INDICES,
    NOWHERE,
    PREFIX,
    PREFIX_LENGTH,
    REQUIRED,
    ROOT,
    SEVERAL,
    SUFFIX,
    SUFFIX_LENGTH,
    TIME_SCALES,
    VALUES,
    Bytes,
    find_slot,
    matches,
)
from eigenstream_service.decode.kernels.json_tokens import base64_decimal, skip_space, string_end
from eigenstream_service.decode.kernels.json_writer import RAW_FLOAT
from eigenstream_service.decode.kernels.machine import byte, differences, float64_at, non_digits, trailing_zeros, word
from eigenstream_service.decode.kernels.numbers import i64, number, short_number, u64
from eigenstream_service.decode.kernels.store import (
    ARRAY,
    BOOLEAN,
    DONE,
    FLOAT,
    FULL,
    MISSED,
    NULL,
    NUMBER,
    OBJECT,
    PASSED,
    TEXT,
    TIME,
    Output,
    Source,
    clear_values,
    end_message,
    end_row,
    is_present,
    start_message,
    start_row,
    store,
)
from eigenstream_service.decode.limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_CELLS

_QUOTE, _COMMA, _COLON, _MINUS = list(b'",:-')
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = list(b"{}[]")
_NULL, _TRUE, _FALSE, _NAN, _INFINITY = (
    int.from_bytes(text, "little") for text in (b"null", b"true", b"false", b"NaN", b"Infinity")
)
_BYTE_ORDER_MARK = int.from_bytes(codecs.BOM_UTF8, "little")


class Tree(NamedTuple):
    """The shapes, the NODEs, a hash table of the nodes by parent and key, and the text of keys and prefixes."""

    shapes: NDArray[np.int64]
    nodes: Any
    slots: NDArray[np.uint32]
    text: Bytes


@kernel(**INNER)
def _number(data: Bytes, at: int, raw_floats: bool) -> tuple[float, int]:
    if raw_floats and byte(data, at) == RAW_FLOAT:
        return float64_at(data, at + 1), at + 9
    return number(data, at, False)


@kernel(**INNER)
def _run(data: Bytes, at: int, end: int, raw_floats: bool, current: int, keyed: int, tree: Tree, out: Output) -> Any:
    """After the value of `current`, read on while plain numbers follow in the expected order.

    `_row` would do the same, but this loop fits in registers. Returns the position and the node reached.
    """
    nodes, state = tree.nodes, out.state[0]
    serial, marker, narrow_marker = nodes[NOWHERE].seen, state.marker, state.narrow_marker
    row, count = out.values[state.row], 0
    while byte(data, at) == _COMMA:
        following = nodes[u64(current)].next
        node, start = nodes[following], at + 1
        if not node.plain or node.seen == serial:
            break
        if keyed:
            start = skip_space(data, start, end)
            length = i64(node.length)
            if trailing_zeros(differences(data, start, tree.text, node.key)) < length:
                break
            start += length + 1
            if byte(data, start - 1) != _COLON:
                break
        start = skip_space(data, start, end)
        if start >= end:
            break
        if raw_floats and byte(data, start) == RAW_FLOAT:
            value, stop = float64_at(data, start + 1), start + 9
        else:
            value, stop = short_number(data, start, False)
        if u64(stop) >= u64(end) or not abs(value) <= MAX_VALUE or value == marker or value == narrow_marker:
            break
        node.seen, row[u64(node.column)] = serial, value
        at, current, count = stop, i64(following), count + 1
    state.numbers += count
    return at, current


@kernel(**INNER)
def _scalar(data: Bytes, at: int, end: int, raw_floats: bool) -> tuple[int, float, int]:
    """The kind and value of what is at `at`, and where it ends."""
    first = byte(data, at)
    if first == _QUOTE:
        return TEXT, 0.0, string_end(data, at, end)
    if first <= _COLON:
        value, stop = _number(data, at, raw_floats)
        if stop < 0 and first == _MINUS and word(data, at + 1) == u64(_INFINITY):
            return NUMBER, -math.inf, at + 9
        return FLOAT if first == RAW_FLOAT else NUMBER, value, stop
    letters = i64(word(data, at))
    if letters & 0xFFFFFFFF == _NULL:
        return NULL, 0.0, at + 4
    if letters & 0xFFFFFFFF == _TRUE:
        return BOOLEAN, 1.0, at + 4
    if letters & 0xFFFFFFFFFF == _FALSE:
        return BOOLEAN, 0.0, at + 5
    if letters & 0xFFFFFF == _NAN:  # as missing as infinity is, and unlike null it marks no delete
        return NUMBER, math.inf, at + 3
    return NUMBER, math.inf, at + 8 if letters == _INFINITY else -1


@kernel(**ENTRY)
def _sparse(data: Bytes, index: int, at: int, end: int, raw_floats: bool, parent: int, tree: Tree, out: Output) -> bool:
    """Read two arrays in step, from their opening brackets. Each index is the key of a member of `parent`."""
    nodes, state = tree.nodes, out.state[0]
    serial = nodes[NOWHERE].seen
    if byte(data, skip_space(data, index + 1, end)) == _CLOSE_ARRAY:
        return bool(byte(data, skip_space(data, at + 1, end)) == _CLOSE_ARRAY)
    while byte(data, index) != _CLOSE_ARRAY:
        index = skip_space(data, index + 1, end)
        stop = index + trailing_zeros(non_digits(data, index))
        node = nodes[tree.slots[find_slot(data, index, stop, parent, nodes, tree.slots, tree.text)]]
        value, at = _number(data, skip_space(data, at + 1, end), raw_floats)
        if not node.plain or node.seen == serial or at < 0 or not is_present(state, value):
            return False
        node.seen, out.values[state.row, node.column] = serial, value
        state.numbers += 1
        index, at = skip_space(data, stop, end), skip_space(data, at, end)
        if byte(data, index) != byte(data, at) or byte(data, at) not in (_COMMA, _CLOSE_ARRAY):
            return False
    return True


@kernel(**INNER)
def _row(data: Bytes, at: int, end: int, raw_floats: bool, root: int, tree: Tree, out: Output) -> tuple[int, int]:
    """Read one record. Returns where it ends, and how many required fields it had."""
    nodes, slots, text = tree.nodes, tree.slots, tree.text
    serial = nodes[NOWHERE].seen + 1
    nodes[NOWHERE].seen = serial
    required = depth = hidden = 0  # hidden: how deep inside a container that is passed over
    in_object = 0  # one bit for each open container, the innermost lowest
    vector = indices = values = 0  # a sparse vector's node, and where its arrays start
    current = parent = root
    opened = False
    while at < end:
        # A value, for the node `current`.
        node, first, is_first = nodes[u64(current)], byte(data, at), opened
        if node.seen == serial or (node.rule == ALONE and not is_first):
            break
        node.seen = serial
        required += node.required
        if node.rule >= INDICES:
            if vector not in (0, parent):
                break
            vector = parent
            indices, values = at if node.rule == INDICES else indices, at if node.rule == VALUES else values
        opened = first | 32 == _OPEN_OBJECT
        if opened:
            kind = OBJECT if first == _OPEN_OBJECT else ARRAY
            in_object, depth = 2 * in_object + (kind == OBJECT), depth + 1
            if depth > MAX_DEPTH or not node.known & kind:
                break
            out.state[0].in_doubt |= not node.kinds & kind
            if not hidden:
                parent = current
            current = i64(node.head)
            hidden += current == NOWHERE
            at += 1
        else:
            kind, value, stop = _scalar(data, at, end, raw_floats)
            if u64(stop) > u64(end) or not node.known & kind:
                break
            if node.rule == DECIMAL and kind == TEXT:
                kind, value = NUMBER, base64_decimal(data, at, stop, node.scale)
            if value != value and node.column != PASSED:
                break
            start, scale = at + (kind == FLOAT), TIME_SCALES[node.scale] if node.column == TIME else 0.0
            if not store(out, node.column, node.kinds, scale, kind, value, data, start, stop):
                break
            at = stop
            if node.rule == IN_COMPANY and is_first and byte(data, skip_space(data, at, end)) == _CLOSE_OBJECT:
                break
            if node.rule != ALONE:
                at, current = _run(data, at, end, raw_floats, current, in_object & 1, tree, out)

        # The brackets that close after it, and then a comma.
        if byte(data, at) == _COMMA and not opened:
            at += 1
        else:
            at = skip_space(data, at, end)
            while at < end and byte(data, at) == _CLOSE_ARRAY + 32 * (in_object & 1):
                in_object, depth, opened = in_object >> 1, depth - 1, False
                if depth == 0:
                    if vector and not (
                        indices and values and _sparse(data, indices, values, end, raw_floats, vector, tree, out)
                    ):
                        return -1, 0
                    return at + 1, required
                hidden = max(0, hidden - 1)
                if not hidden:
                    current, parent = parent, i64(nodes[parent].parent)
                at = skip_space(data, at + 1, end)
            if not opened:
                if byte(data, at) != _COMMA:
                    break
                at += 1
        at = skip_space(data, at, end)

        # The next member's node.
        before = nodes[u64(current)]
        current = i64(before.next)
        if before.rule == ALONE:
            break
        if hidden:
            current, nodes[ANYTHING].seen = ANYTHING, 0
        if in_object & 1:
            guess = nodes[u64(current)]
            if current <= ANYTHING or not matches(data, at, end, text, i64(guess.key), i64(guess.length)):
                stop = string_end(data, at, end) if byte(data, at) == _QUOTE else -1
                if stop < 0:
                    break
                if not hidden:
                    current = i64(before.other)
                    guess = nodes[u64(current)]
                    if guess.length != stop - at or not matches(data, at, end, text, i64(guess.key), stop - at):
                        current = i64(slots[find_slot(data, at, stop, parent, nodes, slots, text)])
                        if current == NOWHERE:
                            break
                        if before.next == NOWHERE:
                            before.next = current
                        before.other = current
                at = stop
            else:
                at += guess.length
            if byte(data, at) != _COLON:
                at = skip_space(data, at, end)
                if byte(data, at) != _COLON:
                    break
            at = skip_space(data, at + 1, end)
    return -1, 0


@kernel(**ENTRY)
def scan(
    source: Source,
    out: Output,
    data: Bytes,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    raw_floats: bool,
    index: int,
    limit: int,
    tree: Tree,
) -> tuple[int, int]:
    """Read messages `index` to `limit`. Returns why it stopped, and the first message not read.

    If `raw_floats`, a number may also be the byte RAW_FLOAT and the 8 bytes of a float.
    """
    shapes, state = tree.shapes, out.state[0]
    most_rows = min(MAX_MESSAGE_ROWS, MAX_MESSAGE_CELLS // max(1, out.values.shape[1]))
    shape = tried = 0
    while index < limit:
        at, end = starts[index], ends[index]
        start_message(out)
        if at < 0:
            end_message(out)
            index += 1
            continue
        if tried == len(shapes) or end - at > MAX_MESSAGE_BYTES:
            return MISSED, index
        if byte(data, at) <= 1:  # Schema Registry framing
            at += 5 + 12 * byte(data, at)
        if word(data, at) & u64(0xFFFFFF) == u64(_BYTE_ORDER_MARK):
            at += 3
        prefix, suffix, several = shapes[shape, PREFIX_LENGTH], shapes[shape, SUFFIX_LENGTH], shapes[shape, SEVERAL]
        sound = matches(data, at, end, tree.text, shapes[shape, PREFIX], prefix)
        at, end = at + prefix, end - suffix
        if suffix:
            sound = sound and at < end and matches(data, end, end + suffix, tree.text, shapes[shape, SUFFIX], suffix)
        separator, rows = _OPEN_ARRAY, 0
        while sound:
            at = skip_space(data, at, end)
            if several:
                if byte(data, at) != separator:
                    sound = rows > 0 and byte(data, at) == _CLOSE_ARRAY
                    at = skip_space(data, at + 1, end)
                    break
                at, separator = skip_space(data, min(at + 1, end), end), _COMMA
            elif rows:
                break
            if state.row == len(out.times):
                return FULL, index
            if rows == most_rows or not start_row(out, source, index):
                return MISSED, index
            clear_values(out)
            at, required = _row(data, at, end, raw_floats, shapes[shape, ROOT], tree, out)
            sound = at >= 0 and required == shapes[shape, REQUIRED] and end_row(out, source, index)
            rows += 1
        if sound and at == end:
            end_message(out)
            index, tried = index + 1, 0
        else:
            shape, tried = (shape + 1) % len(shapes), tried + 1
    return DONE, index
