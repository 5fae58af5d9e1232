"""What becomes of the types that binary formats declare and JSON lacks: times and bytes."""

from eigenstream.fields.connect import TIME_SCALES
from eigenstream.fields.values import TIME_KEYS
from eigenstream_service.decode.kernels.json_writer import SHOWN_BYTES

_KEY_OF_SCALE = {scale: key for key, scale in TIME_KEYS.items()}

# Avro's logical types, and Kafka Connect's and Debezium's schema names, each with the key that its number is
# wrapped in. The number keeps its unit, so that a flag which makes it a feature gets what the producer sent.
TIME_WRAPPERS = {
    "date": "$days",
    **{f"{kind}-millis": "$date" for kind in ("time", "timestamp", "local-timestamp")},
    **{f"{kind}-micros": "$micros" for kind in ("time", "timestamp", "local-timestamp")},
    **{f"{kind}-nanos": "$nanos" for kind in ("timestamp", "local-timestamp")},
    **{name: _KEY_OF_SCALE[scale] for name, scale in TIME_SCALES.items()},
}


def as_date(milliseconds: float) -> dict[str, float]:
    """A date or time as MongoDB's JSON writes it, which gives the field its role."""
    return {"$date": milliseconds}


def bytes_as_text(value: bytes) -> str:
    """Text that is never taken for a number, so that a binary id can name a series."""
    return "0x" + value[:SHOWN_BYTES].hex()
