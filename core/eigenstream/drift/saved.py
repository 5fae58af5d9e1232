"""A detector's bytes.

They are named arrays in the envelope that `eigenstream.encoding` draws, of kind "drift" and version 2:

    head                 `_Head`, as MessagePack
    stream               the STREAM record
    series, features...  the fields of `Baselines`, for the slots in use, as the records of `layout`
    precision...         the arrays of `Relations` and of `Screening`

The records are packed: most of their 64-bit words are zero, so a bitmap marks those that are not. A change to
`layout` is therefore a new version.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from eigenstream import encoding
from eigenstream.drift import layout as at
from eigenstream.drift.baselines import Baselines
from eigenstream.drift.categories import Categories
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.history import History

VERSION = 2
_RELATIONS = "precision", "loadings", "partners", "slopes", "sample"
_SCREENING = "unwatched", "settled", "markers"


class _Head(msgspec.Struct):
    names: tuple[str, ...]
    zero_if_absent: list[str]
    keys: dict[int, str | None]
    categories: dict[str, list[str]]
    arrived: list[str]
    history: History
    reference: str | None
    screened_records: int
    sample_rows: int


def to_bytes(detector: Detector, reference: str | None = None) -> bytes:
    """Everything but the options and the reference, of which only the digest `reference` is kept."""
    categories, screening, relations = detector.categories, detector.screening, detector.relations
    head = _Head(
        detector.names,
        sorted(detector.zero_if_absent),
        detector.keys,
        categories.values,
        categories.arrived,
        detector.history,
        reference,
        screening.length,
        len(relations.sample),
    )
    fields: dict[str, Any] = {"head": np.frombuffer(msgspec.msgpack.encode(head), np.uint8)}
    slots = max(detector.keys, default=-1) + 1
    for name, array in {
        "stream": detector.streams,
        **{k: v[:slots] for k, v in detector.baselines._asdict().items()},
    }.items():
        fields[f"{name}.filled"], fields[name] = _packed(array)
    fields |= {name: _as_bytes(getattr(relations, name)) for name in _RELATIONS}
    fields["sample"] = _as_bytes(relations.sample[: detector.stream["sampled"]])
    fields |= {name: getattr(screening, name) for name in _SCREENING}
    fields["latest"] = screening.latest
    return encoding.encode("drift", fields, VERSION)


def from_bytes(data: bytes | memoryview, options: Options) -> tuple[Detector, str | None]:
    """The detector, and the digest of the reference that it was judging against, which the caller must give it.

    Raises:
        ValueError: The bytes are damaged. NewerFormatError if a later release wrote them.
    """
    fields = encoding.decode(data, "drift", VERSION)
    head = msgspec.msgpack.decode(fields["head"].data, type=_Head)
    detector = Detector(options)
    detector.categories, detector.history = Categories(head.categories, head.arrived), head.history
    detector.zero_if_absent = frozenset(head.zero_if_absent)
    detector.widen(head.names)
    detector.occupy(head.keys)
    detector.baselines = detector.baselines.grown(max(head.keys, default=-1) + 1, 0, 0)
    chosen = {name: detector.stream[name] for name in ("strictness", "half_life")}
    for name, array in {
        "stream": detector.streams,
        **dict(zip(Baselines._fields, detector.baselines, strict=True)),
    }.items():
        _unpack(fields[f"{name}.filled"], fields[name], array)
    for name, value in chosen.items():
        detector.stream[name] = value

    relations, screening = detector.relations, detector.screening
    relations.sample = np.full((head.sample_rows, relations.sample.shape[1]), at.NOT_SAMPLED, np.int8)
    for name in _RELATIONS:
        array = relations.sample[: detector.stream["sampled"]] if name == "sample" else getattr(relations, name)
        _as_bytes(array)[:] = fields.shaped(name, array.nbytes)
    for name in _SCREENING:
        getattr(screening, name)[:] = fields.shaped(name, len(screening.markers))
    screening.latest, screening.length = fields.shaped("latest", None, None), head.screened_records
    if relations.partners.max() >= len(screening.markers) or min(head.keys, default=0) < 0:
        raise ValueError("the saved drift state names a column or a slot that it does not have")
    return detector, head.reference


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
    pieces[:] = 0
    pieces[filled] = content.view(np.uint64)
