"""One partition's decoder: a kernel for as long as it recognises the records, and the general path between."""

from collections.abc import Mapping, Sequence

import numpy as np

from eigenstream_service import rows
from eigenstream_service.decode.formats.readers import Avro, Floats, Format, Json, Table
from eigenstream_service.decode.formats.registry import SchemaRegistry
from eigenstream_service.decode.kernels.targets import FULL, Targets
from eigenstream_service.decode.limits import MAX_MESSAGE_BYTES
from eigenstream_service.decode.outcome import Decoded, Reason, RefusalError, Rejection
from eigenstream_service.decode.schema.flatten import Flattener
from eigenstream_service.decode.schema.inference import SchemaInference
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.decode.sink import Sink
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.pipeline import InputSettings

# Teaching a kernel costs a few general reads. A new feature earns two; otherwise they grow rare, so
# that a stream which no lesson helps pays little for them.
_FIRST_LESSONS = 64
_MISSES_PER_LESSON = 64


class Decoder:
    """Features, rows, rejections and state depend only on the sequence of records, not on their batches."""

    SECTION, VERSION = "decoder", 1

    def __init__(self, settings: InputSettings, registry: SchemaRegistry | None = None) -> None:
        self._settings = settings
        self._selection = Selection(settings)
        self._flattener = Flattener(settings, self._selection)
        self._admission = SchemaInference(settings, self._selection, None)
        self._format = self._choose_format(settings, registry)
        self._table = Table(())
        self._text_columns: dict[str, str] = {}
        self._targets: Targets | None = None
        self._lessons = self._misses = 0
        self._rows_per_message = 1

    def _choose_format(self, settings: InputSettings, registry: SchemaRegistry | None) -> Format:
        if settings.format == "json":
            return Json()
        if settings.format == "avro":
            if registry is None:
                raise UserError("--format avro is for a topic, and needs --schema-registry-url")
            return Avro(registry)
        return Floats(settings.format, list(self._flattener.position_names(self._flattener.width or 0)))

    @property
    def features(self) -> Sequence[str]:
        return self._admission.columns.names

    @property
    def ignored(self) -> Mapping[str, str]:
        return self._admission.columns.ignored() | self._text_columns

    def pinned(self, name: str) -> bool:
        """Whether --features or --include asks for this field."""
        return self._selection.pinned(name)

    def reason_to_ignore(self, name: str) -> str | None:
        """Why a field of this name would not be read, whatever it holds."""
        return None if name == self._flattener.weight_field else self._selection.reason_to_ignore(name)

    def ignore(self, name: str, reason: str) -> None:
        """Note a column of a file that `decode_table` is not given."""
        self._text_columns[name] = reason

    def undecided(self) -> list[Rejection]:
        """Messages that do not count so far, but would if the next few turn out to be like them."""
        opening = self._admission.opening
        return list(opening.doubts) if opening else []

    def to_bytes(self) -> bytes:
        return self._admission.state()

    def restore(self, data: bytes, version: int) -> None:
        """Make a new decoder the one that wrote `data`."""
        self._admission = SchemaInference(self._settings, self._selection, data)

    def decode(self, batch: Batch, latest_timestamp: int | None = None) -> Decoded:
        """Records stamped after `latest_timestamp` (ms) are refused.

        A record that waits for the registry starts `rest`; if it is the first, UnavailableError is raised.
        """
        self._format.prepare(batch)
        sink = Sink(self._format.dtype)
        late = [] if latest_timestamp is None else np.flatnonzero(batch.timestamps > latest_timestamp).tolist()
        index = 0
        for limit in [*late, len(batch)]:
            index = self._read(self._format, batch, index, limit, sink, bounded=True)
            if index < limit:
                return sink.finish(self._admission.columns, batch.part(index, len(batch)))
            if index < len(batch):
                record, detail = batch.record(index), "The record's timestamp is far in the future."
                if record.value is None:
                    sink.tombstones += 1
                else:
                    sink.rejections.append(Rejection(record, Reason.FUTURE_TIMESTAMP, detail))
                index += 1
        return sink.finish(self._admission.columns)

    def decode_table(self, table: rows.Table) -> Decoded:
        """Read records of a file with columns. Their times are kept to the millisecond."""
        names, values, first_offset, times = table.names, table.values, table.first_offset, table.times
        if tuple(names) != self._table.names:
            self._table, self._lessons = Table(names), 0
        count = len(values)
        data = np.ascontiguousarray(values, "<f8").reshape(-1).view(np.uint8)
        data.flags.writeable = False
        edges = np.arange(count + 1) * (8 * len(names))
        stamps = np.zeros(count, np.int64) if times is None else np.rint(times * 1000).astype(np.int64)
        batch = Batch(data, edges[:-1], edges[1:], first_offset + np.arange(count), stamps, first_offset + count)
        sink = Sink(np.float64)
        self._read(self._table, batch, 0, count, sink, bounded=False)
        return sink.finish(self._admission.columns)

    def _read(self, form: Format, batch: Batch, index: int, limit: int, sink: Sink, bounded: bool) -> int:
        """Read up to `limit`, or if `bounded` until the sink is full. Returns the first message not read."""
        needed = 1
        while index < limit and not (bounded and sink.is_full):
            if form.lesson and self._targets:
                kernel, taught = form.lesson
                sink.reserve(len(self.features), needed, (len(batch) - index) * self._rows_per_message)
                status, stop, used, tombstones = kernel(
                    *(batch.data, batch.starts, batch.ends, index, limit, batch.timestamps, batch.offsets),
                    *(sink.values, sink.weights, sink.times, sink.offsets, sink.used, self._targets.rules, *taught),
                )
                if accepted := stop - index - tombstones:
                    self._rows_per_message = -((sink.used - used) // accepted)
                sink.accepted += accepted
                sink.tombstones += tombstones
                index, sink.used = stop, used
                needed = 2 * (len(sink.times) - used) + 1 if status == FULL else 1
                if status == FULL or index == limit:
                    continue
            try:
                self._read_one(form, batch.record(index), sink)
            except UnavailableError:
                if index == 0:
                    raise
                break
            index += 1
        return index

    def _read_one(self, form: Format, record: Record, sink: Sink) -> None:
        if record.value is None:
            sink.tombstones += 1
            return
        try:
            if len(record.value) > MAX_MESSAGE_BYTES:
                detail = f"The message has {len(record.value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}."
                raise RefusalError(Reason.TOO_LARGE, detail)
            document = form.document(record)
            message = self._flattener.message(document)
        except RefusalError as refusal:
            sink.rejections.append(Rejection(record, refusal.reason, refusal.detail))
            return
        if not message.rows:
            sink.tombstones += 1
        elif self._admission.take(record, message, sink):
            self._misses += 1
            if self._lessons < _FIRST_LESSONS + 2 * len(self.features) + self._misses // _MISSES_PER_LESSON:
                self._lessons += 1
                self._rows_per_message = len(message.rows)
                self._targets = self._targets or Targets(self._flattener, self._selection, self._admission.columns)
                form.learn(record, document, self._targets)
