"""Each --format that holds documents, as two readers that must agree: a general one, and text for the JSON kernel.

To add a format, write its Encoding, and name it in `open_encoding` and in settings/formats.py. The protobuf package
is slow to import, so what needs it is imported only when a record does.
"""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from eigenstream_service.decode.formats.documents import json_document
from eigenstream_service.decode.formats.framed import Avro, Protobuf
from eigenstream_service.decode.formats.messagepack import msgpack_document
from eigenstream_service.decode.formats.registry import SchemaRegistry
from eigenstream_service.decode.formats.rewriting import JsonText, Plan, readable, rewritten
from eigenstream_service.decode.kernels import msgpack_rewrite, protobuf_rewrite
from eigenstream_service.decode.limits import MAX_DEPTH
from eigenstream_service.decode.outcome import RefusalError
from eigenstream_service.errors import UserError
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.formats import FormatSettings

_OTLP_START = 0x0A  # the tag of an export's one field. It is also a line break, which JSON may start with


class Encoding(Protocol):
    """Serves one partition, and so one thread at a time."""

    def document(self, record: Record) -> Any:
        """The value of a record that is no tombstone. Raises RefusalError, or UnavailableError for the registry."""

    def json_text(self, batch: Batch, index: int) -> JsonText:
        """The records from `index` on, as text that holds the same documents. Asking again costs nothing."""


def open_encoding(settings: FormatSettings, registry: SchemaRegistry | None) -> Encoding:
    if settings.format in ("json", "otlp"):
        return Json(only_otlp=settings.format == "otlp")
    if settings.format == "msgpack":
        return MessagePack()
    if settings.proto_descriptor:
        from eigenstream_service.decode.formats.descriptors import described_type

        return Protobuf(described_type(settings.proto_descriptor, settings.proto_message))
    if registry is None:
        raise UserError(f"--format {settings.format} is for a topic, and needs --schema-registry-url")
    return Avro(registry) if settings.format == "avro" else Protobuf(registry)


class Json:
    """JSON, and OpenTelemetry metrics in Protobuf, which the collector sends unless it is told to send JSON."""

    def __init__(self, only_otlp: bool = False) -> None:
        self._only_otlp = only_otlp
        self._otlp: Otlp | None = None  # once the partition has had such a record

    def document(self, record: Record) -> Any:
        value = record.value or b""
        if value[:1] == bytes([_OTLP_START]) or (self._only_otlp and value.lstrip()[:1] != b"{"):
            otlp = self._otlp or Otlp()
            try:
                document, self._otlp = otlp.document(record), otlp
            except RefusalError:
                if self._only_otlp and value.lstrip()[:1] != b"{":
                    raise
            else:
                return document
        return json_document(value)

    def json_text(self, batch: Batch, index: int) -> JsonText:
        if self._otlp and (batch.starts[index] < 0 or batch.data[batch.starts[index]] == _OTLP_START):
            return self._otlp.json_text(batch, index)
        return JsonText(batch.data, batch.starts, batch.ends, len(batch), False)


class Otlp:
    def __init__(self) -> None:
        from eigenstream_service.decode.formats.otlp import OtlpDocuments

        self._documents = OtlpDocuments()

    def document(self, record: Record) -> Any:
        return self._documents.read(record.value or b"")

    def json_text(self, batch: Batch, index: int) -> JsonText:
        return rewritten(batch, index, self._plan)

    def _plan(self, batch: Batch) -> Plan:
        entries = np.where(batch.data[batch.starts] == _OTLP_START, readable(batch), -1)
        return Plan(protobuf_rewrite.rewrite, batch.starts, entries, self._tables)

    @cached_property
    def _tables(self) -> tuple[Any, ...]:
        from eigenstream_service.decode.formats import otlp
        from eigenstream_service.decode.kernels.protobuf_tables import ProtobufTables

        tables = ProtobufTables(self._documents, otlp.REQUIRED)
        tables.add(otlp.METRICS)
        return tables.tables()


class MessagePack:
    def document(self, record: Record) -> Any:
        return msgpack_document(record.value or b"")

    def json_text(self, batch: Batch, index: int) -> JsonText:
        return rewritten(batch, index, self._plan)

    def _plan(self, batch: Batch) -> Plan:
        return Plan(msgpack_rewrite.rewrite, batch.starts, readable(batch), (np.empty(MAX_DEPTH, np.int64),))
