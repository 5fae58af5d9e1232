"""The --time-field of each record, as the timestamp that Kafka would carry."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, kernel
from eigenstream_service.decode.kernels.numbers import number
from eigenstream_service.decode.kernels.times import milliseconds_of_number, milliseconds_of_text
from eigenstream_service.decode.times import MILLISECONDS_IN, milliseconds
from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import Reading, shown
from eigenstream_service.records import PADDING


def timestamps(cells: Sequence[object], lines: NDArray[np.int64], reading: Reading) -> NDArray[np.int64]:
    """Milliseconds since 1970. A time without a zone is UTC."""
    unit = reading.settings.time_unit
    texts = list(map(str, cells))
    # With one byte for each character, the texts' lengths say where each ends.
    data = np.frombuffer("\n".join(texts).encode("ascii", "replace") + bytes(PADDING), np.uint8)
    stamps = np.empty(len(texts))
    _read_usual_forms(data, np.fromiter(map(len, texts), np.int64, len(texts)), MILLISECONDS_IN[unit], stamps)
    for row in np.flatnonzero(np.isnan(stamps)).tolist():
        stamps[row] = milliseconds(texts[row], unit)

    usable = stamps <= (reading.latest or np.inf)
    if not usable.all():
        row = int(usable.argmin())
        where = f"{reading.place} {lines[row]}: --time-field {reading.settings.time_field}"
        if cells[row] is None:
            raise UserError(f"{where} is missing, and every record needs a time")
        if np.isnan(stamps[row]):
            fault = "is neither a number nor an ISO 8601 time: write it as 2025-01-31 or 2025-01-31T09:30:00Z"
        else:
            fault = "is in the future: correct it, or give a number's unit with --time-unit"
        raise UserError(f"{where} holds {shown(cells[row])}, which {fault}")
    return stamps.astype(np.int64)


@kernel(**ENTRY)
def _read_usual_forms(
    data: NDArray[np.uint8], lengths: NDArray[np.int64], scale: float, stamps: NDArray[np.float64]
) -> None:
    at = 0
    for row in range(len(lengths)):
        stop = at + lengths[row]
        value, end = number(data, at, True)
        stamps[row] = milliseconds_of_number(value, scale) if end == stop else milliseconds_of_text(data, at, stop)
        at = stop + 1
