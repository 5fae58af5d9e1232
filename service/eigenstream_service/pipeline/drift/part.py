"""The stage that gives a partition's rows to a drift detector."""

import copy
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import compress
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from eigenstream.drift import reference, saved
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.layout import BLOCK
from eigenstream.drift.records import Membership, Records, Texts
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.pipeline.drift.format_1 import OldBaseline
from eigenstream_service.pipeline.series.backlog import SavedRows, load_rows, save_rows
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

if TYPE_CHECKING:
    from eigenstream_service.pipeline.merged import MergedStream

_NAMED = 10
_COPIED_BYTES = 32 << 20
"""Copying this much for every result takes a few milliseconds."""


class _Saved(msgspec.Struct):
    """The section's bytes, as MessagePack.

    Attributes:
        inherited: A baseline of version 1, as it came, until the first record.
        waiting: The first rows, until they fill a block.
    """

    detector: memoryview | None
    inherited: bytes | None
    waiting: list[SavedRows]


class Reference(reference.Reference):
    """The rows of --reference, as baselines for every partition. A table that cannot serve is a ValueError."""

    def __init__(self, settings: PipelineSettings, rows: Iterable[Rows]) -> None:
        super().__init__(_options(settings), (_records(settings, each) for each in rows))


class DriftPart(Part[Detector | None]):
    """Finds the episodes of one partition. Its view is the detector, or None under --drift off."""

    SECTION, VERSION = "drift", saved.VERSION

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._detector = None if settings.drift == "off" else Detector(_options(settings))
        self._inherited: OldBaseline | None = None
        self._digest: str | None = None
        self._waiting: list[Rows] = []

    def use_reference(self, reference: Reference) -> None:
        """Judge against `reference`. What was restored is kept if it was judged against the same records."""
        if self._detector is None:
            return
        if self._digest == reference.digest:
            self._detector.reference = reference
        else:
            self._detector = self._detector.succeeded_by(reference.detector())
        self._inherited, self._digest, self._waiting = None, reference.digest, []

    def fold(self, rows: Rows) -> None:
        if (detector := self._detector) is None:
            return
        if self._digest and not detector.reference:
            # The state was judged against a reference, and the service has been started without one.
            detector = self._detector = detector.succeeded_by(Detector(detector.options))
            self._digest = None
        if self._inherited:
            self._inherited.give(detector, rows.names)
            self._inherited = None
        waiting, self._waiting = [*self._waiting, rows], []
        if not (detector.keys or detector.reference) and sum(map(len, waiting)) < BLOCK and not rows.series:
            # Nothing is learnt before the first block, and a few wide rows are far smaller than their baselines.
            self._waiting = [*waiting[:-1], rows[np.arange(len(rows))]]
            return
        for each in waiting:
            detector.add(_records(self.settings, each))

    def view(self, held: Sequence[Rows]) -> Detector | None:
        """Held rows are judged on a copy. A large fleet holds only a few for each series, and those wait."""
        if not held or self._detector is None or sum(each.nbytes for each in self._detector.baselines) > _COPIED_BYTES:
            return self._detector
        twin = copy.copy(self)
        twin._detector = self._detector.copy()
        for rows in held:
            twin.fold(rows)
        return twin._detector

    @classmethod
    def warnings(cls, stream: "MergedStream") -> Iterable[str]:
        detectors = [each for each in stream.views(cls).values() if each and each.has_reference and each.keys]
        if not detectors:
            return
        ignored = {name for view in stream.partitions.values() for name in view.ignored}
        lacking = set.intersection(*(set(each.never_seen()) for each in detectors)) - ignored - {stream.settings.target}
        if lacking:
            yield f"The reference has fields that no record has had, so they are not compared: {_listed(lacking)}."
        known, skipped = set(detectors[0].columns.names), detectors[0].options.skipped
        features = compress(stream.columns, stream.keep & ~stream.sparse)
        if unknown := {name for name in features if name not in known and not skipped(name)}:
            yield f"The reference lacks these features, so they are not watched for drift: {_listed(unknown)}."

    def to_bytes(self) -> bytes | None:
        if self._detector is None:
            return None
        detector = memoryview(saved.to_bytes(self._detector, self._digest)) if self._detector.keys else None
        inherited, waiting = self._inherited.data if self._inherited else None, list(map(save_rows, self._waiting))
        return msgspec.msgpack.encode(_Saved(detector, inherited, waiting))

    def restore(self, data: bytes, version: int) -> None:
        if self._detector is None:
            return
        section = _Saved(None, data, []) if version == 1 else msgspec.msgpack.decode(data, type=_Saved)
        if section.detector:
            self._detector, self._digest = saved.from_bytes(section.detector, self._detector.options)
        self._inherited = OldBaseline(section.inherited) if section.inherited else None
        self._waiting = list(map(load_rows, section.waiting))


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names)[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _options(settings: PipelineSettings) -> Options:
    def is_indicator(name: str) -> bool:
        """--categorical adds a column for each value of a field. The field's tag says the same, under one name."""
        field, equals, _ = name.partition("=")
        return bool(equals) and any(fnmatchcase(field, glob) for glob in settings.categorical)

    return Options(
        sensitivity="normal" if settings.drift == "off" else settings.drift,
        half_life=settings.half_life,
        spike_limit=settings.spike_limit,
        pinned=Selection(settings).pinned,
        skipped=is_indicator,
    )


def _records(settings: PipelineSettings, rows: Rows) -> Records:
    """The rows of positive weight. Tags that say which series or metric a row is are no categories."""
    series, naming = rows.series, {*settings.by, settings.metric_field}
    if rows.weights is not None and not rows.weights.all():
        rows = rows[(rows.weights > 0) | (series.first if series else False)]
        series = rows.series
    categories = {
        name: Texts(tag.codes, tag.vocabulary)
        for name, tag in rows.tags.items()
        if name not in naming and not name.startswith("@")
    }
    membership = Membership(series.slots, series.first, series.keys) if series else None
    return Records(rows.names, rows.values, rows.offsets, rows.times, categories, membership, rows.sparse)
