"""The encodings whose records name their schema: Avro and Protobuf."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenstream_service.decode.formats.framing import leading_frame, message_indexes, schema_header
from eigenstream_service.decode.formats.registry import SchemaRegistry
from eigenstream_service.decode.formats.rewriting import JsonText, Plan, readable, rewritten
from eigenstream_service.decode.kernels import frames
from eigenstream_service.decode.kernels.avro_steps import AvroSteps
from eigenstream_service.decode.outcome import Reason, RefusalError
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.records import Batch, Record

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor

# Past either, a new schema starts the kernel's tables afresh, so that those no longer used take no memory.
_MAX_FRAMES = 4 * frames.MAX_SCHEMAS
_MAX_TABLE_ROWS = 1 << 18

_NO_HEADERS = np.empty((0, 2), np.int64)


class _Framed(ABC):
    """Keeps the kernel's tables for the schemas that a partition's records have named."""

    INDEXED: bool

    def __init__(self) -> None:
        self._forget()

    @abstractmethod
    def _schema(self, name: bytes) -> tuple[Any, int]:
        """The schema that `name` starts by naming, and the bytes that this takes."""

    @abstractmethod
    def _read(self, schema: Any, payload: bytes) -> Any: ...

    @abstractmethod
    def _new_builder(self) -> Any:
        """An AvroSteps or a ProtobufTables."""

    def document(self, record: Record) -> Any:
        value, header = record.value or b"", schema_header(record)
        schema, length = self._schema(header or value)
        return self._read(schema, value if header else value[length:])

    def json_text(self, batch: Batch, index: int) -> JsonText:
        return rewritten(batch, index, self._plan)

    def _forget(self) -> None:
        self._builder = self._new_builder()
        self._tables = self._builder.tables()
        self._entries: dict[bytes, int] = {}

    def _plan(self, batch: Batch) -> Plan:
        starts, codes, spans = batch.starts.copy(), readable(batch), np.empty((frames.MAX_SCHEMAS, 2), np.int64)
        headers = _NO_HEADERS if batch.schema_ids is None else np.ascontiguousarray(batch.schema_ids)
        slots = np.full(frames.SLOTS, -1)
        count = frames.sort_by_schema(batch.data, starts, batch.ends, headers, self.INDEXED, codes, spans, slots)
        names = [batch.data[start:stop].tobytes() for start, stop in spans[:count].tolist()]
        is_large = len(self._entries) > _MAX_FRAMES or len(self._builder) > _MAX_TABLE_ROWS
        if is_large and not self._entries.keys() >= set(names):
            self._forget()
        self._add([name for name in names if name not in self._entries])
        entries = np.array([*(self._entries.get(name, -1) for name in names), -1])
        return Plan(self._builder.kernel, starts, entries[codes], self._tables)

    def _add(self, names: list[bytes]) -> None:
        """Whatever fails here fails again in `document`, when the record's turn has come."""
        known = len(self._entries)
        for name in names:
            try:
                self._entries[name] = self._builder.add(self._schema(name)[0])
            except RefusalError:
                continue
            except (UnavailableError, UserError):
                break
        if len(self._entries) > known:
            self._tables = self._builder.tables()


class Avro(_Framed):
    INDEXED = False

    def __init__(self, registry: SchemaRegistry) -> None:
        self._registry = registry
        super().__init__()

    def _schema(self, name: bytes) -> tuple[Any, int]:
        frame = _frame(name, Reason.NOT_AVRO)
        return self._registry.schema(frame), len(frame)

    def _read(self, schema: Any, payload: bytes) -> Any:
        return schema.document(payload)

    def _new_builder(self) -> Any:
        return AvroSteps()


class Protobuf(_Framed):
    """With one message type instead of a registry, records need no frame, and any that they have is passed over."""

    INDEXED = True

    def __init__(self, source: "SchemaRegistry | Descriptor") -> None:
        from google.protobuf.descriptor import Descriptor

        from eigenstream_service.decode.formats import protobuf

        self._source: Any = source
        self._is_fixed = isinstance(source, Descriptor)
        self._documents, self._parse = protobuf.Documents(), protobuf.parse
        super().__init__()

    def _schema(self, name: bytes) -> tuple[Any, int]:
        if self._is_fixed and not leading_frame(name):
            return self._source, 0
        frame = _frame(name, Reason.NOT_PROTOBUF)
        # The schema comes first, so that an Avro record is refused as such, not for its indexes.
        file = None if self._is_fixed else self._source.schema(frame)
        try:
            indexes, length = message_indexes(name, len(frame))
        except ValueError:
            raise RefusalError(Reason.NOT_PROTOBUF, "The message indexes after the schema id are damaged.") from None
        return file.message_type(indexes) if file else self._source, length

    def _read(self, schema: Any, payload: bytes) -> Any:
        return self._documents.document(self._parse(schema, payload))

    def _new_builder(self) -> Any:
        from eigenstream_service.decode.kernels.protobuf_tables import ProtobufTables

        return ProtobufTables(self._documents)


def _frame(name: bytes, reason: Reason) -> bytes:
    if frame := leading_frame(name):
        return frame
    raise RefusalError(reason, "The message has no Schema Registry id, in front or in a header.")
