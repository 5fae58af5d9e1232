"""A partition as the analyses see it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from eigenstream_service.pipeline.stages import Stage


@dataclass
class Progress:
    """How far a partition has been read, and what became of its messages.

    Attributes:
        accepted: Messages that gave rows.
        filtered: Records that --where left out.
        skipped_offsets: Offsets that retention deleted before they were read.
        dead_letters: Refused messages, by reason.
    """

    next_offset: int = 0
    skipped_offsets: int = 0
    dead_letters: Counter[str] = field(default_factory=Counter)
    accepted: int = 0
    filtered: int = 0


@dataclass(frozen=True)
class PartitionView:
    """A partition at one offset. It is good until the partition next takes records.

    Attributes:
        ignored: The fields that have no column, each with the reason.
        stages: Each stage's own view.
        roles: What each of the ignored fields is, such as "category".
    """

    progress: Progress
    ignored: Mapping[str, str]
    stages: Mapping[type[Stage[Any]], Any]
    roles: Mapping[str, str]
