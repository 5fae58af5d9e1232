"""Each kind of input has two readers that must agree: a general one for a message, and a kernel that is taught."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.fields import connect, envelopes, reasons
from eigenstream.fields.flatten import field_name
from eigenstream.fields.limits import MAX_NAME_LENGTH
from eigenstream_service import rows
from eigenstream_service.decode.formats import documents
from eigenstream_service.decode.formats.encodings import Encoding
from eigenstream_service.decode.formats.rewriting import JsonText
from eigenstream_service.decode.kernels.gather import gather
from eigenstream_service.decode.kernels.json_scan import Tree, scan
from eigenstream_service.decode.kernels.json_tree import JsonTree
from eigenstream_service.decode.kernels.json_unquote import unquoted
from eigenstream_service.decode.kernels.node_arrays import StartAfreshError
from eigenstream_service.decode.kernels.store import NUMBER, Output, Source
from eigenstream_service.decode.kernels.targets import Target, Targets
from eigenstream_service.records import PADDING, Batch, Record

_NO_KEYS = np.empty((0, 2), np.int64)
_INSIDE = envelopes.FEATURES + "."


class Reader(ABC):
    """The two readers of one partition.

    Attributes:
        is_taught: Whether `scan` may be called. Set it to False to make the kernel forget.
    """

    dtype: type[np.floating] = np.float64
    is_taught = False

    def record(self, batch: Batch, index: int) -> Record:
        return batch.record(index)

    @abstractmethod
    def document(self, record: Record) -> Any:
        """The value of a record that is no tombstone. Raises RefusalError or UnavailableError."""

    @abstractmethod
    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        """Teach the kernel a record that it did not take, and that the general decoder did not refuse."""

    @abstractmethod
    def scan(self, batch: Batch, index: int, limit: int, out: Output) -> tuple[int, int]:
        """Run the kernel. Returns why it stopped, and the first message not read, which may be before `limit`."""


def _source(batch: Batch) -> Source:
    return Source(batch.data, _NO_KEYS if batch.keys is None else batch.keys, batch.timestamps, batch.offsets)


class Documents(Reader):
    """JSON, and each format that its encoding can rewrite as JSON."""

    _fields: JsonTree
    _tree: Tree

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding

    def document(self, record: Record) -> Any:
        return self._encoding.document(record)

    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        if not self.is_taught:
            self._fields = JsonTree(targets)
        try:
            self._tree, self.is_taught = self._fields.learn(_as_scanned(record), document), True
        except StartAfreshError:
            self.is_taught = False

    def scan(self, batch: Batch, index: int, limit: int, out: Output) -> tuple[int, int]:
        text = self._encoding.json_text(batch, index)
        text = unquoted(text, index) if self._fields.has_documents else text
        limit = min(limit, text.stop)
        return scan(_source(batch), out, text.data, text.starts, text.ends, text.raw_floats, index, limit, self._tree)


def _as_scanned(record: Record) -> bytes:
    """A JSON record as the kernel will meet it, from which the tree takes the spelling of keys."""
    if b'"{' not in (record.value or b""):
        return record.value or b""
    batch = Batch.of([record])
    text = unquoted(JsonText(batch.data, batch.starts, batch.ends, 1, False), 0)
    return text.data[: text.ends[0]].tobytes()


class Floats(Reader):
    """Rows of little-endian floats, with a name for each position."""

    def __init__(self, format_name: str, names: Sequence[str]) -> None:
        self.dtype = documents.FLOAT_TYPES[format_name].type
        self._names = tuple(names)
        self._format_name = format_name
        self._strings = np.frombuffer(bytes(PADDING), np.uint8)
        self._spans = np.empty((0, 0, 2), np.int64)
        self._taught: tuple[Any, ...] = ()

    def document(self, record: Record) -> Any:
        return documents.float_rows(record.value or b"", self._format_name, len(self._names))

    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        self._teach([(field_name("", name), None) for name in self._names], targets)

    def scan(self, batch: Batch, index: int, limit: int, out: Output) -> tuple[int, int]:
        table, time_scale, leading = self._taught
        direct = leading == out.values.shape[1] == len(table) - len(self._spans)
        texts = self._strings, self._spans
        return gather(_source(batch), out, batch.starts, batch.ends, index, limit, table, time_scale, direct, *texts)

    def _teach(self, positions: Sequence[tuple[str, Target | None]], targets: Targets) -> None:
        """Each position's name, with its target if that is not simply the field's."""
        read = [name for name, target in positions if target is None]
        if len(set(read)) < len(read) or any(len(name) > MAX_NAME_LENGTH or name == rows.KAFKA_KEY for name in read):
            return
        table = np.array([target or targets.field(name) for name, target in positions], np.int64).reshape(-1, 2)
        in_place = (table[:, 0] == np.arange(len(table))) & (table[:, 1] & NUMBER > 0)
        leading = int(np.argmin([*in_place, False])) if np.isnan(targets.flattener.markers[0]) else -1
        self._taught, self.is_taught = (table, targets.time_scale, leading), True


class Table(Floats):
    """A file's rows. Each means what a JSON object of its cells would, with `features.a` inside `features`."""

    def __init__(self, table: rows.Table) -> None:
        super().__init__("f64", table.names)
        self.columns = columns_of(table)
        self._table = table
        inside = [name.removeprefix(_INSIDE) for name in self.columns[0] + self.columns[1] if name.startswith(_INSIDE)]
        self._inside = [] if envelopes.FEATURES in self.columns[0] + self.columns[1] else inside
        self._is_array = self._inside == [str(position) for position in range(len(self._inside))]

    def batch(self, table: rows.Table) -> Batch:
        """Take the next table with the same columns. Its records hold the floats, and the texts are kept here."""
        count, self._table = len(table), table
        floats = np.ascontiguousarray(table.values if table.names else np.zeros(count), "<f8").reshape(-1)
        data = floats.view(np.uint8)
        data.flags.writeable = False
        edges = np.arange(count + 1) * (8 * max(len(table.names), 1))
        stamps = np.zeros(count, np.int64) if table.times is None else np.rint(table.times * 1000).astype(np.int64)
        self._strings, self._spans = _as_strings(list(table.texts.values()), count)
        return Batch(data, edges[:-1], edges[1:], table.first_offset + np.arange(count), stamps, table.next_offset)

    def record(self, batch: Batch, index: int) -> Record:
        table = self._table
        cells: dict[str, Any] = dict(zip(table.names, table.values[index].tolist(), strict=True))
        for name, tag in table.texts.items():
            cells[name] = tag.vocabulary[tag.codes[index]] if tag.codes[index] >= 0 else None
        if inside := {name: cells.pop(_INSIDE + name) for name in self._inside}:
            cells[envelopes.FEATURES] = list(inside.values()) if self._is_array else inside
        return Record(int(batch.offsets[index]), int(batch.timestamps[index]), json.dumps(cells).encode())

    def document(self, record: Record) -> Any:
        return documents.json_document(record.value or b"")

    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        names = self.columns[0] + self.columns[1]
        blank = dict.fromkeys(names)
        if connect.is_connect(blank) or envelopes.is_change_event(blank):  # an empty cell would make it one
            return
        if self._inside and targets.flattener.envelopes.decided.get(envelopes.FEATURES):
            self._teach([self._in_envelope(name, targets) for name in names], targets)
        else:
            self._teach([(field_name("", name), None) for name in names], targets)

    def _in_envelope(self, column: str, targets: Targets) -> tuple[str, Target | None]:
        name = field_name("", column.removeprefix(_INSIDE))
        if column.startswith(_INSIDE):
            return targets.flattener.position_name(int(name)) if self._is_array else name, None
        if targets.flattener.is_weight(envelopes.FEATURES, name):
            return name, targets.weight()
        return name, None if targets.selection.named(name) else targets.noted(name, reasons.OUTSIDE)


def columns_of(table: rows.Table) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(table.names), tuple(table.texts)


def _as_strings(tags: Sequence[rows.Tag], count: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The values in use as JSON strings, and (tags, count, 2), where each cell's starts and stops, or -1."""
    strings, spans = bytearray(), np.empty((len(tags), count, 2), np.int64)
    for column, tag in zip(spans, tags, strict=True):
        is_used = np.zeros(len(tag.vocabulary) + 1, bool)
        is_used[tag.codes] = True
        used = np.flatnonzero(is_used[:-1])
        literals = list(map(json.encoder.encode_basestring_ascii, map(tag.vocabulary.__getitem__, used.tolist())))
        edges = len(strings) + np.cumsum([0, *map(len, literals)])
        strings += "".join(literals).encode()
        places = np.full((len(is_used), 2), -1)
        places[used] = np.column_stack([edges[:-1], edges[1:]])
        np.take(places, tag.codes, axis=0, out=column)
    return np.frombuffer(bytes(strings) + bytes(PADDING), np.uint8), spans
