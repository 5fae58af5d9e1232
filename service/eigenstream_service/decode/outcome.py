"""What comes of decoding: rows to count, and messages to dead-letter."""

from dataclasses import dataclass

from eigenstream.fields.refusal import Reason, RefusalError, quoted
from eigenstream_service.records import Batch, Record
from eigenstream_service.rows import Rows

__all__ = ["Decoded", "Reason", "RefusalError", "Rejection", "quoted"]


@dataclass(frozen=True, slots=True)
class Rejection:
    record: Record
    reason: Reason
    detail: str


@dataclass(frozen=True, slots=True)
class Decoded:
    """The outcome of one batch.

    With `restart`, all earlier rows are void: `rows` and `accepted` then cover the partition from its
    start. `rest` holds the records left unread because the rows had grown too large to hold at once,
    or because the next one waits for its schema. `filtered` counts the records that --where left out, and
    `slow` the messages that no kernel took.
    """

    restart: bool
    rows: list[Rows]
    rejections: list[Rejection]
    tombstones: int
    accepted: int
    rest: Batch | None = None
    filtered: int = 0
    slow: int = 0
