"""What becomes of the types that binary formats declare and JSON lacks: times and bytes."""

from fractions import Fraction

from eigenstream.fields.connect import TIME_SCALES
from eigenstream_service.decode.kernels.json_writer import SHOWN_BYTES

_DAYS, _MILLISECONDS, _MICROSECONDS, _NANOSECONDS = (86_400_000, 1), (1, 1), (1, 1000), (1, 1_000_000)

# Avro's logical types, and Kafka Connect's and Debezium's schema names. Each unit is a fraction of milliseconds.
TIME_UNITS = {
    "date": _DAYS,
    **{f"{kind}-millis": _MILLISECONDS for kind in ("time", "timestamp", "local-timestamp")},
    **{f"{kind}-micros": _MICROSECONDS for kind in ("time", "timestamp", "local-timestamp")},
    **{f"{kind}-nanos": _NANOSECONDS for kind in ("timestamp", "local-timestamp")},
    **{name: Fraction(str(scale)).as_integer_ratio() for name, scale in TIME_SCALES.items()},
}


def as_date(milliseconds: float) -> dict[str, float]:
    """A date or time as MongoDB's JSON writes it, which gives the field its role."""
    return {"$date": milliseconds}


def bytes_as_text(value: bytes) -> str:
    """Text that is never taken for a number, so that a binary id can name a series."""
    return "0x" + value[:SHOWN_BYTES].hex()
