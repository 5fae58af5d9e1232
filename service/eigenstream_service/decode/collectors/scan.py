"""The kernel for collectors' messages: a validating JSON parser that follows a shape's rules.

It understands no labels or names. It hashes the members that decide them, and looks the hashes up among those of
messages that the general reader has read. A hash that is not there, or anything doubtful, is a miss.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.collectors.rules import BASE, LABEL, NAME, READING, SCOPE, TIME, UNREAD
from eigenstream_service.decode.kernels.json_tokens import Bytes, skip_space, string_end
from eigenstream_service.decode.kernels.json_writer import RAW_FLOAT
from eigenstream_service.decode.kernels.machine import byte, float64_at, word
from eigenstream_service.decode.kernels.numbers import number
from eigenstream_service.decode.kernels.times import milliseconds_of_number, milliseconds_of_text
from eigenstream_service.decode.limits import MAX_DEPTH, MAX_MESSAGE_BYTES, MAX_VALUE

i64: Any = np.int64
u64: Any = np.uint64
Integers = NDArray[np.int64]

RULE = np.dtype([("key", "u8"), ("action", "i8"), ("first", "i8"), ("stop", "i8"), ("others", "i8")])
"""A rule's members are the rules `first` to `stop`, found by the hash of their key, and else `others`."""
OUTPUT = np.dtype([("labels", "u8"), ("metric", "u8"), ("value", "f8"), ("time", "f8"), ("record", "i8")])
"""A reading. Its labels and metric are hashes until the message is accepted, and then codes."""
ENTRY_OF_MEMO = np.dtype([("hash", "u8"), ("code", "u8")])
LEVEL = np.dtype(
    [
        *[(name, "i8") for name in ("rule", "closer", "scoped", "start")],
        *[("labels", "u8"), ("metric", "u8"), ("time", "f8")],
    ]
)
"""An open object or list. If it is a scope, the last three are what the scope around it had gathered."""

DONE, MISSED, FULL = range(3)
RELATIVE_BELOW = 2.0**28 * 1000
"""SenML counts a smaller time, in milliseconds, from now."""

_QUOTE, _COMMA, _COLON, _BACKSLASH, _OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY = list(b'",:\\{}[')
_NULL, _TRUE, _FALSE = (int.from_bytes(text, "little") for text in (b"null", b"true", b"false"))
_BAD, _NO_ROOM = -1, -2


@kernel(**INNER)
def _mix(state: Any, value: Any) -> Any:
    state = (state ^ value) * u64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> u64(32))) * u64(0xD6E8FEB86659FD93)
    return state ^ (state >> u64(32))


@kernel(**ENTRY)
def hash_text(data: Bytes, at: int, stop: int, seed: int) -> Any:
    """The hash of data[at:stop]."""
    state = u64(seed) + u64(stop - at)
    while at + 8 < stop:
        state, at = _mix(state, word(data, at)), at + 8
    return _mix(state, word(data, at) << u64(8 * (at + 8 - stop)) if at < stop else u64(0))


@kernel(**ENTRY)
def find(memo: Any, wanted: Any) -> int:
    """The entry that holds a hash, or the empty one that would. Stored hashes are odd, so that 0 means empty."""
    place = i64(wanted >> u64(32)) & (len(memo) - 1)
    while memo[place].hash != u64(0) and memo[place].hash != wanted | u64(1):
        place = (place + 1) & (len(memo) - 1)
    return int(place)


@kernel(**INNER)
def _scalar(data: Bytes, at: int, end: int, action: int, raw_floats: bool, scale: float) -> tuple[float, int, int]:
    """The scalar at `at` as the action reads it, where it ends (or _BAD), and 1 if it is a number in JSON's terms."""
    first, value, is_number = byte(data, at), math.nan, 0
    if first == _QUOTE:
        stop = string_end(data, at, end)
        if stop < 0 or not action & (READING | TIME):
            return value, stop, 0
        value, after = number(data, at + 1, True)
        if after != stop - 1:
            if action & TIME:
                return milliseconds_of_text(data, at + 1, stop - 1), stop, 0
            # An escape could spell the rest of a number.
            return math.nan, _BAD if byte(data, max(after, at + 1)) == _BACKSLASH else stop, 0
    elif first > _COLON:
        letters = i64(word(data, at) & u64(0xFFFFFFFFFF))
        if letters & 0xFFFFFFFF == _NULL:
            return math.nan, at + 4, 0
        if action & TIME or not (letters == _FALSE or letters & 0xFFFFFFFF == _TRUE):
            return math.nan, _BAD, 0
        return 1.0 * (letters != _FALSE), at + 4 + (letters == _FALSE), 0
    elif raw_floats and first == RAW_FLOAT:
        value, stop, is_number = float64_at(data, at + 1), at + 9, 1
    else:
        value, stop = number(data, at, False)
        is_number = 1
    if action & (READING | TIME) and not abs(value) <= MAX_VALUE:
        stop = _BAD
    return milliseconds_of_number(value, scale) if action & TIME else value, stop, is_number


