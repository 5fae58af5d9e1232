"""The three kinds of entry. Each payload is one MessagePack map with these fields."""

import json
from collections import Counter
from typing import Any, Self

import msgspec

from eigenstream_service.decode import SchemaRegistry
from eigenstream_service.engine import Partition, Progress
from eigenstream_service.settings.analysis import EngineSettings

# The settings that decide what a summary holds. All others may change between runs.
SHAPING = (
    "format",
    "features",
    "n_features",
    "include",
    "exclude",
    "weight_field",
    "missing",
    "missing_value",
    "sketch_size",
    "block_size",
    "scaling",
    "classic",
    "half_life",
    "spike_limit",
)


def shaping(settings: EngineSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(SHAPING))


class Origin(msgspec.Struct):
    """Opens a generation. One record, so a reset happens whole or not at all."""

    generation: int
    group: str
    topic: str
    topic_id: str | None
    starts: dict[int, int]


class Checkpoint(msgspec.Struct):
    """One partition's state together with its offset, which is why any complete one is right."""

    topic_id: str | None
    settings: dict[str, Any]
    next_offset: int
    skipped_offsets: int
    dead_letters: dict[str, int]
    decoder: memoryview
    accumulator: memoryview

    @classmethod
    def of(cls, partition: Partition, settings: EngineSettings, origin: Origin) -> Self:
        return cls(
            origin.topic_id,
            shaping(settings),
            partition.next_offset,
            partition.progress.skipped_offsets,
            dict(partition.progress.dead_letters),
            memoryview(partition.decoder.state()),
            memoryview(partition.accumulator.to_bytes()),
        )

    def restore(self, settings: EngineSettings, registry: SchemaRegistry | None) -> Partition:
        progress = Progress(self.next_offset, self.skipped_offsets, Counter(self.dead_letters))
        return Partition.restored(settings, registry, progress, bytes(self.decoder), bytes(self.accumulator))

    def changed_setting(self, settings: EngineSettings) -> str | None:
        """The first shaping setting that differs from this checkpoint's, in words."""
        for name, now in shaping(settings).items():
            # A setting that is newer than the checkpoint had its default then.
            default = EngineSettings.model_fields[name].default
            then = self.settings.get(name, list(default) if isinstance(default, tuple) else default)
            if then != now:
                return f"--{name.replace('_', '-')} was {_shown(then)} and is now {_shown(now)}"
        return None


class Baseline(msgspec.Struct):
    """The publisher's drift tracker, and the names of its columns."""

    columns: tuple[str, ...]
    tracker: memoryview


def _shown(value: object) -> str:
    text = "unset" if value is None or value == [] else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
