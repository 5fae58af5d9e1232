"""The part that keeps each series' own sums, and the variation within all of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from eigenstream.encoding import decode, encode, nested
from eigenstream.series.accumulator import Finished, SeriesAccumulator, SeriesRows
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.pipeline.summary import config_of
from eigenstream_service.rows import Rows, Series
from eigenstream_service.settings.pipeline import PipelineSettings

_KIND = "series moments"


class NamedMoments(NamedTuple):
    names: tuple[str, ...]
    finished: Finished


class MomentsPart(Part[NamedMoments | None]):
    """It takes only rows that have series. Its section can be large, so it is one set of arrays, copied once."""

    SECTION, VERSION = "series_moments", 1

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._names: tuple[str, ...] = ()
        self._accumulator = SeriesAccumulator(replace(config_of(settings), classic=False))

    def fold(self, rows: Rows) -> None:
        if rows.series:
            self._accumulator.add(_of_series(rows, rows.series))
            self._names = rows.names

    def view(self, held: Sequence[Rows]) -> NamedMoments | None:
        more = [_of_series(rows, rows.series) for rows in held if rows.series]
        names = held[-1].names if more else self._names
        return NamedMoments(names, self._accumulator.finished(more)) if names else None

    def to_bytes(self) -> bytes | None:
        names = {"names": nested(msgspec.msgpack.encode(self._names))}
        return encode(_KIND, self._accumulator.fields() | names) if self._names else None

    def restore(self, data: bytes, version: int) -> None:
        fields = decode(data, _KIND)
        self._names = msgspec.msgpack.decode(fields.nested("names"), type=tuple[str, ...])
        self._accumulator = SeriesAccumulator.from_fields(fields, self._accumulator.config)


def _of_series(rows: Rows, series: Series) -> SeriesRows:
    return SeriesRows(rows.values, series.slots.astype(np.int64), series.first, rows.weights, rows.times, rows.sparse)
