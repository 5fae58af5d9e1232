"""The JSON kernel: a validating parser that follows a tree of the fields it has been shown.

Each node remembers the two members that have come after it, so a key usually costs one comparison. When
both guesses fail, the key is looked up by hash, so order, spacing and absent keys need no relearning.

Every function takes positions in `data` and returns -1 for anything doubtful. They may read up to
records.PADDING bytes past `end`, but a message is accepted only if its text stops exactly there.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import kernel
from eigenstream_service.decode.kernels.machine import (
    ENTRY,
    INNER,
    LANES,
    above_zero,
    byte,
    differences,
    digit_groups,
    float_of_bits,
    high_product,
    leading_zeros,
    non_digits,
    quotes_and_escapes,
    trailing_zeros,
    word,
)
from eigenstream_service.decode.kernels.powers import EXACT_TENS, FIVES, GREATEST_EXPONENT, LEAST_EXPONENT
from eigenstream_service.decode.kernels.targets import (
    ABSENT,
    ARRAY,
    DEFAULT_WEIGHT,
    DONE,
    FULL,
    LEAST_NUMBERS,
    MARKER,
    MISSED,
    NARROW_MARKER,
    NULL,
    NUMBER,
    OBJECT,
    TEXT,
    UNREAD,
    WEIGHT,
)
from eigenstream_service.decode.limits import (
    MAX_DEPTH,
    MAX_MESSAGE_BYTES,
    MAX_MESSAGE_CELLS,
    MAX_MESSAGE_ROWS,
    MAX_VALUE,
    MAX_WEIGHT,
)

# Casts, which inside a kernel give plain machine integers.
i64: Any = np.int64
u64: Any = np.uint64

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

NODE = np.dtype(
    [
        ("seen", np.int64),  # the last row that had this field, to catch a repeated key
        ("key", np.uint32),  # where the key, quotes and all, starts in `text`
        ("length", np.uint32),
        ("next", np.uint32),
        ("other", np.uint32),
        ("parent", np.uint32),
        ("head", np.uint32),  # of a container: the node before its first member, or 0 to pass over it all
        ("column", np.int32),
        ("kinds", np.uint16),
        ("required", np.uint8),
        ("plain", np.bool_),  # a feature that `_run` may fill
    ]
)
NOWHERE, ANYTHING = 0, 1  # the node that matches nothing, and the one for all that is passed over

# The columns of `shapes`. The prefix is a Kafka Connect envelope up to its payload, as a span of `text`.
ROOT, REQUIRED, SEVERAL, PREFIX, PREFIX_LENGTH = range(5)

_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _DOT, _ZERO, _SPACE = list(b'"\\,:-+.0 ')
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY, _E, _U = list(b"{}[]eu")
_NULL, _TRUE, _FALSE, _NAN, _ESCAPED_ASCII = (
    int.from_bytes(text, "little") for text in (b"null", b"true", b"false", b"NaN", b"\\u000")
)
_IS_SPACE, _IS_ESCAPE, _IS_HEX, _IN_NUMBER, _FOLLOWS_NUMBER = 1, 2, 4, 8, 16
_SIGNS = np.array([1.0, -1.0])
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[list(b" \t\r\n")] |= _IS_SPACE
_CLASSES[list(b'"\\/bfnrt')] |= _IS_ESCAPE
_CLASSES[list(b"0123456789abcdefABCDEF")] |= _IS_HEX
_CLASSES[list(b"0123456789+-.eE Infinity")] |= _IN_NUMBER
_CLASSES[list(b"eE \\")] |= _FOLLOWS_NUMBER


@kernel(**INNER)
def _nearest(digits: Any, exponent: int) -> Any:
    """digits * 10^exponent, correctly rounded; infinity if that is not for this kernel to say."""
    if digits == u64(0):
        return 0.0
    if not LEAST_EXPONENT <= exponent <= GREATEST_EXPONENT:
        return math.inf
    # Eisel and Lemire's method, which Mushtak and Lemire proved to need no fallback.
    zeros = leading_zeros(digits)
    digits <<= u64(zeros)
    row = u64(exponent - LEAST_EXPONENT)
    high, low = high_product(digits, FIVES[row, 0]), digits * FIVES[row, 0]
    if high & u64(0x1FF) == u64(0x1FF):
        carried = high_product(digits, FIVES[row, 1])
        low += carried
        high += u64(low < carried)
    shift = (high >> u64(63)) + u64(9)
    mantissa = high >> shift
    if low <= u64(1) and -4 <= exponent <= 23 and mantissa & u64(3) == u64(1) and mantissa << shift == high:
        mantissa -= u64(1)  # exactly half way: round to even
    biased = ((217_706 * exponent) >> 16) + 1076 + i64(shift) - zeros
    return float_of_bits((u64(biased) << u64(52)) + ((mantissa + u64(1)) >> u64(1)))


@kernel(**INNER)
def _number(data: Bytes, at: int, in_quotes: bool) -> tuple[float, int]:
    """The JSON number at `at`, and where it ends. In quotes it may have leading zeros."""
    negative = i64(byte(data, at) == _MINUS)
    stops = non_digits(data, at) ^ negative
    stop = trailing_zeros(stops)
    start, whole = at + negative, stop - negative
    most = 1 if (byte(data, start) == _ZERO) & ~in_quotes else LANES
    if u64(whole - 1) >= u64(most):
        return 0.0, -1
    count = exponent = whole  # the number is 0.digits * 10^exponent
    if byte(data, at + stop) == _DOT:
        stops &= stops - 1
        stop = trailing_zeros(stops)
        count = stop - negative - 1
    if stop >= LANES - 2 or byte(data, at + stop - 1) == _DOT:
        return 0.0, -1
    if byte(data, at + stop) | 32 == _E:
        sign = byte(data, at + stop + 1)
        first = stop + 1 + ((sign == _MINUS) | (sign == _PLUS))
        stop = first + trailing_zeros(stops >> first)
        if stop == LANES or not 0 < stop - first <= 8:
            return 0.0, -1
        power = i64(digit_groups(data, at + first, 8, stop - first)[0] / EXACT_TENS[u64(8 + first - stop)])
        exponent += -power if sign == _MINUS else power
    # Exact operands round once (Clinger). 15 digits would do, but floats written in full often have just
    # that many, and a branch that cannot be predicted costs more than the long way.
    if count <= 14 and -6 <= exponent <= 16:
        high, middle, _ = digit_groups(data, start, whole, count)
        size = (high * 10**8 + middle) / EXACT_TENS[u64(16 - exponent)]
    else:
        if count > 19:
            skipped = trailing_zeros(above_zero(data, start))
            zeros = skipped - (skipped > whole)
            if whole > 1 or not 0 < count - zeros <= 19:
                return math.inf, at + stop
            start, whole, count, exponent = start + skipped, 19, count - zeros, exponent - zeros
        high, middle, low = digit_groups(data, start, whole, count)
        size = _nearest(u64(high * 10**8 + middle) * u64(1000) + u64(low) // u64(10**5), exponent - 19)
    return size * _SIGNS[u64(negative)], at + stop


@kernel(**INNER)
def _skip_space(data: Bytes, at: int, end: int) -> int:
    while byte(data, at) <= _SPACE and at < end and _CLASSES[byte(data, at)] & _IS_SPACE:
        at += 1
    return at


@kernel(**INNER)
def _string_end(data: Bytes, at: int, end: int) -> int:
    """Just past the closing quote of the string that opens at `at`."""
    at += 1
    while at < end:
        step = trailing_zeros(quotes_and_escapes(data, at))
        at += step
        if step == LANES:
            continue
        if byte(data, at) == _QUOTE:
            return at + 1 if at < end else -1
        if byte(data, at + 1) == _U:
            for digit in range(at + 2, at + 6):
                if not _CLASSES[byte(data, digit)] & _IS_HEX:
                    return -1
        elif not _CLASSES[byte(data, at + 1)] & _IS_ESCAPE:
            return -1
        at += 2
    return -1


@kernel(**INNER)
def _is_text(data: Bytes, at: int, number_end: int) -> bool:
    """Whether a string that is not just a JSON number is surely none by the general decoder's looser rule."""
    if number_end >= 0 and not _CLASSES[byte(data, number_end)] & _FOLLOWS_NUMBER:
        return True
    has_digit = False
    for position in range(at, at + 24):
        letter = byte(data, position)
        if letter == _QUOTE:
            return not has_digit and position - at < len("Infinity")
        if letter == _BACKSLASH:  # only the escape of an ASCII character could spell part of a number
            return bool(word(data, position) & u64(0xF8FFFFFFFF) != u64(_ESCAPED_ASCII))
        if not _CLASSES[letter] & _IN_NUMBER:
            return True
        if has_digit and byte(data, position - 1) == _SPACE and letter != _SPACE:
            return True
        has_digit |= _ZERO <= letter < _COLON
    return False


