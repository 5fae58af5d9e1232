"""Checkpoints of format 1, as checkpoints of today's format. Each section's owner then reads its version 1."""

from typing import Any

import msgspec

from eigenstream.encoding import decode
from eigenstream_service.pipeline.sections import Section
from eigenstream_service.state.entries import Checkpoint, Choices

BASELINE_SLOT = "baseline"
"""Format 1 kept one drift baseline for the whole topic, in a slot of its own."""

# The defaults of that release, where they were not None or empty.
_DEFAULTS = {"format": "json", "missing": "mean", "scaling": "standard", "classic": False, "spike_limit": 1000}


class _Checkpoint(msgspec.Struct):
    topic_id: str | None
    settings: dict[str, Any]
    next_offset: int
    skipped_offsets: int
    dead_letters: dict[str, int]
    decoder: bytes
    accumulator: bytes


class _Columns(msgspec.Struct):
    names: list[str]


def migrate(payload: bytes, baseline: bytes | None) -> Checkpoint:
    """`payload` is a partition's entry, and `baseline` that of the baseline slot, which each partition inherits."""
    old = msgspec.msgpack.decode(payload, type=_Checkpoint)
    columns, _ = msgspec.msgpack.decode(old.decoder[1:], type=tuple[_Columns, msgspec.Raw])
    sections = {
        "decoder": Section(1, old.decoder),
        "summary": Section(1, msgspec.msgpack.encode({"names": columns.names, "accumulator": old.accumulator})),
    }
    if baseline:
        sections["drift"] = Section(1, baseline)
    chosen = [name for name, value in old.settings.items() if value not in (_DEFAULTS.get(name), [])]
    return Checkpoint(
        topic_id=old.topic_id,
        choices=Choices(old.settings, chosen),
        next_offset=old.next_offset,
        skipped_offsets=old.skipped_offsets,
        dead_letters=old.dead_letters,
        accepted=_records(old.accumulator),
        filtered=0,
        sections=sections,
    )


def _records(accumulator: bytes) -> int:
    """Format 1 did not count accepted messages. Its rows are the nearest thing that it did count."""
    fields = decode(accumulator, "accumulator")
    return int(decode(fields["summary"].data, "summary")["counts"][0]) + len(fields["rows"])
