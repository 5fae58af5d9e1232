"""What to change when nearly every record is refused."""

from collections import Counter
from collections.abc import Sequence

from eigenstream_service.decode.formats.documents import FLOAT_TYPES, json_document
from eigenstream_service.decode.formats.framing import leading_frame, schema_header
from eigenstream_service.decode.formats.recognition import other_format
from eigenstream_service.decode.outcome import Reason, RefusalError, Rejection
from eigenstream_service.records import Record
from eigenstream_service.settings.pipeline import InputSettings

_SMALLER = "Send smaller records, or leave fields out with --include or --exclude."
_FIXES = {
    Reason.NOT_JSON: "Each message must be one JSON value. For binary records, give --format.",
    Reason.NOT_AVRO: "Check that the producer writes Avro with the registry that --schema-registry-url names.",
    Reason.NOT_PROTOBUF: "Check that the producer writes Protobuf with the registry that --schema-registry-url "
    "names, or with the type that --proto-message names.",
    Reason.NOT_MSGPACK: "Check --format, and that each message holds one value.",
    Reason.NOT_OTLP: "Read the topic that the collector's Kafka exporter sends metrics to, with the encoding "
    "otlp_proto or otlp_json.",
    Reason.UNKNOWN_SCHEMA: "Check that --schema-registry-url names the registry that the producer uses.",
    Reason.NOT_A_RECORD: "Send each record as an object or an array, and do not encode it as JSON twice.",
    Reason.WRONG_WIDTH: "Give the right width with --features or --n-features, or send named fields.",
    Reason.VALUE_OUT_OF_RANGE: "Send null for such values, or leave the field out with --exclude.",
    Reason.BAD_WEIGHT: "Check --weight-field, and the weights that the producer sends.",
    Reason.BAD_TIME: "Check --time-field and --time-unit. A time is a number, or text such as 2026-01-31T12:00:00Z.",
    Reason.NO_NUMERIC_FEATURE: "Check --features, --include and --exclude.",
    Reason.MISSING_VALUE: "Use --missing mean or --missing zero, or leave the field out with --exclude.",
    Reason.DUPLICATE_NAME: "Rename one of the fields, or leave both out with --exclude.",
    Reason.FUTURE_TIMESTAMP: "Check the producer's clock, and that it gives timestamps in milliseconds.",
    Reason.TOO_LARGE: "Send fewer rows in each message.",
    Reason.TOO_DEEP: _SMALLER,
    Reason.TOO_MANY_FEATURES: _SMALLER,
    Reason.NAME_TOO_LONG: "Shorten the name, or leave out the object that holds it with --exclude.",
}
# The refusals that the wrong --format can cause.
_UNREADABLE = (Reason.NOT_JSON, Reason.NOT_AVRO, Reason.NOT_PROTOBUF, Reason.NOT_MSGPACK, Reason.NOT_OTLP)
_REGISTRY_FORMATS = ("avro", "protobuf")


def advice(rejections: Sequence[Rejection], settings: InputSettings) -> str:
    """The commonest fault among one or more rejections, and its likely fix."""
    reason = Counter(rejection.reason for rejection in rejections).most_common(1)[0][0]
    example = next(rejection for rejection in rejections if rejection.reason == reason)
    return f"{example.detail} {_other_format(example, settings) or _FIXES.get(reason, '')}".rstrip()


def _other_format(example: Rejection, settings: InputSettings) -> str | None:
    record = example.record
    value = record.value or b""
    is_floats = settings.format in FLOAT_TYPES
    if not is_floats and example.reason not in _UNREADABLE:
        return None
    if _is_json(value):
        return None if settings.format == "json" else "The records are JSON: use --format json."
    if _is_framed(record):
        if settings.format in _REGISTRY_FORMATS:
            return None
        return (
            "The records have Schema Registry framing: try --format avro or --format protobuf, "
            "with --schema-registry-url."
        )
    if recognised := other_format(value, settings.format):
        return recognised
    if is_floats and example.reason == Reason.WRONG_WIDTH:
        count, spare = divmod(len(value), FLOAT_TYPES[settings.format].itemsize)
        if count and not spare:
            return f"It would hold {count:,} such values: check --format, and --features or --n-features."
    if not is_floats and _is_binary(value) and len(value) % 4 == 0:
        return f"The records are binary. If they are floats, try --format f32 --n-features {len(value) // 4}."
    return None


def _is_json(value: bytes) -> bool:
    try:
        json_document(value)
    except RefusalError:
        return False
    return True


def _is_framed(record: Record) -> bool:
    """Floats often start with a zero byte too, but a registry's ids are small and positive."""
    frame = leading_frame(record.value or b"")
    return bool(schema_header(record)) or (len(frame) == 5 and 0 < int.from_bytes(frame) < 1 << 20)


def _is_binary(value: bytes) -> bool:
    text = value[:256].decode(errors="replace")
    return "\0" in text or "\ufffd" in text[:-1]
