"""JSON Lines and JSON arrays, cut into the messages that a topic would hold."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

import numpy as np

from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import JsonPiece, Reading, shown
from eigenstream_service.files.source import MAX_LINE, finish_line

_CHUNK_CHARACTERS = 2**21
_BETWEEN = re.compile(r"[\s,]*")
# Only where a value ends matters here, so its numbers are not converted.
_SCANNER = json.JSONDecoder(parse_float=bool, parse_int=bool)


def read_json(head: str, text: TextIO, reading: Reading) -> Iterator[JsonPiece]:
    """`head` is what was already taken from `text`."""
    first, _, others = head.lstrip().partition("\n")
    spans_lines = first.strip() in ("{", "[") or (first.startswith("[") and not _is_whole(first))
    if spans_lines or (first.startswith("[") and not others.strip()):
        return _values(head, text, reading)
    return _lines(head, text, reading)


def _is_whole(line: str) -> bool:
    try:
        _SCANNER.raw_decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def _lines(head: str, text: TextIO, reading: Reading) -> Iterator[JsonPiece]:
    line = reading.settings.skip + 1
    for chunk in chain([head], iter(lambda: text.read(_CHUNK_CHARACTERS), "")):
        values = (chunk if chunk.endswith("\n") else chunk + finish_line(text)).encode().splitlines()
        lines = np.arange(line, line + len(values))
        line += len(values)
        if not all(values) or any(map(bytes.isspace, values)):
            filled = [index for index, value in enumerate(values) if value.strip()]
            values, lines = [values[index] for index in filled], lines[filled]
        yield JsonPiece(values, lines)


def _values(held: str, text: TextIO, reading: Reading) -> Iterator[JsonPiece]:
    """The elements of one array, or objects that each take several lines."""
    in_array = held.lstrip().startswith("[")
    position = counted = held.index("[") + 1 if in_array else 0
    line = reading.settings.skip + 1 + held.count("\n", 0, position)
    while True:
        more = text.read(_CHUNK_CHARACTERS)
        held, position, counted = held[position:] + more, 0, 0
        values, lines, fault = [], [], None
        while not fault:
            gap = _BETWEEN.match(held, position)
            position = gap.end() if gap else position
            line, counted = line + held.count("\n", counted, position), position
            try:
                end = _SCANNER.raw_decode(held, position)[1]
            except json.JSONDecodeError as error:
                fault = f"line {line + held.count(chr(10), position, error.pos)}: {error.msg.lower()}"
            except RecursionError:
                raise UserError(f"line {line}: the JSON is nested too deeply") from None
            else:
                values.append(held[position:end].encode())
                lines.append(line)
                position = end
        yield JsonPiece(values, np.array(lines, np.int64))
        rest = held[position:].strip()
        if not more and rest == ("]" if in_array else ""):
            return
        if not more or len(rest) > MAX_LINE:
            where = f"in the value that starts {shown(rest)}" if rest else "where the file ends"
            raise UserError(f"{fault} {where}: the JSON is damaged, cut short or over 16 MB a record")


def field_of(value: bytes, field: str) -> object:
    """What a JSON record holds under a dotted name, or None."""
    try:
        node = json.loads(value)
    except (ValueError, RecursionError):
        return None
    if isinstance(node, dict) and field in node:
        return node[field]
    for key in field.split("."):
        node = node.get(key) if isinstance(node, dict) else None
    return node
