"""One partition's decoder: a kernel for as long as it recognises the records, and the general path between."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eigenstream.fields import reasons
from eigenstream.fields.flatten import Flattener, Message
from eigenstream.fields.selection import Use
from eigenstream.fields.values import as_text
from eigenstream_service import rows
from eigenstream_service.decode.collectors import Collectors
from eigenstream_service.decode.formats.documents import FLOAT_TYPES
from eigenstream_service.decode.formats.encodings import open_encoding
from eigenstream_service.decode.formats.registry import SchemaRegistry
from eigenstream_service.decode.kernels.store import FULL, MISSED
from eigenstream_service.decode.kernels.targets import Targets
from eigenstream_service.decode.limits import MAX_MESSAGE_BYTES
from eigenstream_service.decode.outcome import Decoded, Reason, RefusalError, Rejection, quoted
from eigenstream_service.decode.readers import Documents, Floats, Reader, Table, columns_of
from eigenstream_service.decode.schema import saved
from eigenstream_service.decode.schema.inference import SchemaInference
from eigenstream_service.decode.schema.probation import WATCH_PERIOD, WATCHED
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.decode.schema.texts import key_text
from eigenstream_service.decode.sink import Sink
from eigenstream_service.decode.times import MILLISECONDS_IN, milliseconds
from eigenstream_service.errors import UnavailableError
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.pipeline import InputSettings

# Teaching a kernel costs a few general reads. Each feature earns two lessons; otherwise they grow rare, so
# that a stream which no lesson helps pays little for them.
_FIRST_LESSONS = 64
_MISSES_PER_LESSON = 16


class Decoder:
    """Turns batches into rows and rejections. These, and its state, depend only on the sequence of records."""

    SECTION, VERSION = "decoder", saved.VERSION

    def __init__(self, settings: InputSettings, registry: SchemaRegistry | None = None) -> None:
        self._settings = settings
        self._selection = Selection(settings)
        self._flattener = Flattener(self._selection)
        self._inference = SchemaInference(settings, self._selection, self._reread)
        self._collectors: Collectors | None = None
        self._reader: Reader
        if settings.format in FLOAT_TYPES:
            names = self._flattener.position_names(len(settings.features) or settings.n_features or 0)
            self._reader = Floats(settings.format, names)
        else:
            encoding = open_encoding(settings, registry)
            self._reader, self._collectors = Documents(encoding), Collectors(settings, encoding)
        self._needs_time = settings.time_field is not None
        self._unread_columns: dict[str, str] = {}
        self._targets: Targets | None = None
        self._lessons = self._misses = 0
        self._rows_per_message = 1

    @property
    def features(self) -> Sequence[str]:
        return self._inference.schema.names

    @property
    def ignored(self) -> Mapping[str, str]:
        """The fields that have no column, each with the reason."""
        return self._inference.schema.ignored() | self._unread_columns

    @property
    def roles(self) -> Mapping[str, str]:
        """What each field in `ignored` is."""
        tags = self._inference.schema.texts.tags
        return {
            name: "category" if reason == reasons.TEXT and name in tags else reasons.ROLES.get(reason, "other")
            for name, reason in self.ignored.items()
        }

    def pinned(self, name: str) -> bool:
        """Whether a flag asks for this field as a feature."""
        return self._selection.pinned(name)

    def reason_to_ignore(self, name: str) -> str | None:
        """Why a field of this name would not be read at all, whatever it holds."""
        use, reason = self._selection.use(name)
        is_inside = name.startswith("features.") and self._selection.use(name.partition(".")[2])[0] is not Use.NONE
        return reason if use is Use.NONE and not is_inside else None

    def wants_text(self, name: str) -> bool:
        """Whether a table's column of text should be among its `texts`. Once false, this stays so."""
        is_free = self._inference.held is None and name in self._inference.schema.texts.free
        return not is_free and not self.reason_to_ignore(name)

    def ignore(self, name: str, reason: str) -> None:
        """Note a column of a file that `decode_table` is not given."""
        self._unread_columns[name] = reason

    def undecided(self) -> list[Rejection]:
        """Messages that do not count so far, but would if the next few turn out to be like them."""
        return list(self._inference.doubts)

    def to_bytes(self) -> bytes:
        return saved.save(self._inference, self._flattener.envelopes)

    def restore(self, data: bytes, version: int) -> None:
        """Make a new decoder the one that wrote `data`. Damage is a ValueError."""
        saved.restore(data, version, self._inference, self._flattener.envelopes)

    def decode(self, batch: Batch, latest_timestamp: int | None = None) -> Decoded:
        """Records whose time is after `latest_timestamp` (ms) are refused.

        A record that waits for the registry starts `rest`; if it is the first, UnavailableError is raised.
        """
        return self._decode(batch, math.inf if latest_timestamp is None else latest_timestamp, bounded=True)

    def decode_table(self, table: rows.Table) -> Decoded:
        """Read records of a file with columns. Their times are kept to the millisecond."""
        if not isinstance(self._reader, Table) or self._reader.columns != columns_of(table):
            self._reader, self._collectors, self._lessons = Table(table), None, 0
        self._needs_time = self._settings.time_field is not None and table.times is None
        return self._decode(self._reader.batch(table), math.inf, bounded=False)

    def _decode(self, batch: Batch, latest: float, bounded: bool) -> Decoded:
        """Read the whole batch, or if `bounded` until the sink is full."""
        sink, index = Sink(self._reader.dtype), 0
        self._inference.begin()
        self._inference.schema.shrink_vocabularies()
        while index < len(batch) and not (bounded and sink.is_full):
            index, missed = self._read_many(batch, index, latest, sink)
            try:
                index = self._read_one(batch, index, latest, sink) if missed else index
            except UnavailableError:
                if index == 0:
                    raise
                break
        self._inference.end(sink)
        return sink.finish(batch.part(index, len(batch)) if index < len(batch) else None)

    def _read_many(self, batch: Batch, index: int, latest: float, sink: Sink) -> tuple[int, bool]:
        """Run the kernel. Returns the first message not read, and whether it is for the general path."""
        targets, schema = self._targets, self._inference.schema
        if not (targets and self._reader.is_taught and targets.serves(schema)):
            return index, True
        limit, needed = _next_watched(batch, index) if targets.unread_maps else len(batch), 1
        if limit == index:
            return index, True
        if self._inference.held is not None:
            latest = -math.inf  # so that no row passes: until the vote is over, a kernel only leaves records out
        while True:
            sink.reserve(schema, needed, (len(batch) - index) * self._rows_per_message)
            out = targets.output(sink, latest, self._needs_time)
            status, stop = self._reader.scan(batch, index, limit, out)
            state = out.state[0]
            row = targets.texts.resolve(sink.codes[sink.used : state["used"]]) if state["pending"] else None
            if row is not None:
                limit = int(np.searchsorted(batch.offsets, sink.offsets[sink.used + row]))
            elif status == FULL and stop == index:
                needed = 2 * (len(sink.times) - sink.used) + 1
            else:
                break
        used, accepted, tombstones, filtered = state[["used", "accepted", "tombstones", "filtered"]].item()
        if accepted:
            self._rows_per_message = -((sink.used - used) // accepted)
        sink.used = used
        sink.accepted += accepted
        sink.tombstones += tombstones
        sink.filtered += filtered
        return stop, status == MISSED or stop == limit < len(batch)

    def _read_one(self, batch: Batch, index: int, latest: float, sink: Sink) -> int:
        """Read one message by the general path, or a run of collectors' messages. Returns the next index."""
        record = self._reader.record(batch, index)
        if record.value is None:
            sink.tombstones += 1
            return index + 1
        try:
            if len(record.value) > MAX_MESSAGE_BYTES:
                detail = f"The message has {len(record.value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}."
                raise RefusalError(Reason.TOO_LARGE, detail)
            document = self._reader.document(record)
            if stop := self._collect(batch, index, document, sink):
                return stop
            message = self._message(record, document, latest)
        except RefusalError as refusal:
            sink.rejections.append(Rejection(record, refusal.reason, refusal.detail))
        else:
            self._take(record, document, message, sink)
        sink.slow += 1
        return index + 1

    def _collect(self, batch: Batch, index: int, document: Any, sink: Sink) -> int | None:
        collected = self._collectors and self._collectors.read(batch, index, len(batch), document)
        if not collected:
            return None
        self._inference.close_vote(sink)
        sink.extend(collected.rows)
        sink.rejections += collected.rejections
        sink.accepted += collected.accepted
        sink.tombstones += collected.tombstones
        sink.filtered += collected.filtered
        sink.slow += collected.slow
        return collected.stop

    def _take(self, record: Record, document: Any, message: Message, sink: Sink) -> None:
        inference, refused = self._inference, len(sink.rejections)
        sink.filtered += message.filtered
        sink.tombstones += not message.rows and not message.filtered
        if message.rows:
            inference.take(record, message, sink)
        if (message.rows and inference.held is not None) or refused < len(sink.rejections):
            return
        if not (self._targets and self._targets.serves(inference.schema)):
            self._targets = Targets(self._flattener, inference.schema, MILLISECONDS_IN[self._settings.time_unit])
            self._reader.is_taught, self._lessons = False, 0
        self._misses += 1
        if self._lessons < _FIRST_LESSONS + 2 * len(self.features) + self._misses // _MISSES_PER_LESSON:
            self._lessons += 1
            self._rows_per_message = max(1, len(message.rows))
            self._reader.learn(record, document, self._targets)

    def _reread(self, record: Record) -> Message:
        return self._message(record, self._reader.document(record), math.inf)

    def _message(self, record: Record, document: Any, latest: float) -> Message:
        """Each row's time becomes milliseconds, or None for the record's timestamp."""
        key = as_text(key_text(record.key or b""))
        is_watched = self._inference.held is not None or record.offset % WATCH_PERIOD < WATCHED
        unread = () if is_watched else self._inference.schema.unread_maps
        message = self._flattener.message(document, {rows.KAFKA_KEY: key} if key else None, unread)
        name = self._settings.time_field or ""
        for row in message.rows:
            row.time = milliseconds(row.time, self._settings.time_unit) if self._needs_time else None
            if row.time != row.time:
                detail = f"The time {quoted(name)} is absent, or is neither a number nor an ISO 8601 time."
                raise RefusalError(Reason.BAD_TIME, detail)
            if (record.timestamp if row.time is None else row.time) > latest:
                which = f"time {quoted(name)}" if self._needs_time else "record's timestamp"
                raise RefusalError(Reason.FUTURE_TIMESTAMP, f"The {which} is far in the future.")
        return message


def _next_watched(batch: Batch, index: int) -> int:
    """The first message from `index` on in which the general path must look into maps, or the end of the batch."""
    periods, place = divmod(int(batch.offsets[index]), WATCH_PERIOD)
    return index if place < WATCHED else int(np.searchsorted(batch.offsets, (periods + 1) * WATCH_PERIOD))
