"""Each format's two readers: the general one for a message, and a kernel with what it has been taught."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from eigenstream_service.decode import documents
from eigenstream_service.decode.fast.gather import gather
from eigenstream_service.decode.fast.json_scan import scan
from eigenstream_service.decode.fast.json_tree import JsonTree, StartAfreshError
from eigenstream_service.decode.fast.targets import NUMBER, Targets
from eigenstream_service.decode.flatten import field_name
from eigenstream_service.records import Batch, Record

# A kernel, and the arguments that follow the ones that all kernels take.
Lesson = tuple[Callable[..., tuple[int, int, int, int]], tuple[Any, ...]]


class Format(Protocol):
    dtype: type[np.floating]
    lesson: Lesson | None

    def prepare(self, batch: Batch) -> None:
        """Get whatever reading this batch will need, so that no failure comes half way through it."""

    def document(self, record: Record) -> Any:
        """The value of a record that is no tombstone. Raises RefusalError."""

    def learn(self, record: Record, document: Any, targets: Targets) -> None:
        """Update `lesson` after the general decoder accepted a record that the kernel had not."""


class Json(Format):
    def __init__(self) -> None:
        self.dtype, self.lesson = np.float64, None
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


class Floats(Format):
    """Rows of little-endian floats, with a name for each position."""

    def __init__(self, format_name: str, names: Sequence[str]) -> None:
        self.dtype, self.lesson = documents.FLOAT_TYPES[format_name].type, None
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
