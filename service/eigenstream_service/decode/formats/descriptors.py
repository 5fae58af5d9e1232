"""Protobuf message types, from a registry's schema or from a file of descriptors."""

import base64
import functools
import importlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from google.protobuf import descriptor_pb2, text_format
from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from eigenstream_service.decode.outcome import Reason, RefusalError
from eigenstream_service.errors import UserError

# Serializers register neither Google's nor Confluent's own files, since every reader is expected to have them.
_GOOGLE_FILE = re.compile(r"google/(protobuf|type)/(\w+)\.proto")
_CONFLUENT_TYPES = """
    name: "confluent/built-in.proto" package: "confluent.type" syntax: "proto3"
    message_type {
        name: "Decimal"
        field { name: "value" number: 1 label: LABEL_OPTIONAL type: TYPE_BYTES }
        field { name: "precision" number: 2 label: LABEL_OPTIONAL type: TYPE_UINT32 }
        field { name: "scale" number: 3 label: LABEL_OPTIONAL type: TYPE_INT32 }
    }
    message_type { name: "Variant" }
"""
_MAKE_ONE = "protoc --include_imports --descriptor_set_out=FILE"


class ProtobufFile:
    """A registry's schema: one file, which may hold several message types."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` are descriptors in base64, by the name that each is imported by. The last is the schema itself."""
        try:
            files = [FileDescriptorProto.FromString(base64.b64decode(text, validate=True)) for text in texts.values()]
        except (ValueError, DecodeError):
            raise UserError(
                "the schema registry gives Protobuf schemas only as text, and ignores format=serialized: "
                f"upgrade it, or give --proto-descriptor a file from `{_MAKE_ONE}`"
            ) from None
        for name, file in zip(texts, files, strict=True):
            file.name = name or "the record's schema"
        self._file = files[-1]
        try:
            self._pool = _pool_of(files)
        except TypeError as error:
            raise RefusalError(Reason.NOT_PROTOBUF, f"The record's schema is not valid: {error!s:.200}.") from None

    def message_type(self, indexes: Sequence[int]) -> Descriptor:
        """The type that a record's message indexes lead to: one of the file's, then one nested in that, and so on."""
        names, choices = [self._file.package], self._file.message_type
        for index in indexes:
            if index >= len(choices):
                raise RefusalError(Reason.NOT_PROTOBUF, "The record names a message that its schema does not have.")
            names.append(choices[index].name)
            choices = choices[index].nested_type
        found: Descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        return found


@functools.cache
def described_type(path: Path, name: str | None) -> Descriptor:
    """The type that --proto-message names in --proto-descriptor. Its package may be left out if that is clear."""
    try:
        files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file
    except OSError as error:
        raise UserError(f"cannot read --proto-descriptor {path}: {error.strerror}") from None
    except DecodeError:
        files = descriptor_pb2.FileDescriptorSet().file
    if not files:
        raise UserError(f"--proto-descriptor {path} is no descriptor set: compile the .proto file with `{_MAKE_ONE}`")
    try:
        pool = _pool_of(files)
    except TypeError as error:
        raise UserError(f"--proto-descriptor {path} is incomplete ({error}): make it with `{_MAKE_ONE}`") from None
    own = [pool.FindFileByName(file.name) for file in files if not _GOOGLE_FILE.fullmatch(file.name)]
    types = _with_nested(kind for file in own for kind in file.message_types_by_name.values())
    wanted = (name or "").removeprefix(".")
    matching = [kind for kind in types if kind.full_name == wanted]
    matching = matching or [kind for kind in types if not wanted or kind.full_name.endswith(f".{wanted}")]
    if len(matching) != 1:
        listed = ", ".join(kind.full_name for kind in (matching or types)[:20])
        raise UserError(f"--proto-message must name one of the messages in {path}: {listed}")
    return matching[0]


def _with_nested(types: Iterable[Descriptor]) -> list[Descriptor]:
    listed = [kind for kind in types if not kind.GetOptions().map_entry]
    return listed + [inner for kind in listed for inner in _with_nested(kind.nested_types)]


def _pool_of(files: Iterable[FileDescriptorProto]) -> DescriptorPool:
    """Raises TypeError, as the protobuf package does, if a file is not valid or an import is missing."""
    pool, given, added = DescriptorPool(), {file.name: file for file in files}, set[str]()

    def add(name: str) -> None:
        if name not in added:
            added.add(name)
            # Confluent's types are defined once, however many of its files are imported or given.
            file = given[name] if name in given and not name.startswith("confluent/") else _built_in(name)
            for imported in file.dependency:
                add(imported)
            pool.AddSerializedFile(file.SerializeToString())

    for name in given:
        add(name)
    return pool


def _built_in(name: str) -> FileDescriptorProto:
    confluent = text_format.Parse(_CONFLUENT_TYPES, FileDescriptorProto())
    if name.startswith("confluent/"):
        passing_on = FileDescriptorProto(name=name, dependency=[confluent.name], public_dependency=[0])
        return confluent if name == confluent.name else passing_on
    if match := _GOOGLE_FILE.fullmatch(name):
        try:
            module = importlib.import_module(f"google.{match[1]}.{match[2]}_pb2")
        except ModuleNotFoundError:
            pass
        else:
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    raise TypeError(f"the import {name!r:.100} is missing")
