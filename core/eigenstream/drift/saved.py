"""A detector's bytes.

They are named arrays in the envelope that `eigenstream.encoding` draws, of kind "drift" and version 2:

    head                 `_Head`, as MessagePack
    stream, columns      the STREAM record, and the COLUMN records
    series, features...  the fields of `Baselines`, for the slots in use
    precision...         the model of `Relations`
    sample, settled, latest

All but the first and last lines are packed: many of their 64-bit words are zero, so a bitmap marks those that are
not. A change to `layout` is therefore a new version.
"""

from typing import Any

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
        fields[f"{name}.filled"], fields[name] = _packed(array)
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
        _unpack(fields[f"{name}.filled"], fields[name], array)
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


def _pieces(array: NDArray[Any]) -> NDArray[np.uint64]:
    return _as_bytes(array).view(np.uint64)


def _packed(array: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    filled = _pieces(array) != 0
    return np.packbits(filled), _pieces(array)[filled].view(np.uint8)


def _unpack(bitmap: NDArray[np.uint8], content: NDArray[np.uint8], array: NDArray[Any]) -> None:
    pieces = _pieces(array)
    filled = np.unpackbits(bitmap, count=len(pieces)).view(np.bool_)
    if len(bitmap) != -(-len(pieces) // 8) or 8 * np.count_nonzero(filled) != len(content):
        raise ValueError("the saved drift state does not match its own size")
    # Zeros that are left alone take no memory.
    pieces[(pieces != 0) & ~filled] = 0
    pieces[filled] = content.view(np.uint64)
