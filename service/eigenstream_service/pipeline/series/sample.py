"""A small sample of the rows with their text, from which to tell that a stream needs --by or --metric-field."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from eigenstream.summary.names import hints_of
from eigenstream_service.errors import UserError
from eigenstream_service.pipeline.series.advice import LONG_WIDTH, Sample, SampledRow, advise_by, long_shape
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

if TYPE_CHECKING:
    from eigenstream_service.pipeline.merged import MergedStream

_ROWS, _COLUMNS = 512, 64  # Enough to tell a half of the variance from a third, for a few hundred values.
# The shape is judged at each view, and also early in a backlog, so that no checkpoint has to be reset.
_SHAPE_ROWS, _LEAST_SHAPE_ROWS = 256, 8
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class SamplePart(Part[Sample]):
    """Keeps the rows whose numbers hash lowest. Of a stream that has no text and no ids, it keeps nothing."""

    SECTION, VERSION = "sample", 1

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._sample = Sample()

    def fold(self, rows: Rows) -> None:
        until_shape = _SHAPE_ROWS - self._sample.count
        if 0 < until_shape <= len(rows):
            self._take(rows[:until_shape])
            self._check_shape()
            rows = rows[until_shape:]
        if len(rows):
            self._take(rows)

    def view(self, held: Sequence[Rows]) -> Sample:
        twin = SamplePart(self.settings)
        twin._sample, twin.unread = msgspec.structs.replace(self._sample), self.unread
        for rows in held:
            twin.fold(rows)
        if twin._sample.count >= _LEAST_SHAPE_ROWS:
            twin._check_shape()
        return twin._sample

    def to_bytes(self) -> bytes | None:
        return msgspec.msgpack.encode(self._sample) if self._sample.count else None

    def restore(self, data: bytes, version: int) -> None:
        self._sample = msgspec.msgpack.decode(data, type=Sample)

    @classmethod
    def warnings(cls, stream: "MergedStream") -> Iterable[str]:
        advice = advise_by(list(stream.views(cls).values()), stream.features, stream.settings)
        return [advice] if advice else []

    def _check_shape(self) -> None:
        if advice := long_shape(self._sample, self.settings, self.unread()):
            raise UserError(advice)

    def _take(self, rows: Rows) -> None:
        sample, start = self._sample, self._sample.count
        sample.count += len(rows)
        sample.names, sample.tags = rows.names[:_COLUMNS], tuple(rows.tags)
        wanted = not rows.series or len(rows.names) <= LONG_WIDTH
        if not (wanted and (rows.tags or any(hints_of(name).id for name in sample.names))):
            return
        hashes = np.arange(start, sample.count, dtype=np.uint64) * _GOLDEN
        (chosen,) = np.nonzero(hashes < sample.rows[-1].hash if len(sample.rows) == _ROWS else hashes >= 0)
        if len(chosen):
            chosen = chosen[np.argsort(hashes[chosen])[:_ROWS]]
            new = [SampledRow(int(hashes[i]), _values(rows, i), _texts(rows, i)) for i in chosen.tolist()]
            sample.rows = sorted(sample.rows + new, key=lambda row: row.hash)[:_ROWS]


def _values(rows: Rows, index: int) -> bytes:
    return rows.values[index, :_COLUMNS].astype("<f8").tobytes()


def _texts(rows: Rows, index: int) -> dict[str, str]:
    return {name: tag.vocabulary[code] for name, tag in rows.tags.items() if (code := int(tag.codes[index])) >= 0}
