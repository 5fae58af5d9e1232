"""Why a message cannot count."""

from enum import StrEnum, auto

from eigenstream.fields.limits import MAX_DEPTH, MAX_FEATURES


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


def too_deep() -> RefusalError:
    return RefusalError(Reason.TOO_DEEP, f"The message nests more than {MAX_DEPTH} levels deep.")


def too_many_features() -> RefusalError:
    return RefusalError(Reason.TOO_MANY_FEATURES, f"The record would make more than {MAX_FEATURES:,} features.")


def no_numeric_feature() -> RefusalError:
    return RefusalError(Reason.NO_NUMERIC_FEATURE, "The record has no number in any field that is read.")


def wrong_width(found: int, expected: int) -> RefusalError:
    return RefusalError(Reason.WRONG_WIDTH, f"The row has {found:,} values, not {expected:,}.")