@kernel(**INNER)
def _matches(data: Bytes, at: int, end: int, text: Bytes, start: int, length: int) -> bool:
    if at + length > end:
        return False
    while length > LANES:
        if trailing_zeros(differences(data, at, text, start)) < LANES:
            return False
        at, start, length = at + LANES, start + LANES, length - LANES
    same: bool = trailing_zeros(differences(data, at, text, start)) >= length
    return same


@kernel(**ENTRY)
def find_slot(data: Bytes, at: int, stop: int, parent: int, nodes: Any, slots: Any, text: Bytes) -> int:
    """The slot that holds the member of `parent` whose key is data[at:stop], or the empty one that would."""
    mixed, position = u64(parent), at
    while position < stop:
        spare = u64(8 * max(0, position + 8 - stop))
        mixed = (mixed ^ (mixed >> u64(29)) ^ (word(data, position) << spare >> spare)) * u64(0x9E3779B97F4A7C15)
        position += 8
    slot = i64(((mixed >> u64(32)) * u64(len(slots))) >> u64(32))
    while slots[slot] != NOWHERE:
        node = nodes[slots[slot]]
        alike = node.parent == parent and node.length == stop - at
        if alike and _matches(data, at, stop, text, i64(node.key), stop - at):
            break
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)


@kernel(**INNER)
def _run(
    data: Bytes, at: int, end: int, current: int, keyed: int, nodes: Any, text: Bytes, rules: Floats, row: Floats
) -> tuple[int, int, int]:
    """After the value of `current`, read on while plain numbers follow in the expected order.

    `_row` would do the same, but this loop fits in registers. Returns the position, node and count reached.
    """
    serial, marker, narrow_marker = nodes[NOWHERE].seen, rules[MARKER], rules[NARROW_MARKER]
    count = 0
    while byte(data, at) == _COMMA:
        following = nodes[u64(current)].next
        node, start = nodes[following], at + 1
        if not node.plain or node.seen == serial:
            break
        if keyed:
            start = _skip_space(data, start, end)
            length = i64(node.length)
            if trailing_zeros(differences(data, start, text, node.key)) < length:
                break
            start += length + 1
            if byte(data, start - 1) != _COLON:
                break
        start = _skip_space(data, start, end)
        if start >= end:
            break
        value, stop = _number(data, start, False)
        if u64(stop) >= u64(end) or abs(value) > MAX_VALUE or value == marker or value == narrow_marker:
            break
        node.seen, row[u64(node.column)] = serial, value
        at, current, count = stop, i64(following), count + 1
    return at, current, count


