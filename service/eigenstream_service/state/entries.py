"""The kinds of entry: origin, proposal and checkpoint. Each payload is one MessagePack map with these fields."""

import json
from collections import Counter
from typing import Any, Self

import msgspec

from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.sections import Section
from eigenstream_service.pipeline.view import Progress
from eigenstream_service.settings.base import Shaping
from eigenstream_service.settings.pipeline import PipelineSettings

SHAPING = {name: field for name, field in PipelineSettings.model_fields.items() if Shaping in field.metadata}
"""The settings that decide what the state holds. All others may change between runs."""


class Choices(msgspec.Struct):
    """The shaping settings that a run had: all their values, and the names of those that were not at their default.

    Every checkpoint holds them, and they are the whole of a proposal.
    """

    values: dict[str, Any]
    chosen: list[str]

    @classmethod
    def of(cls, settings: PipelineSettings) -> Self:
        chosen = [name for name, field in SHAPING.items() if getattr(settings, name) != field.default]
        return cls(settings.model_dump(mode="json", include=set(SHAPING)), chosen)

    def change_to(self, now: "Choices") -> str | None:
        """The first setting that the user has changed, in words. One left at a default that has moved is none."""
        for name, value in now.values.items():
            if (name in self.chosen or name in now.chosen) and (then := self.values.get(name)) != value:
                return f"--{name.replace('_', '-')} was {_shown(then)} and is now {_shown(value)}"
        return None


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
    choices: Choices
    next_offset: int
    skipped_offsets: int
    dead_letters: dict[str, int]
    accepted: int
    filtered: int
    sections: dict[str, Section]

    @classmethod
    def of(cls, partition: Partition, choices: Choices, origin: Origin) -> Self:
        progress = partition.progress
        return cls(
            origin.topic_id,
            choices,
            progress.next_offset,
            progress.skipped_offsets,
            dict(progress.dead_letters),
            progress.accepted,
            progress.filtered,
            partition.sections(),
        )

    def progress(self) -> Progress:
        dead_letters = Counter(self.dead_letters)
        return Progress(self.next_offset, self.skipped_offsets, dead_letters, self.accepted, self.filtered)


def _shown(value: object) -> str:
    text = "unset" if value is None or value == [] else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
