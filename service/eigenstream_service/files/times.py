"""The --time-field of each record, as the timestamp that Kafka would carry."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import Reading, shown

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FUTURE_SECONDS = 3600


def timestamps(cells: Sequence[object], lines: NDArray[np.int64], reading: Reading) -> NDArray[np.int64]:
    """Milliseconds since 1970. A time without a zone is UTC."""
    per_second = _PER_SECOND[reading.settings.time_unit]
    seconds = np.array([_seconds(cell, per_second) for cell in cells])
    # As on a topic: one time far in the future would age every other record to nothing.
    usable = (seconds >= 0) & (seconds <= time.time() + _FUTURE_SECONDS)
    if not usable.all():
        row = int(usable.argmin())
        where = f"{reading.place} {lines[row]}: --time-field {reading.settings.time_field}"
        if cells[row] is None:
            raise UserError(f"{where} is missing, and every record needs a time")
        if np.isnan(seconds[row]):
            fault = "is neither a number nor an ISO 8601 time: write it as 2025-01-31 or 2025-01-31T09:30:00Z"
        else:
            fault = "is not between 1970 and now: correct it, or give a number's unit with --time-unit"
        raise UserError(f"{where} holds {shown(cells[row])}, which {fault}")
    return np.array(np.rint(seconds * 1000), np.int64)


def _seconds(cell: object, per_second: float) -> float:
    text = str(cell).strip()
    try:
        return float(text) / per_second
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