@kernel(**INNER)
def _message(
    data: Bytes, at: int, end: int, rules: Any, levels: Any, out: Any, used: int, seed: int, raw: bool, scale: float
) -> int:
    """Write one message's readings from `used` on. Returns the first that it did not fill, _BAD or _NO_ROOM."""
    labels = metric = key = base_labels = u64(0)
    time = base_time = math.nan
    depth = current = 0
    at = skip_space(data, at, end)
    while at < end:
        # A value, for the rule `current`, under a key with the hash `key`.
        rule, first = rules[current], byte(data, at)
        action, opened = rule.action, first | 32 == _OPEN_OBJECT
        if action & UNREAD:
            return _BAD
        if opened:
            is_object = first == _OPEN_OBJECT
            in_list = depth > 0 and levels[depth - 1].closer != _CLOSE_OBJECT
            expects_members = rule.others != current
            # Only a list of scopes may be a list, and it holds no lists.
            if depth == MAX_DEPTH or action & (READING | TIME | BASE):
                return _BAD
            if expects_members and not is_object and (in_list or not action & SCOPE):
                return _BAD
            level = levels[depth]
            level.rule, level.closer, level.start = current, first + 2, used
            level.scoped = is_object and (depth == 0 or action & SCOPE != 0)
            if action & (LABEL | NAME) or expects_members or not depth or levels[depth - 1].rule != current:
                labels = labels if in_list and expects_members else _mix(labels, key + u64(first))
            if level.scoped:
                level.labels, level.metric, level.time = labels, metric, time
                labels, metric, time = u64(0), u64(0), math.nan
            depth, at = depth + 1, at + 1
        else:
            value, stop, is_number = _scalar(data, at, end, action, raw, scale)
            if stop < 0 or stop > end or depth == 0 or rule.others != current:
                return _BAD
            if action & READING:
                if used == len(out):
                    return _NO_ROOM
                reading = out[used]
                reading.labels, reading.metric, reading.value, reading.time = u64(0), key, value, math.nan
                labels, used = _mix(labels, key) if levels[depth - 1].scoped else labels, used + 1
            elif action & TIME:
                if value != value:
                    return _BAD
                if action & BASE:
                    base_time = value
                else:
                    time = value
            elif action & (LABEL | NAME):
                text = hash_text(data, at, stop, seed) + key
                if action & BASE:
                    base_labels = text
                elif action & LABEL:
                    labels = _mix(labels, text)
                if action & NAME:
                    metric = _mix(metric, text)
            elif levels[depth - 1].rule != current:
                labels = _mix(labels, key + u64(is_number))
            at = stop

        # The brackets that close after it, and then a comma.
        at = skip_space(data, at, end)
        while at < end and byte(data, at) == levels[depth - 1].closer:
            depth, opened = depth - 1, False
            level, at = levels[depth], skip_space(data, at + 1, end)
            if level.scoped:
                if base_time == base_time:
                    time = base_time + time if time == time else base_time
                labels = _mix(labels + base_labels, u64(2 * (time == time) + (metric == u64(0))))
                # A record with a base name alone is named by that.
                metric = base_labels if metric == u64(0) else metric
                for index in range(level.start, used):
                    reading = out[index]
                    reading.labels, reading.metric = _mix(reading.labels, labels), _mix(reading.metric, metric)
                    reading.time = reading.time if reading.time == reading.time else time
                labels, metric, time = level.labels, level.metric, level.time
            elif rules[level.rule].action & LABEL:
                labels = _mix(labels, u64(depth))
            if depth == 0:
                return used if at == end else _BAD
        if not opened:
            if byte(data, at) != _COMMA:
                return _BAD
            at = skip_space(data, at + 1, end)

        # The next member's rule.
        current, key = levels[depth - 1].rule, u64(0)
        if levels[depth - 1].closer == _CLOSE_OBJECT:
            stop = string_end(data, at, end) if byte(data, at) == _QUOTE else _BAD
            if stop < 0:
                return _BAD
            key, owner = hash_text(data, at, stop, seed), rules[current]
            current = owner.others
            for member in range(owner.first, owner.stop):
                if rules[member].key == key:
                    current = member
                    break
            at = skip_space(data, stop, end)
            if byte(data, at) != _COLON:
                return _BAD
            at = skip_space(data, at + 1, end)
    return _BAD


@kernel(**ENTRY)
def scan(
    data: Bytes,
    starts: Integers,
    ends: Integers,
    raw_floats: bool,
    key_data: Bytes,
    keys: Integers,
    index: int,
    limit: int,
    rules: Any,
    scale: float,
    seed: int,
    known_labels: Any,
    known_metrics: Any,
    levels: Any,
    out: Any,
    used: int,
) -> tuple[int, int, int, int]:
    """Read messages `index` to `limit` into `out` from `used` on. `keys` is (n, 2), or empty if keys do not matter.

    Returns why it stopped, the first message not read, and the first reading not filled. After a miss, the message's
    readings follow with their hashes, up to the last number returned.
    """
    while index < limit:
        at, end = starts[index], ends[index]
        if at < 0 or end - at > MAX_MESSAGE_BYTES:
            return MISSED, index, used, used
        if byte(data, at) <= 1:  # Schema Registry framing
            at += 5 + 12 * byte(data, at)
        filled = _message(data, at, end, rules, levels, out, used, seed, raw_floats, scale)
        if filled <= used:
            return FULL if filled == _NO_ROOM else MISSED, index, used, used
        has_key = len(keys) > 0 and keys[index, 0] >= 0
        key = hash_text(key_data, keys[index, 0], keys[index, 1], seed) if has_key else u64(0)
        known = True
        for place in range(used, filled):
            reading = out[place]
            reading.labels, reading.record = reading.labels + key, index
            known &= known_labels[find(known_labels, reading.labels)].hash != u64(0)
            known &= known_metrics[find(known_metrics, reading.metric)].hash != u64(0)
        if not known:
            return MISSED, index, used, filled
        for place in range(used, filled):
            reading = out[place]
            reading.labels = known_labels[find(known_labels, reading.labels)].code
            reading.metric = known_metrics[find(known_metrics, reading.metric)].code
        index, used = index + 1, filled
    return DONE, index, used, used
