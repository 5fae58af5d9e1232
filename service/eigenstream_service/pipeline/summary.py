"""The part that every result starts from: the summary of a partition's rows."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from eigenstream.arrays import Flags
from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

if TYPE_CHECKING:
    from eigenstream_service.pipeline.merged import MergedStream

_FEW_EFFECTIVE = 10  # Results need this many effective records.
_MANY_RECORDS = 100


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
    """A summary, the name of each of its columns, and those that are 0 where they are absent, if any."""

    names: tuple[str, ...]
    summary: Summary
    sparse: Flags | None = None


class SummaryPart(Part[NamedSummary]):
    """Cuts the rows into blocks, and folds those into per-feature statistics and a sketch."""

    SECTION, VERSION = "summary", 2

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._names: tuple[str, ...] = ()
        self._accumulator = Accumulator(config_of(settings))

    def fold(self, rows: Rows) -> None:
        self._accumulator.add(rows.values, rows.weights, rows.times, rows.sparse)
        self._names = rows.names

    def view(self, held: Sequence[Rows]) -> NamedSummary:
        names, accumulator = self._names, self._accumulator.copy() if held else self._accumulator
        for rows in held:
            accumulator.add(rows.values, rows.weights, rows.times, rows.sparse)
            names = rows.names
        return NamedSummary(names, accumulator.summary(), accumulator.zeros)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(SavedSummary(self._names, self._accumulator.to_bytes()))

    def restore(self, data: bytes, version: int) -> None:
        saved = msgspec.msgpack.decode(data, type=SavedSummary)
        self._accumulator = Accumulator.from_bytes(saved.accumulator, self._accumulator.config)
        self._names = saved.names[: self._accumulator.n_features]

    @classmethod
    def warnings(cls, stream: "MergedStream") -> Iterator[str]:
        summary = stream.summary
        if summary.effective_records >= _FEW_EFFECTIVE or summary.weighted_records < _MANY_RECORDS:
            return
        who = "One record carries" if summary.effective_records < 1.5 else "A few records carry"
        cause = "their weights" if summary.config.half_life is None else "their weights and the half-life"
        yield (
            f"{who} nearly all of the weight: by {cause}, {summary.weighted_records:,} records "
            f"count as {summary.effective_records:.1f}."
        )
