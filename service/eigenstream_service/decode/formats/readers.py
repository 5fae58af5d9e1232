"""Each format's two readers: the general one for a message, and a kernel with what it has been taught."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eigenstream_service.decode.formats import documents
from eigenstream_service.decode.formats.avro import AvroSchema
from eigenstream_service.decode.formats.framing import header_frame, leading_frame
from eigenstream_service.decode.formats.registry import SchemaRegistry
from eigenstream_service.decode.kernels import avro_scan
from eigenstream_service.decode.kernels.avro_program import AvroProgram
from eigenstream_service.decode.kernels.gather import gather
from eigenstream_service.decode.kernels.json_scan import scan
from eigenstream_service.decode.kernels.json_tree import JsonTree, StartAfreshError
from eigenstream_service.decode.kernels.targets import NUMBER, Targets
from eigenstream_service.decode.outcome import Reason, RefusalError
from eigenstream_service.decode.schema.flatten import field_name
from eigenstream_service.records import Batch, Record

_MAX_SCHEMAS = 16  # that the Avro kernel knows at once

# A kernel, and the arguments that follow the ones that all kernels take.
Lesson = tuple[Callable[..., tuple[int, int, int, int]], tuple[Any, ...]]


class Format(ABC):
    dtype: type[np.floating] = np.float64
    lesson: Lesson | None = None

    def prepare(self, batch: Batch) -> None:  # noqa: B027
        """Update `lesson` for the batch that is about to be read."""

    @abstractmethod
    def document(self, record: Record) -> Any:
        """The value of a record that is no tombstone. Raises RefusalError or UnavailableError."""

    @abstractmethod
    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        """Update `lesson` after the general decoder accepted a record that the kernel had not."""


class Json(Format):
    def __init__(self) -> None:
        self._tree: JsonTree | None = None

    def document(self, record: Record) -> Any:
        return documents.json_document(record.value or b"")

    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        tree = self._tree = self._tree or JsonTree(targets)
        try:
            tree.learn(record.value or b"", document)
        except StartAfreshError:
            self._tree = self.lesson = None
        else:
            self.lesson = scan, (tree.shapes, tree.nodes, tree.slots, tree.text)


class Avro(Format):
    def __init__(self, registry: SchemaRegistry) -> None:
        self._registry = registry
        self._schemas: dict[bytes, AvroSchema] = {}
        self._program: AvroProgram | None = None
        self._header_frames: list[bytes] = []

    def prepare(self, batch: Batch) -> None:
        self._header_frames = []
        if batch.headed is None or batch.headed.any():
            self._header_frames = [header_frame(batch.key_and_headers(i)[1]) for i in range(len(batch))]
        self._update_lesson()

    def document(self, record: Record) -> Any:
        frame, payload = _unframe(record)
        return self._registry.schema(frame).document(payload)

    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        frame, _ = _unframe(record)
        if frame not in self._schemas and len(self._schemas) == _MAX_SCHEMAS:
            del self._schemas[next(iter(self._schemas))]
        self._schemas[frame] = self._registry.schema(frame)
        self._program = AvroProgram({frame: schema.type for frame, schema in self._schemas.items()}, targets)
        self._update_lesson()

    def _update_lesson(self) -> None:
        if program := self._program:
            entries = {b"": avro_scan.NO_HEADER, **program.entries}
            given = np.array([entries.get(frame, avro_scan.UNKNOWN) for frame in self._header_frames], np.int64)
            self.lesson = avro_scan.scan, (given, program.frames, program.steps, program.text)


def _unframe(record: Record) -> tuple[bytes, bytes]:
    value = record.value or b""
    if frame := header_frame(record.headers):
        return frame, value
    if frame := leading_frame(value):
        return frame, value[len(frame) :]
    raise RefusalError(Reason.NOT_AVRO, "The message has no Schema Registry id, in front or in a header.")


class Floats(Format):
    """Rows of little-endian floats, with a name for each position."""

    def __init__(self, format_name: str, names: Sequence[str]) -> None:
        self.dtype = documents.FLOAT_TYPES[format_name].type
        self.names = tuple(names)
        self._format_name = format_name

    def document(self, record: Record) -> Any:
        return documents.float_rows(record.value or b"", self._format_name, len(self.names))

    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        names = [field_name("", name) for name in self.names]
        if len(set(names)) < len(names):
            return
        table = np.array([targets.field(name) for name in names], np.int64)
        direct = (
            names == targets.columns.names
            and bool(np.all(table[:, 1] & NUMBER))
            and bool(np.isnan(targets.flattener.markers[0]))
        )
        self.lesson = gather, (table, direct)


class Table(Floats):
    """A file's rows, each of which means what a JSON object of its cells would."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__("f64", names)

    def document(self, record: Record) -> Any:
        return dict(zip(self.names, super().document(record)[0], strict=True))
