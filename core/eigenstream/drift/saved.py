"""A detector's bytes.

They are named arrays in the envelope that `eigenstream.encoding` draws, of kind "drift" and version 2:

    head                 `_Head`, as MessagePack
    stream, columns      the STREAM record, and the COLUMN records
    series, features...  the fields of `Baselines`, for the slots in use
    precision...         the model of `Relations`
    sample, settled, latest

All but the first and last lines are the bytes of NumPy records, each compressed as one Zstandard frame. A change to
`layout` is therefore a new version.
"""

from typing import Any

import cramjam
import msgspec
import numpy as np
from numpy.typing import NDArray

from eigenstream import encoding
from eigenstream.drift import layout as at
from eigenstream.drift.categories import Categories
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.history import History

VERSION = 2
_RELATIONS = "precision", "loadings", "partners", "slopes"


class _Head(msgspec.Struct):
    names: tuple[str, ...]
    keys: dict[int, str | None]
    categories: dict[str, list[str]]
    given: list[str]
    history: History
    reference: str | None
    screened_records: int
    sample_rows: int


def to_bytes(detector: Detector, reference: str | None = None) -> bytes:
    """Everything but the options and the reference, of which only the digest `reference` is kept."""
    categories, columns, sample = detector.categories, detector.columns, detector.relations.sample
    head = _Head(
        names=columns.names,
        keys=detector.keys,
        categories=categories.values,
        given=categories.given,
        history=detector.history,
        reference=reference,
        screened_records=columns.length,
        sample_rows=len(sample),
    )
    fields: dict[str, Any] = {"head": encoding.nested(msgspec.msgpack.encode(head))}
    for name, array in _records(detector).items():
        fields[name] = _compressed(array)
    fields |= {"sample": sample[: detector.stream["sampled"]], "settled": columns.settled, "latest": columns.latest}
    return encoding.encode("drift", fields, VERSION)


def from_bytes(data: bytes | memoryview, options: Options) -> tuple[Detector, str | None]:
    """The detector, and the digest of the reference that it was judging against, which the caller must give it.

    Raises:
        ValueError: The bytes are damaged. NewerFormatError if a later release wrote them.
    """
    fields = encoding.decode(data, "drift", VERSION)
    head = msgspec.msgpack.decode(fields.nested("head"), type=_Head)
    detector = Detector(options)
    detector.categories, detector.history = Categories(head.categories, head.given), head.history
    detector.widen(head.names)
    detector.start(head.keys)
    chosen = {name: detector.stream[name] for name in ("strictness", "half_life")}
    for name, array in _records(detector).items():
        _fill(array, fields.shaped(name, None))
    for name, value in chosen.items():
        detector.stream[name] = value

    relations, columns = detector.relations, detector.columns
    sampled = fields.shaped("sample", int(detector.stream["sampled"]), len(detector.vector))
    relations.sample = at.padded(sampled, (head.sample_rows, sampled.shape[1]))
    columns.settled, columns.latest = fields.shaped("settled", len(head.names)), fields.shaped("latest", None, None)
    columns.length = head.screened_records
    if relations.partners.max() >= relations.partners.shape[1] or min(head.keys, default=0) < 0:
        raise ValueError("the saved drift state names a column or a slot that it does not have")
    return detector, head.reference


def _records(detector: Detector) -> dict[str, NDArray[Any]]:
    """The arrays whose sizes follow from the head."""
    slots = max(detector.keys, default=-1) + 1
    arrays = {name: array[:slots] for name, array in detector.baselines._asdict().items()}
    arrays |= {name: getattr(detector.relations, name) for name in _RELATIONS}
    return {"stream": detector.streams, "columns": detector.columns.table, **arrays}


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


def _compressed(array: NDArray[Any]) -> NDArray[np.uint8]:
    return encoding.nested(bytes(cramjam.zstd.compress(_as_bytes(array).data, level=1)))


def _fill(array: NDArray[Any], compressed: NDArray[np.uint8]) -> None:
    try:
        filled = cramjam.zstd.decompress_into(compressed.data, _as_bytes(array).data) if array.size else 0
    except cramjam.DecompressionError:
        filled = -1
    if filled != array.nbytes:
        raise ValueError("the saved drift state does not match its own size")
