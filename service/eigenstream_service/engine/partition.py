"""One partition's state: its decoder, its blocks and summary, and how far it has read."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from eigenstream.accumulator import Accumulator
from eigenstream.recipe import Recipe
from eigenstream.summary import Summary
from eigenstream_service.decode import Decoded, Decoder, Reason, SchemaRegistry
from eigenstream_service.records import Batch
from eigenstream_service.settings.analysis import EngineSettings

OVERSIZED = "batch_too_large"
REASONS = (*map(str, Reason), OVERSIZED)


def recipe_of(settings: EngineSettings) -> Recipe:
    return Recipe(
        scaling=settings.scaling,
        sketch_size=settings.sketch_size,
        n_components=settings.n_components,
        block_size=settings.block_size,
        classic=settings.classic,
        half_life=settings.half_life,
        spike_limit=settings.spike_limit,
        absent_is_zero=settings.missing == "zero",
    )


@dataclass
class Progress:
    """How far a partition has been read, and what on the way did not become a row."""

    next_offset: int = 0
    skipped_offsets: int = 0
    dead_letters: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class View:
    """A partition at one offset, its unfinished block folded in. Later records do not change it."""

    progress: Progress
    features: tuple[str, ...]
    pinned: frozenset[str]
    ignored: Mapping[str, str]
    summary: Summary


class Partition:
    """Everything that a checkpoint holds. The same records always leave it in the same state."""

    def __init__(self, settings: EngineSettings, registry: SchemaRegistry | None = None, offset: int = 0) -> None:
        self._recipe = recipe_of(settings)
        self.decoder = Decoder(settings, registry)
        self.accumulator = Accumulator(self._recipe)
        self.progress = Progress(offset)

    @classmethod
    def restored(
        cls,
        settings: EngineSettings,
        registry: SchemaRegistry | None,
        progress: Progress,
        decoder: bytes,
        accumulator: bytes,
    ) -> Self:
        partition = cls(settings, registry)
        partition.decoder = Decoder(settings, registry, decoder)
        partition.accumulator = Accumulator.from_bytes(accumulator, partition._recipe)
        partition.progress = progress
        return partition

    @property
    def next_offset(self) -> int:
        return self.progress.next_offset

    def take(self, batch: Batch, latest_timestamp: int | None = None) -> Decoded:
        """Decode a batch. Pass the outcome to `add` before the partition is viewed or saved."""
        return self.decoder.decode(batch, latest_timestamp)

    def pieces(self, batch: Batch, latest_timestamp: int | None = None) -> Iterator[Decoded]:
        """`take` the batch, and then whatever that leaves of it."""
        rest: Batch | None = batch
        while rest is not None:
            yield (decoded := self.take(rest, latest_timestamp))
            rest = decoded.rest

    def add(self, decoded: Decoded, next_offset: int) -> None:
        """Fold in what was decoded. `next_offset` is the batch's; an undecoded rest of it is not covered."""
        if decoded.restart:
            self.accumulator = Accumulator(self._recipe)
        for rows in decoded.rows:
            self.accumulator.add(rows.values, rows.weights, rows.times)
        for rejection in decoded.rejections:
            self.progress.dead_letters[rejection.reason.value] += 1
        self.progress.next_offset = next_offset if decoded.rest is None else int(decoded.rest.offsets[0])

    def view(self) -> View:
        features = tuple(self.decoder.features)
        undecided = Counter(rejection.reason.value for rejection in self.decoder.undecided())
        return View(
            Progress(self.next_offset, self.progress.skipped_offsets, self.progress.dead_letters + undecided),
            features,
            frozenset(filter(self.decoder.pinned, features)),
            dict(self.decoder.ignored),
            self.accumulator.summary(),
        )
