"""A table's rows as flat JSON objects, which a topic's decoder reads back to the same numbers."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from eigenstream.fields.reasons import EXCLUDED, TIME_FIELD
from eigenstream_service.files.numbers import bare, read_number
from eigenstream_service.files.pieces import CODES, Reading, TablePiece

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def encode_rows(table: TablePiece, reading: Reading) -> list[bytes]:
    excluded = {name for name in [*table.names, *table.others] if reading.unwanted(name) == EXCLUDED}
    columns = {
        name: cells.to_pylist() if name in table.texts else _other(cells, reading.ignored[name])
        for name, cells in table.others.items()
        if name not in excluded
    }
    columns = {name: cells for name, cells in columns.items() if cells.count(None) < len(cells)}
    columns |= {name: table.values[:, i].tolist() for i, name in enumerate(table.names) if name not in excluded}
    # msgspec writes NaN and infinity as null, which is as missing as they are.
    rows = list(map(_record_type(tuple(columns)), *columns.values()))
    return msgspec.json.Encoder(enc_hook=str).encode_lines(rows).splitlines()


@lru_cache(1)
def _record_type(names: tuple[str, ...]) -> Callable[..., object]:
    """A class that is written as an object with these keys. It is several times quicker to fill than a dict."""
    fields = [f"f{index}" for index in range(len(names))]
    # msgspec takes only names that need no escapes.
    if any(character in '"\\' or character < " " for name in names for character in name):
        return lambda *cells: dict(zip(names, cells, strict=True))
    return msgspec.defstruct("Record", fields, rename=dict(zip(fields, names, strict=True)), gc=False)


def _other(cells: Any, reason: str) -> list[Any]:
    """A column that `analyze` does not read."""
    values: list[Any] = cells.to_pylist()
    if reason in (CODES, TIME_FIELD):
        return [msgspec.Raw(v) if isinstance(v, str) and _JSON_NUMBER.fullmatch(v) else v for v in values]
    # `run` could make a feature of the numbers in it.
    return [None if _is_numeric(value) else value for value in values]


def _is_numeric(value: object) -> bool:
    if not isinstance(value, str):
        return isinstance(value, int | float | list | dict)
    number = read_number(bare(value))
    return number is not None and not number.unit
