"""The time that a field states, as the milliseconds since 1970 that a Kafka timestamp would hold."""

import math
import time
from datetime import UTC, datetime, timedelta

from eigenstream.fields.values import Moment
from eigenstream_service.decode.kernels.times import BY_SIZE, milliseconds_of_number

MILLISECONDS_IN = {None: BY_SIZE, "s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
"""For each --time-unit, the `scale` that `milliseconds_of_number` takes."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# With a half-life, one record from further ahead than this would age all others to nothing.
_FUTURE_SECONDS = 3600


def latest_timestamp(half_life: float | None) -> int | None:
    """The last time that a record may have now, in milliseconds. Without a half-life, any will do."""
    return int((time.time() + _FUTURE_SECONDS) * 1000) if half_life else None


def milliseconds(value: object, unit: str | None = None) -> float:
    """A whole number, or NaN if `value` is neither a number nor ISO 8601 text. A time without a zone is UTC."""
    value, scale = (value.value, value.scale) if isinstance(value, Moment) else (value, MILLISECONDS_IN[unit])
    if not isinstance(value, str | float | int) or isinstance(value, bool):
        return math.nan
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return _of_text(str(value).strip())
    return float(milliseconds_of_number(number, scale))


def _of_text(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    microseconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    return float((microseconds + 500) // 1000)