@kernel(**INNER)
def _row(
    data: Bytes, at: int, end: int, root: int, nodes: Any, slots: Any, text: Bytes, rules: Floats, row: Floats
) -> tuple[int, int, float]:
    """Read one record into `row`. Returns where it ends, how many required fields it had, and its weight."""
    serial = nodes[NOWHERE].seen + 1
    nodes[NOWHERE].seen = serial
    marker, narrow_marker, weight = rules[MARKER], rules[NARROW_MARKER], rules[DEFAULT_WEIGHT]
    numbers = required = depth = hidden = 0  # hidden: how deep inside a container that is passed over
    in_object = 0  # one bit for each open container, the innermost lowest
    current = parent = root
    while at < end:
        # A value, for the node `current`.
        node = nodes[u64(current)]
        if node.seen == serial:
            break
        node.seen = serial
        required += node.required
        first, kind, value, opened = byte(data, at), NUMBER, 0.0, False
        if first | 32 == _OPEN_OBJECT:
            kind, opened = OBJECT if first == _OPEN_OBJECT else ARRAY, True
            in_object, depth = 2 * in_object + (kind == OBJECT), depth + 1
            if depth > MAX_DEPTH:
                break
            if not hidden:
                parent = current
            current = i64(node.head)
            hidden += current == NOWHERE
            at += 1
        elif first > _COLON:
            letters = i64(word(data, at) & u64(0xFFFFFFFFFF))
            if letters & 0xFFFFFFFF == _NULL:
                kind, at = NULL, at + 4
            elif letters & 0xFFFFFFFF == _TRUE:
                value, at = 1.0, at + 4
            elif letters == _FALSE:
                at += 5
            elif letters & 0xFFFFFF == _NAN:
                kind, at = NULL, at + 3
            else:
                break
        else:
            in_quotes = first == _QUOTE
            value, stop = _number(data, at + in_quotes, in_quotes)
            if in_quotes:
                closed = _string_end(data, at, end)
                if closed != stop + 1:
                    kind = TEXT
                    if node.column != UNREAD and not _is_text(data, at + 1, stop):
                        break
                stop = closed
            if stop < 0:
                break
            at = stop
        if kind == NUMBER and node.column != UNREAD:
            if value == marker or value == narrow_marker:
                kind = NULL
            elif abs(value) > MAX_VALUE:
                break
            elif node.column >= 0:
                row[u64(node.column)] = value
                numbers += 1
            elif node.column == WEIGHT:
                weight = value
        if not node.kinds & kind or at > end:
            break

        if not opened:
            at, current, count = _run(data, at, end, current, in_object & 1, nodes, text, rules, row)
            numbers += count

        # The brackets that close after it, and then a comma.
        if byte(data, at) == _COMMA and not opened:
            at += 1
        else:
            at = _skip_space(data, at, end)
            while at < end and byte(data, at) == _CLOSE_ARRAY + 32 * (in_object & 1):
                in_object, depth, opened = in_object >> 1, depth - 1, False
                if depth == 0:
                    sound = numbers >= rules[LEAST_NUMBERS] and 0 <= weight <= MAX_WEIGHT
                    return at + 1 if sound else -1, required, weight
                hidden = max(0, hidden - 1)
                if not hidden:
                    current, parent = parent, i64(nodes[parent].parent)
                at = _skip_space(data, at + 1, end)
            if not opened:
                if byte(data, at) != _COMMA:
                    break
                at += 1
        at = _skip_space(data, at, end)

        # The next member's node.
        before = nodes[u64(current)]
        current = i64(before.next)
        if hidden:
            current, nodes[ANYTHING].seen = ANYTHING, 0
        if in_object & 1:
            guess = nodes[u64(current)]
            if current <= ANYTHING or not _matches(data, at, end, text, i64(guess.key), i64(guess.length)):
                stop = _string_end(data, at, end) if byte(data, at) == _QUOTE else -1
                if stop < 0:
                    break
                if not hidden:
                    current = i64(before.other)
                    guess = nodes[u64(current)]
                    if guess.length != stop - at or not _matches(data, at, end, text, i64(guess.key), stop - at):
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
                at = _skip_space(data, at, end)
                if byte(data, at) != _COLON:
                    break
            at = _skip_space(data, at + 1, end)
    return -1, 0, 0.0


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
    shapes: Integers,
    nodes: Any,
    slots: Any,
    text: Bytes,
) -> tuple[int, int, int, int]:
    """Read messages `index` to `limit` into rows from `used` on.

    Returns why it stopped, the first message not read, the first row not filled, and the tombstones passed.
    """
    width = values.shape[1]
    most_rows, absent = min(MAX_MESSAGE_ROWS, MAX_MESSAGE_CELLS // width), rules[ABSENT]
    shape = tried = tombstones = 0
    while index < limit:
        at, end = starts[index], ends[index]
        if at < 0:
            index, tombstones = index + 1, tombstones + 1
            continue
        if tried == len(shapes) or end - at > MAX_MESSAGE_BYTES:
            return MISSED, index, used, tombstones
        if byte(data, at) <= 1:  # Schema Registry framing
            at += 5 + 12 * byte(data, at)
        prefix, several = shapes[shape, PREFIX_LENGTH], shapes[shape, SEVERAL]
        sound = _matches(data, at, end, text, shapes[shape, PREFIX], prefix)
        separator, filled = _OPEN_ARRAY, used
        at += prefix
        while sound:
            at = _skip_space(data, at, end)
            if several:
                if byte(data, at) != separator:
                    sound = filled > used and byte(data, at) == _CLOSE_ARRAY
                    at = _skip_space(data, at + 1, end)
                    break
                at, separator = _skip_space(data, min(at + 1, end), end), _COMMA
            elif filled > used:
                break
            if filled - used == most_rows:
                return MISSED, index, used, tombstones
            if filled == len(times):
                return FULL, index, used, tombstones
            row = values[filled]
            for column in range(width):
                row[column] = absent
            at, required, weight = _row(data, at, end, shapes[shape, ROOT], nodes, slots, text, rules, row)
            sound = at >= 0 and required == shapes[shape, REQUIRED]
            weights[filled], times[filled] = weight, timestamps[index] / 1000
            sources[filled] = offsets[index]
            filled += 1
        if sound and prefix:
            sound = byte(data, at) == _CLOSE_OBJECT
            at = _skip_space(data, at + 1, end)
        if sound and at == end:
            index, used, tried = index + 1, filled, 0
        else:
            shape, tried = (shape + 1) % len(shapes), tried + 1
    return DONE, index, used, tombstones
