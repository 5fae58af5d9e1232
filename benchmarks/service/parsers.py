"""How the peers make rows of messages. Each is told the layout of its cell in advance, as its author would know it."""

import io
from collections.abc import Callable, Iterable
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

import fastavro
import msgspec
import numpy as np
import orjson

from benchmarks.service.cells import Cell
from benchmarks.service.models import Rows
from benchmarks.service.records import CATEGORIES
from benchmarks.service.schemas import avro_schema, protobuf_class

Parser = Callable[[list[bytes]], Rows]


def parser(cell: Cell) -> Parser:
    """From message values to an array with a row for each, whose first columns are the cell's features."""
    if cell.form == "f32":
        return lambda values: np.frombuffer(bytearray().join(values), "<f4").reshape(-1, cell.features)
    special = {"keyed": _keyed, "metrics": _joined, "categories": _categories, "target": _target, "sparse": _sparse}
    return special.get(cell.form, _plain)(cell)


def _array(rows: Iterable[Iterable[Any]], width: int) -> Rows:
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, width)


def _plain(cell: Cell) -> Parser:
    names, pick = cell.names, itemgetter(*cell.names)
    schema = fastavro.parse_schema(avro_schema(cell))
    if cell.form == "protobuf":
        from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
        from confluent_kafka.serialization import MessageField, SerializationContext

        deserialize, fields = ProtobufDeserializer(protobuf_class(cell)), attrgetter(*names)
        context = SerializationContext("records", MessageField.VALUE)

    def rows(values: list[bytes]) -> Iterable[Iterable[Any]]:
        match cell.form:
            case "arrays":
                return map(orjson.loads, values)
            case "avro" | "avro-traced":
                return (pick(fastavro.schemaless_reader(io.BytesIO(v[5:]), schema)) for v in values)
            case "protobuf":
                return (fields(deserialize(value, context)) for value in values)
            case "msgpack":
                return (msgspec.msgpack.decode(value).values() for value in values)
            case "nested":
                return (orjson.loads(value)["item"]["embedding"] for value in values)
            case "absent":
                return (map(orjson.loads(value).get, names) for value in values)
            case "bad":
                return map(pick, filter(None, map(_loads_or_none, values)))
            case "orders":
                return map(pick, map(orjson.loads, values))
            case "mixed":
                return (list(orjson.loads(value).values())[3:] for value in values)
        return (orjson.loads(value).values() for value in values)

    def parse(values: list[bytes]) -> Rows:
        block = _array(rows(values), cell.features)
        if cell.form in ("nulls", "absent"):
            return np.where(np.isnan(block), np.nanmean(block, axis=0), block)
        return block

    return parse


def _keyed(cell: Cell) -> Parser:
    """Under --by it takes each device's running mean out, which is the least that the option asks for."""
    slots: dict[str, int] = {}
    sums, counts = np.zeros((cell.series, cell.features)), np.zeros(cell.series)

    def parse(values: list[bytes]) -> Rows:
        records = list(map(orjson.loads, values))
        devices = [record.pop("device") for record in records]
        block = _array(map(dict.values, records), cell.features)
        if not cell.flags:
            return block
        where = np.array([slots.setdefault(device, len(slots)) for device in devices])
        np.add.at(sums, where, block)
        np.add.at(counts, where, 1)
        return block - sums[where] / (counts[where, None] + 1)  # so that a device's first row is not all zeros

    return parse


def _joined(cell: Cell) -> Parser:
    """A host's row is finished by its first sample with another timestamp."""
    unfinished: dict[str, tuple[str, dict[str, float]]] = {}
    pick = itemgetter(*cell.names)

    def parse(values: list[bytes]) -> Rows:
        finished = []
        for sample in map(orjson.loads, values):
            host, time = sample["labels"]["instance"], sample["timestamp"]
            row = unfinished.get(host)
            if row is None or row[0] != time:
                if row:
                    finished.append(pick(row[1]))
                row = unfinished[host] = (time, {})
            row[1][sample["name"]] = float(sample["value"])
        return _array(finished, cell.features)

    return parse


def _categories(cell: Cell) -> Parser:
    columns = {value: cell.features + n for n, value in enumerate(chain.from_iterable(CATEGORIES.values()))}

    def parse(values: list[bytes]) -> Rows:
        records = list(map(orjson.loads, values))
        ones = np.array([[columns[record.pop(name)] for name in CATEGORIES] for record in records])
        block = np.zeros((len(records), cell.features + len(columns)))
        block[:, : cell.features] = _array(map(dict.values, records), cell.features)
        np.put_along_axis(block, ones, 1, axis=1)
        return block

    return parse


def _target(cell: Cell) -> Parser:
    products = np.zeros(cell.features)

    def parse(values: list[bytes]) -> Rows:
        block = _array((orjson.loads(value).values() for value in values), 1 + cell.features)
        products[:] += block[:, 0] @ block[:, 1:]
        return block[:, 1:]

    return parse


def _sparse(cell: Cell) -> Parser:
    """IncrementalPCA makes sparse rows dense anyway."""
    columns = {name: column for column, name in enumerate(cell.names)}

    def parse(values: list[bytes]) -> Rows:
        block = np.zeros((len(values), cell.features))
        for row, counts in zip(block, map(orjson.loads, values), strict=True):
            row[[columns[word] for word in counts]] = list(counts.values())
        return block

    return parse


def _loads_or_none(value: bytes) -> Any:
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        return None
