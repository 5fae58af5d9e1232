"""What comes of decoding: rows to count, and messages to dead-letter."""

from dataclasses import dataclass
from enum import StrEnum, auto

from eigenstream_service.records import Batch, Record
from eigenstream_service.rows import Rows


class Reason(StrEnum):
    """Why a message was refused. The value labels its dead letter and its metric."""

    NOT_JSON = auto()
    NOT_AVRO = auto()
    NOT_PROTOBUF = auto()
    NOT_MSGPACK = auto()
    NOT_OTLP = auto()
    UNKNOWN_SCHEMA = auto()
    NOT_A_RECORD = auto()
    WRONG_WIDTH = auto()
    VALUE_OUT_OF_RANGE = auto()
    BAD_WEIGHT = auto()
    BAD_TIME = auto()
    NO_NUMERIC_FEATURE = auto()
    MISSING_VALUE = auto()
    DUPLICATE_NAME = auto()
    FUTURE_TIMESTAMP = auto()
    TOO_LARGE = auto()
    TOO_DEEP = auto()
    TOO_MANY_FEATURES = auto()
    NAME_TOO_LONG = auto()


class RefusalError(Exception):
    """The message being read cannot count. The detail may name a field, but never quotes a value."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


def quoted(name: str) -> str:
    """A field's name for use in a sentence: short, on one line, and free of control characters."""
    return repr(name if len(name) <= 60 else name[:57] + "...")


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
    or because the next one waits for its schema.
    """

    restart: bool
    rows: list[Rows]
    rejections: list[Rejection]
    tombstones: int
    accepted: int
    rest: Batch | None = None
    filtered: int = 0
    slow: int = 0
