"""A seeded pool of encoded records for each cell. Record i belongs to partition i modulo the number of them."""

import io
import json
import struct
from collections.abc import Callable
from typing import Any

import fastavro
import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from benchmarks.service.cells import Cell
from benchmarks.service.schemas import TRACED_SCHEMAS, avro_schema, protobuf_class

CATEGORIES = {f"kind_{letter}": [f"{letter}{other}" for other in "abcdefgh"] for letter in "abcdefgh"}
TRACING_HEADERS = [
    ("traceparent", b"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"),
    *((name, b"some=value") for name in ("tracestate", "baggage", "x-request-id", "source")),
]

# A pool is sent again and again. Where a device or a time must move on, it has a blank that `filling` is put in.
BLANK = "~"
_DEVICE_DIGITS, _TIME_LETTERS = 6, len("2026-01-01T00:00:00")
_POOL_VALUES = 1_000_000
_KEYED_ROWS = 4 * 9973  # a prime for each partition, so that every device gets every row in turn
_JOINED_STEPS = 60
_WORDS_IN_A_TEXT = 32


def pool(cell: Cell) -> list[bytes]:
    random = np.random.default_rng(7)
    if cell.form == "sparse":
        return [_word_counts(cell, random) for _ in range(10_000)]
    count = {"keyed": _KEYED_ROWS, "metrics": _JOINED_STEPS * cell.series}.get(cell.form)
    count = count or int(np.clip(_POOL_VALUES // cell.features, max(1000, 600 * cell.partitions // 4), 40_000))
    rows = random.normal(size=(count, cell.features))
    rows[:, : cell.planted] += 2 * random.normal(size=(count, 1))
    rows = 10 * rows + random.uniform(-50, 50, cell.features)
    if cell.form == "f32":
        return [row.tobytes() for row in rows.astype("<f4")]
    if cell.form == "metrics":
        return _metrics(cell, rows.round(4))
    encode = _encoder(cell, random)
    return [encode(i, row) for i, row in enumerate((rows if cell.form == "digits" else rows.round(4)).tolist())]


def filling(cell: Cell, partition: int, offsets: NDArray[np.int64]) -> NDArray[np.uint8]:
    """(n, letters): the text for the blanks of the records at these offsets."""
    if cell.form == "keyed":
        devices = (offsets * cell.partitions + partition) % cell.series
        return (devices[:, None] // 10 ** np.arange(_DEVICE_DIGITS)[::-1] % 10 + ord("0")).astype(np.uint8)
    steps = offsets // (cell.features * cell.series // cell.partitions)
    times = (np.datetime64("2025-01-01T00:00:00") + np.arange(steps[0], steps[-1] + 1)).astype(f"S{_TIME_LETTERS}")
    return times.view(np.uint8).reshape(-1, _TIME_LETTERS)[steps - steps[0]]


def _word_counts(cell: Cell, random: np.random.Generator) -> bytes:
    """A quarter of the texts are on one subject, and have 32 of the planted words too."""
    words = random.choice(cell.features, _WORDS_IN_A_TEXT, replace=False).tolist()
    words += range(_WORDS_IN_A_TEXT) if random.random() < 0.25 else ()
    counts = random.integers(2, 5, len(words)).tolist()
    return orjson.dumps({f"f{word}": count for word, count in zip(words, counts, strict=True)})


def _metrics(cell: Cell, rows: NDArray[np.float64]) -> list[bytes]:
    """As prometheus-kafka-adapter writes them, with each host's samples in one partition."""
    return [
        orjson.dumps(
            {
                "labels": {"__name__": name, "instance": f"host-{row % cell.series}:9100", "job": "node"},
                "name": name,
                "timestamp": BLANK * _TIME_LETTERS + "Z",
                "value": str(rows[row, column]),
            }
        )
        for first in range(0, len(rows), cell.partitions)
        for column, name in enumerate(cell.names)
        for row in range(first, first + cell.partitions)
    ]


def _encoder(cell: Cell, random: np.random.Generator) -> Callable[[int, list[float]], bytes]:
    names, schema = cell.names, fastavro.parse_schema(avro_schema(cell))
    message = protobuf_class(cell) if cell.form == "protobuf" else None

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
            case "avro" | "avro-traced":
                body = io.BytesIO()
                fastavro.schemaless_writer(body, schema, named(row))
                schema_id = 1 + int(random.integers(TRACED_SCHEMAS if cell.form == "avro-traced" else 1))
                return struct.pack(">bi", 0, schema_id) + body.getvalue()
            case "protobuf":
                return struct.pack(">bib", 0, 1, 0) + message(**named(row)).SerializeToString()
            case "msgpack":
                return msgspec.msgpack.encode(named(row))
            case "keyed":
                return orjson.dumps({"device": "d" + BLANK * _DEVICE_DIGITS} | named(row))
            case "categories":
                picks = zip(CATEGORIES.items(), random.integers(8, size=len(CATEGORIES)), strict=True)
                return orjson.dumps({name: values[pick] for (name, values), pick in picks} | named(row))
            case "target":
                return orjson.dumps({"outcome": round(row[0] - row[-1] + random.normal(), 4)} | named(row))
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
            case "bad" if index % 101 == 50:
                return orjson.dumps(named(row))[: int(random.integers(10, 1000))]
        return orjson.dumps(named(row))

    return encode
