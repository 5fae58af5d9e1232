"""The stage that gives a partition's rows to a drift detector."""

import copy
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from eigenstream.drift import reference, saved
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.records import Membership, Records, Texts
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.pipeline.drift.format_1 import OldBaseline
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

_COPIED_BYTES = 32 << 20
"""Copying this much for every result takes a few milliseconds."""
_FORMAT_1_START = b"\x82"
"""Version 1 is a MessagePack map of two entries."""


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

    def use_reference(self, reference: Reference) -> None:
        """Judge against `reference`. What was restored is kept if it was judged against the same records."""
        if self._detector is None:
            return
        if self._digest == reference.digest:
            self._detector.reference = reference
        else:
            self._detector = self._detector.succeeded_by(reference.detector())
        self._inherited, self._digest = None, reference.digest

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
        detector.add(_records(self.settings, rows))

    def view(self, held: Sequence[Rows]) -> Detector | None:
        """Held rows are judged on a copy. A large fleet holds only a few for each series, and those wait."""
        if not held or self._detector is None or sum(each.nbytes for each in self._detector.baselines) > _COPIED_BYTES:
            return self._detector
        twin = copy.copy(self)
        twin._detector = self._detector.copy()
        for rows in held:
            twin.fold(rows)
        return twin._detector

    def to_bytes(self) -> bytes | None:
        if self._inherited:
            return self._inherited.data
        return saved.to_bytes(self._detector, self._digest) if self._detector and self._detector.keys else None

    def restore(self, data: bytes, version: int) -> None:
        if self._detector is None:
            return
        # Until its first record, a partition saves an inherited baseline as it came.
        if data.startswith(_FORMAT_1_START):
            self._inherited = OldBaseline(data)
        else:
            self._detector, self._digest = saved.from_bytes(data, self._detector.options)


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
    membership = series and Membership(series.slots, series.first, series.keys)
    return Records(rows.names, rows.values, rows.offsets, rows.times, categories, membership, rows.sparse)
