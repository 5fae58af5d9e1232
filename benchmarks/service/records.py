"""A seeded pool of encoded records for each cell."""

import io
import json
import struct
from collections.abc import Callable
from typing import Any

import fastavro
import numpy as np
import orjson

from benchmarks.service.cells import Cell

SCHEMA_ID = 1  # the first that a registry gives out
_POOL_VALUES = 2_000_000


def avro_schema(cell: Cell) -> dict[str, Any]:
    return {"type": "record", "name": "Row", "fields": [{"name": n, "type": "double"} for n in cell.names]}


def pool(cell: Cell) -> list[bytes]:
    random = np.random.default_rng(7)
    count = int(np.clip(_POOL_VALUES // cell.features, 1000, 40_000))
    rows = random.normal(size=(count, cell.features))
    rows[:, : cell.planted] += 2 * random.normal(size=(count, 1))
    rows = 10 * rows + random.uniform(-50, 50, cell.features)
    if cell.form == "f32":
        return [row.tobytes() for row in rows.astype("<f4")]
    encode = _encoder(cell, random)
    return [encode(i, row) for i, row in enumerate((rows if cell.form == "digits" else rows.round(4)).tolist())]


def _encoder(cell: Cell, random: np.random.Generator) -> Callable[[int, list[float]], bytes]:
    names, schema = cell.names, fastavro.parse_schema(avro_schema(cell))

    def named(row: list[float]) -> dict[str, float]:
        return dict(zip(names, row, strict=True))

    def gaps() -> list[str]:
        return [names[index] for index in np.flatnonzero(random.random(len(names)) < 0.05)]

    def labels(index: int) -> dict[str, Any]:
        city = ("Oslo", "São Paulo", "Cape Town")[index % 3]
        return {"id": index, "timestamp": f"2025-01-01T00:{index // 60 % 60:02}:{index % 60:02}Z", "city": city}

    def encode(index: int, row: list[float]) -> bytes:
        match cell.form:
            case "arrays":
                return orjson.dumps(row)
            case "avro":
                body = io.BytesIO()
                fastavro.schemaless_writer(body, schema, named(row))
                return struct.pack(">bi", 0, SCHEMA_ID) + body.getvalue()
            case "mixed":
                return orjson.dumps(labels(index) | named(row))
            case "nested":
                return orjson.dumps({"id": index, "item": {"kind": "photo", "embedding": row}})
            case "nulls":
                return orjson.dumps(named(row) | dict.fromkeys(gaps()))
            case "absent":
                absent = set(gaps())
                return orjson.dumps({name: x for name, x in named(row).items() if name not in absent})
            case "spaced":
                return json.dumps(named(row)).encode()
            case "orders" if random.random() < 0.5:
                return orjson.dumps(named(row), option=orjson.OPT_SORT_KEYS)
            case "bad" if index % 100 == 50:
                return orjson.dumps(named(row))[: int(random.integers(10, 1000))]
        return orjson.dumps(named(row))

    return encode
