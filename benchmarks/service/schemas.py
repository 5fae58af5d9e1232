"""The schemas of the Avro and Protobuf cells."""

import base64
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from benchmarks.service.cells import Cell
from tests.service.decode.mock_registry import MockRegistry

TRACED_SCHEMAS = 24


def avro_schema(cell: Cell) -> dict[str, Any]:
    return {"type": "record", "name": "Row", "fields": [{"name": n, "type": "double"} for n in cell.names]}


def protobuf_class(cell: Cell) -> Any:
    file = descriptor_pool.DescriptorPool().AddSerializedFile(_protobuf_file(cell))
    return message_factory.GetMessageClass(file.message_types_by_name["Row"])


def register(cell: Cell, registry: MockRegistry, topic: str) -> None:
    """A new registry gives out ids from 1 on, which the records are written with."""
    if cell.form == "protobuf":
        registry.register_text(base64.b64encode(_protobuf_file(cell)).decode(), f"{topic}-value", schemaType="PROTOBUF")
        return
    for version in range(TRACED_SCHEMAS):
        registry.register(avro_schema(cell) | {"doc": f"Version {version}"}, f"{topic}-value")


def _protobuf_file(cell: Cell) -> bytes:
    fields = [
        {"name": name, "number": number, "type": "TYPE_DOUBLE", "label": "LABEL_OPTIONAL"}
        for number, name in enumerate(cell.names, 1)
    ]
    row = {"name": "Row", "field": fields}
    return descriptor_pb2.FileDescriptorProto(name="row.proto", syntax="proto3", message_type=[row]).SerializeToString()
