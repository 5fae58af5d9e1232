"""The part that every result starts from: the summary of a partition's rows."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings


def config_of(settings: PipelineSettings) -> SummaryConfig:
    return SummaryConfig(
        scaling=settings.scaling,
        sketch_size=settings.sketch_size,
        n_components=settings.n_components,
        block_size=settings.block_size,
        classic=settings.classic,
        half_life=settings.half_life,
        spike_limit=settings.spike_limit,
        absent_is_zero=settings.missing == "zero",
    )


class SavedSummary(msgspec.Struct):
    """The section's bytes, as MessagePack. The accumulator's own bytes carry their version."""

    names: tuple[str, ...]
    accumulator: bytes


class NamedSummary(NamedTuple):
    """A summary, and the name of each of its columns."""

    names: tuple[str, ...]
    summary: Summary


class SummaryPart(Part[NamedSummary]):
    """Cuts the rows into blocks, and folds those into per-feature statistics and a sketch."""

    SECTION, VERSION = "summary", 1

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._names: tuple[str, ...] = ()
        self._accumulator = Accumulator(config_of(settings))

    def fold(self, rows: Rows) -> None:
        self._accumulator.add(rows.values, rows.weights, rows.times)
        self._names = rows.names

    def view(self, held: Sequence[Rows]) -> NamedSummary:
        if not held:
            return NamedSummary(self._names, self._accumulator.summary())
        twin = SummaryPart(self.settings)
        twin.restore(self.to_bytes(), self.VERSION)
        for rows in held:
            twin.fold(rows)
        return twin.view(())

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(SavedSummary(self._names, self._accumulator.to_bytes()))

    def restore(self, data: bytes, version: int) -> None:
        saved = msgspec.msgpack.decode(data, type=SavedSummary)
        self._accumulator = Accumulator.from_bytes(saved.accumulator, self._accumulator.config)
        self._names = saved.names[: self._accumulator.n_features]
