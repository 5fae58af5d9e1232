"""Reads a run of collectors' messages: with the kernel where it knows their hashes, and else in Python."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.decode.collectors import scan
from eigenstream_service.decode.collectors.lists import NamedValues
from eigenstream_service.decode.collectors.memo import Memo
from eigenstream_service.decode.collectors.opentelemetry import OpenTelemetry
from eigenstream_service.decode.collectors.prometheus import Prometheus
from eigenstream_service.decode.collectors.readings import LABELS, METRIC, VALUE, Reading, label, label_text
from eigenstream_service.decode.collectors.senml import SenML
from eigenstream_service.decode.collectors.shape import Flags, Shape
from eigenstream_service.decode.collectors.telegraf import Telegraf
from eigenstream_service.decode.collectors.vocabulary import Vocabulary
from eigenstream_service.decode.formats.encodings import Encoding
from eigenstream_service.decode.limits import MAX_DEPTH, MAX_MESSAGE_BYTES
from eigenstream_service.decode.outcome import RefusalError, Rejection
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.decode.times import MILLISECONDS_IN
from eigenstream_service.errors import UnavailableError
from eigenstream_service.records import Batch
from eigenstream_service.rows import Rows, Tag
from eigenstream_service.settings.pipeline import InputSettings

SHAPES: tuple[type[Shape], ...] = (Telegraf, Prometheus, OpenTelemetry, SenML, NamedValues)

_MOST_READINGS = 1 << 20  # From one call, but for those of its last message.
_MOST_REMEMBERED = 500_000  # Texts and hashes. Past this all are forgotten, so that churn cannot fill the memory.
_MOST_SHAPES = 16
_NO_KEYS = np.empty((0, 2), np.int64)


@dataclass(frozen=True)
class Collected:
    """What came of the records before `stop`.

    Attributes:
        slow: How many of them were read in Python.
    """

    rows: list[Rows]
    stop: int
    accepted: int
    filtered: int
    slow: int
    tombstones: int = 0
    rejections: list[Rejection] = field(default_factory=list)


class Collectors:
    """Serves one partition. It saves nothing: what it remembers only makes it faster."""

    def __init__(self, settings: InputSettings, encoding: Encoding) -> None:
        self._encoding = encoding
        self._where = Selection(settings).conditions
        self._flags = Flags(
            frozenset([*settings.by, *self._where]), bool(settings.by), settings.time_field, settings.time_unit
        )
        self._shapes = () if settings.metric_field else SHAPES
        self._levels = np.zeros(MAX_DEPTH, scan.LEVEL)
        self._out: NDArray[Any] = np.empty(0, scan.OUTPUT)
        self._forget()

    def _forget(self) -> None:
        # Code 0 stands for labels that --where leaves out, and for what is no metric.
        self._labels, self._metrics = Vocabulary([""]), Vocabulary([""])
        self._memos: dict[Shape, Memo] = {}

    def read(self, batch: Batch, index: int, limit: int, document: Any) -> Collected | None:
        """Read the record at `index`, whose document is given, and those after it that have the same shape.

        Returns None, having read nothing, if the document is no collector's.
        """
        shape = self._shape(document)
        if shape is None:
            return None
        remembered = sum(len(memo.labels) + len(memo.metrics) for memo in self._memos.values())
        if max(remembered, len(self._labels.texts), len(self._metrics.texts)) > _MOST_REMEMBERED:
            self._forget()
        if shape not in self._memos:
            self._memos = dict(list(self._memos.items())[1 - _MOST_SHAPES :]) | {shape: Memo(shape.rules())}
        start, used, slow = index, 0, 0
        while index < limit and used < _MOST_READINGS:
            missed, index, used, hashed = self._scan(shape, batch, index, limit, used)
            if missed:
                if index > start and self._shape(document := self._document(batch, index)) != shape:
                    break
                used = self._add(shape, batch, index, document, used, hashed)
                index, slow = index + 1, slow + 1
        return self._collected(shape, batch, self._out[:used], range(start, index), slow)

    def _shape(self, document: Any) -> Shape | None:
        return next(filter(None, (each.of(document, self._flags) for each in self._shapes)), None)

    def _document(self, batch: Batch, index: int) -> Any:
        """None for a record that cannot be read, which is left to the decoder to report."""
        if batch.starts[index] < 0 or batch.ends[index] - batch.starts[index] > MAX_MESSAGE_BYTES:
            return None
        try:
            return self._encoding.document(batch.record(index))
        except (RefusalError, UnavailableError):
            return None

    def _scan(self, shape: Shape, batch: Batch, index: int, limit: int, used: int) -> tuple[bool, int, int, int]:
        memo, text = self._memos[shape], self._encoding.json_text(batch, index)
        keys = batch.keys if shape.reads_key and batch.keys is not None else _NO_KEYS
        status, index, used, hashed = scan.scan(
            *(text.data, text.starts, text.ends, text.raw_floats, batch.data, keys, index, min(limit, text.stop)),
            *(memo.rules, MILLISECONDS_IN[shape.time_unit], memo.seed, memo.labels.entries, memo.metrics.entries),
            *(self._levels, self._out, used),
        )
        if status == scan.FULL:
            self._reserve(len(self._out) + 1)
        return status == scan.MISSED, index, used, hashed

    def _reserve(self, count: int) -> None:
        if count > len(self._out):
            self._out = np.resize(self._out, max(2 * count, 4096))

    def _add(self, shape: Shape, batch: Batch, index: int, document: Any, used: int, hashed: int) -> int:
        """Read a message in Python. If the kernel found the same readings, it learns what their hashes stand for."""
        key = batch.record(index).key if shape.reads_key else None
        found = shape.readings(document, None if key is None else key.decode(errors="backslashreplace"))
        readings = np.array([(*self._codes(each), each.value, each.time, index) for each in found], scan.OUTPUT)
        seen = self._out[used:hashed]
        if all(np.array_equal(seen[name], readings[name], equal_nan=True) for name in ("value", "time")):
            self._memos[shape].labels.add(seen["labels"], readings["labels"])
            self._memos[shape].metrics.add(seen["metric"], readings["metric"])
        self._reserve(used + len(readings))
        self._out[used : used + len(readings)] = readings
        return used + len(readings)

    def _codes(self, reading: Reading) -> tuple[int, int]:
        metric = self._metrics.code(label_text(reading.metric)) if reading.metric else 0
        return self._labels.code(json.dumps(reading.labels)) if self._wanted(reading.labels) else 0, metric

    def _wanted(self, labels: Mapping[str, str]) -> bool:
        return all(label(labels, name) in values for name, values in self._where.items())

    def _collected(self, shape: Shape, batch: Batch, readings: NDArray[Any], records: range, slow: int) -> Collected:
        filtered = 0
        if not (readings["labels"].all() and readings["metric"].all()):
            passed = readings["labels"] > 0
            filtered = len(np.setdiff1d(readings["record"], readings["record"][passed]))
            readings = readings[passed & (readings["metric"] > 0)]
        times, stamps = readings["time"], batch.timestamps[readings["record"]]
        if shape.RELATIVE_TIMES:
            times = np.where(times < scan.RELATIVE_BELOW, times + stamps, times)
        rows = Rows(
            (VALUE,),
            readings["value"][:, None].copy(),
            None,
            np.where(times == times, times, stamps) / 1000,
            batch.offsets[readings["record"]],
            {
                METRIC: Tag(readings["metric"].astype(np.int32), self._metrics.texts),
                LABELS: Tag(readings["labels"].astype(np.int32), self._labels.texts),
            },
        )
        return Collected([rows] if len(rows) else [], records.stop, len(records) - filtered, filtered, slow)
