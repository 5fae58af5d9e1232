"""The readings that wait to be joined, from a collector's messages or from records under --metric-field."""

import json
from typing import NamedTuple

import msgspec
import numpy as np

from eigenstream.arrays import Floats
from eigenstream.encoding import decode, encode
from eigenstream.series.slots import Integers, Mask
from eigenstream_service.decode.collectors import readings as r
from eigenstream_service.decode.collectors.vocabulary import Vocabulary
from eigenstream_service.errors import UserError
from eigenstream_service.pipeline.series.codes import TagMemo, compacted
from eigenstream_service.pipeline.series.keys import ABSENT, MAX_REMEMBERED, KeyReader
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

_MOST_ALIASES = 1_000_000
_MOST_STRAYS = 32


class Readings(NamedTuple):
    """(n,) each, in order of arrival. Labels and metrics are codes."""

    labels: Integers
    metrics: Integers
    values: Floats
    times: Floats
    offsets: Integers

    def take(self, which: slice | Mask) -> "Readings":
        return Readings(*(column[which] for column in self))  # type: ignore[arg-type]


class SavedReadings(msgspec.Struct):
    labels: list[str]
    metrics: list[str]
    arrays: bytes
    senders: tuple[str, ...] | None
    aliases: dict[str, str]


class ReadingBuffer:
    """Turns rows into readings whose codes are this buffer's own, and holds them.

    Attributes:
        labels, metrics: The texts of the codes. `keep` may replace both.
    """

    def __init__(self, settings: PipelineSettings, saved: SavedReadings | None = None) -> None:
        self._settings, self._value_field = settings, settings.value_field or "value"
        self._strays = 0
        self._senders: tuple[str, ...] | None = None
        self._aliases: dict[str, str] = {}
        self._keys: KeyReader | None = None
        self._start([], [], Readings(*(np.empty(0, kind) for kind in "qqddq")))
        if saved:
            arrays = decode(saved.arrays, "readings")
            self._start(
                saved.labels, saved.metrics, Readings(*(arrays.shaped(name, None) for name in Readings._fields))
            )
            self._senders, self._aliases = saved.senders, dict(saved.aliases)

    def _start(self, labels: list[str], metrics: list[str], readings: Readings) -> None:
        self.labels, self.metrics = Vocabulary(labels), Vocabulary(metrics)
        self._label_memo, self._metric_memo = TagMemo(), TagMemo()
        self._pieces, self.count = [readings], len(readings.values)
        self._aliased = False

    def saved(self) -> SavedReadings:
        labels, metrics, readings = self._compacted(self.all())
        return SavedReadings(labels, metrics, encode("readings", readings._asdict()), self._senders, self._aliases)

    def holds_readings(self, rows: Rows) -> bool:
        return self._settings.metric_field is not None or rows.names == (r.VALUE,)

    def add(self, rows: Rows) -> None:
        if field := self._settings.metric_field:
            if field not in rows.tags or self._value_field not in rows.names:
                self._pass_over(rows)
                return
            labels, metrics, values = self._of_records(rows, field)
        else:
            labels = self._label_memo.lookup(rows.tags[r.LABELS], lambda text: self.labels.code(text or ""))
            metrics, values = (
                self._metric_memo.lookup(rows.tags[r.METRIC], self._metric),
                rows.values[:, 0].astype(np.float64),
            )
            if self._aliased:
                self._resolve_aliases(labels, metrics)
        self._pieces.append(Readings(labels, metrics, values, rows.times, rows.offsets))
        self.count += len(rows)

    def all(self) -> Readings:
        if len(self._pieces) > 1:
            self._pieces = [Readings(*map(np.concatenate, zip(*self._pieces, strict=True)))]
        return self._pieces[0]

    def keep(self, readings: Readings) -> None:
        """Hold only these."""
        self._pieces, self.count = [readings], len(readings.values)
        if len(self.labels.texts) + len(self.metrics.texts) > MAX_REMEMBERED + self.count:
            self._start(*self._compacted(readings))

    def _compacted(self, readings: Readings) -> tuple[list[str], list[str], Readings]:
        labels, label_texts = compacted(readings.labels, self.labels.texts)
        metrics, metric_texts = compacted(readings.metrics, self.metrics.texts)
        return label_texts, metric_texts, readings._replace(labels=labels, metrics=metrics)

    def _metric(self, text: str | None) -> int:
        self._aliased |= r.ALIAS in (text or "")
        return self.metrics.code(ABSENT if text is None else text)

    def _pass_over(self, rows: Rows) -> None:
        """No record so far has had both fields. A few may be strays, but many mean that a flag is wrong."""
        self._strays += len(rows)
        if self._strays > _MOST_STRAYS:
            wanted = f"the name {self._settings.metric_field!r} and the number {self._value_field!r}"
            raise UserError(f"Joining needs {wanted}, but records have: {', '.join([*rows.tags, *rows.names][:20])}")

    def _of_records(self, rows: Rows, field: str) -> tuple[Integers, Integers, Floats]:
        settings = self._settings
        if self._senders is None:
            named = (name for identity in r.IDENTITY for name in rows.tags if name.rpartition(".")[2] == identity)
            self._senders = settings.by or tuple(name for name in named if name != field)[:1]
        if not settings.by and not rows.tags.keys() >= set(self._senders):
            raise UserError(f"The field {self._senders[0]!r} names many senders: give --by {self._senders[0]}")
        self._keys = self._keys or KeyReader(self._senders)

        def labels(key: str | None) -> int:
            return self.labels.code(json.dumps({r.SENDER: ABSENT if key is None else key} if self._senders else {}))

        return (
            self._label_memo.lookup(self._keys.read(rows), labels),
            self._metric_memo.lookup(rows.tags[field], self._metric),
            rows.values[:, rows.names.index(self._value_field)].astype(np.float64),
        )

    def _resolve_aliases(self, labels: Integers, metrics: Integers) -> None:
        """Sparkplug names a metric once, beside a number, and may then send only the number until it names it anew."""
        senders = {code: json.loads(self.labels.texts[code]).get(r.SENDER, "") for code in np.unique(labels).tolist()}
        for place, (code, metric) in enumerate(zip(labels.tolist(), metrics.tolist(), strict=True)):
            name, mark, alias = self.metrics.texts[metric].partition(r.ALIAS)
            if mark:
                known = senders[code] + mark + alias
                if name and (known in self._aliases or len(self._aliases) < _MOST_ALIASES):
                    self._aliases[known] = name
                metrics[place] = self.metrics.code(name or self._aliases.get(known, f"alias {alias}"))
