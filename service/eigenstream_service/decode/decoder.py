"""One partition's decoder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.decode import documents
from eigenstream_service.decode.admission import Admission
from eigenstream_service.decode.flatten import Flattener, field_name
from eigenstream_service.decode.limits import MAX_MESSAGE_BYTES
from eigenstream_service.decode.outcome import Decoded, Reason, RefusalError, Rejection
from eigenstream_service.decode.registry import SchemaRegistry
from eigenstream_service.decode.selection import Selection
from eigenstream_service.decode.sink import Sink
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.analysis import InputSettings


class Decoder:
    def __init__(
        self, settings: InputSettings, registry: SchemaRegistry | None = None, state: bytes | None = None
    ) -> None:
        self._settings = settings
        self._selection = Selection(settings)
        self._flattener = Flattener(settings, self._selection)
        self._admission = Admission(settings, self._selection, state)
        self._text_columns: dict[str, str] = {}

    @property
    def features(self) -> Sequence[str]:
        return self._admission.columns.names

    @property
    def ignored(self) -> Mapping[str, str]:
        return self._admission.columns.ignored() | self._text_columns

    def pinned(self, name: str) -> bool:
        return self._selection.pinned(name)

    def reason_to_ignore(self, name: str) -> str | None:
        """Why a field of this name would not be read, whatever it holds."""
        return None if name == self._settings.weight_field else self._selection.reason_to_ignore(name)

    def ignore(self, name: str, reason: str) -> None:
        self._text_columns[name] = reason

    def undecided(self) -> list[Rejection]:
        opening = self._admission.opening
        return list(opening.doubts) if opening else []

    def state(self) -> bytes:
        return self._admission.state()

    def decode(self, batch: Batch, latest_timestamp: int | None = None) -> Decoded:
        sink = Sink(np.float32 if self._settings.format == "f32" else np.float64)
        for index in range(len(batch)):
            self._take(batch.record(index), latest_timestamp, sink)
        return sink.finish(self._admission.columns.weighted)

    def decode_table(
        self,
        names: Sequence[str],
        values: NDArray[np.float64],
        first_offset: int,
        times: NDArray[np.float64] | None = None,
    ) -> Decoded:
        sink = Sink(np.float64)
        for index, row in enumerate(values.tolist()):
            text = json.dumps(dict(zip(names, row, strict=True))).encode()
            self._take(Record(first_offset + index, 0 if times is None else round(times[index] * 1000), text), None, sink)
        return sink.finish(self._admission.columns.weighted)

    def _take(self, record: Record, latest_timestamp: int | None, sink: Sink) -> None:
        if record.value is None:
            sink.tombstones += 1
            return
        try:
            if latest_timestamp is not None and record.timestamp > latest_timestamp:
                raise RefusalError(Reason.FUTURE_TIMESTAMP, "The record's timestamp is far in the future.")
            message = self._flattener.message(self._document(record.value))
        except RefusalError as refusal:
            sink.rejections.append(Rejection(record, refusal.reason, refusal.detail))
            return
        if message.rows:
            self._admission.take(record, message, sink)
        else:
            sink.tombstones += 1

    def _document(self, value: bytes) -> Any:
        if self._settings.format in documents.FLOAT_TYPES:
            return documents.float_rows(value, self._settings.format, self._flattener.width or 1)
        return documents.json_document(value)
