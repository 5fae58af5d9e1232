"""The part that keeps each series' own sums, and the variation within all of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from eigenstream.series.accumulator import SeriesAccumulator
from eigenstream.series.moments import Moments
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.pipeline.summary import config_of
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings


class SavedMoments(msgspec.Struct):
    """The section's bytes, as MessagePack."""

    names: tuple[str, ...]
    accumulator: bytes


class NamedMoments(NamedTuple):
    names: tuple[str, ...]
    moments: Moments


class MomentsPart(Part[NamedMoments | None]):
    """It takes only rows that have series."""

    SECTION, VERSION = "series_moments", 1

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._names: tuple[str, ...] = ()
        self._accumulator = SeriesAccumulator(replace(config_of(settings), classic=False))

    def fold(self, rows: Rows) -> None:
        if series := rows.series:
            slots = series.slots.astype(np.int64)
            self._accumulator.add(rows.values, slots, series.first, rows.weights, rows.times, rows.sparse)
            self._names = rows.names

    def view(self, held: Sequence[Rows]) -> NamedMoments | None:
        if not (self._names or any(rows.series for rows in held)):
            return None
        twin = MomentsPart(self.settings)
        twin._names, twin._accumulator = self._names, self._accumulator.copy()
        for rows in held:
            twin.fold(rows)
        return NamedMoments(twin._names, twin._accumulator.finish())

    def to_bytes(self) -> bytes | None:
        return msgspec.msgpack.encode(SavedMoments(self._names, self._accumulator.to_bytes())) if self._names else None

    def restore(self, data: bytes, version: int) -> None:
        saved = msgspec.msgpack.decode(data, type=SavedMoments)
        self._names = saved.names
        self._accumulator = SeriesAccumulator.from_bytes(saved.accumulator, self._accumulator.config)
