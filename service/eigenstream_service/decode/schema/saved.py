"""The decoder's section of a checkpoint, as MessagePack. These structs are the format, and nothing else uses them."""

from collections.abc import Iterable

import msgspec

from eigenstream.fields import reasons
from eigenstream.fields.envelopes import FEATURES, Envelopes
from eigenstream_service.decode.outcome import Reason, Rejection
from eigenstream_service.decode.schema.first_messages import Layout
from eigenstream_service.decode.schema.inference import SchemaInference
from eigenstream_service.decode.schema.probation import Candidate, Scope
from eigenstream_service.records import Record

VERSION = 2


class _Record(msgspec.Struct):
    offset: int
    timestamp: int
    value: bytes | None
    key: bytes | None
    headers: tuple[tuple[str, bytes | None], ...]


class _Scope(msgspec.Struct):
    is_map: bool
    candidates: dict[str, tuple[int, int, bool]] = {}  # first offset, sightings, whether it has held a word
    messages: int = 0
    gained: int = 0
    since: int = 0


class _Saved(msgspec.Struct):
    names: list[str]
    sparse: list[int]  # positions in `names`
    width: int | None
    bags: tuple[str, ...]
    weighted: bool
    notes: dict[str, str]
    tags: dict[str, list[str] | None]  # the values of each category; None for a field that a flag names
    free_text: dict[str, str]
    scopes: dict[str, _Scope]
    known_scopes: list[str]
    envelopes: dict[str, bool]
    held: list[_Record] | None
    doubts: list[tuple[int, Reason, str]]  # the offset of a held record, and why it is refused so far
    is_stale: bool
    empty: tuple[str, ...] = ()
    on_trust: int = 0


def save(inference: SchemaInference, envelopes: Envelopes) -> bytes:
    schema, held = inference.schema, inference.held
    saved = _Saved(
        names=schema.names,
        sparse=[column for column, is_sparse in enumerate(schema.sparse) if is_sparse],
        width=schema.width,
        bags=schema.bags,
        weighted=schema.weighted,
        notes=schema.notes,
        tags={name: None if tag.is_named else sorted(tag.vocabulary) for name, tag in schema.texts.tags.items()},
        free_text=schema.texts.free,
        scopes={prefix: _saved_scope(scope) for prefix, scope in schema.probation.scopes.items()},
        known_scopes=sorted(schema.probation.prefixes),
        envelopes=envelopes.decided,
        held=None if held is None else [_Record(r.offset, r.timestamp, r.value, r.key, r.headers) for r in held],
        doubts=[(doubt.record.offset, doubt.reason, doubt.detail) for doubt in inference.doubts],
        is_stale=inference.is_stale,
        empty=tuple(sorted(schema.empty)),
        on_trust=schema.on_trust,
    )
    return msgspec.msgpack.encode(saved)


def restore(data: bytes, version: int, inference: SchemaInference, envelopes: Envelopes) -> None:
    """Fill a new inference and new envelopes. Damage is a ValueError."""
    try:
        saved = _from_version_1(data) if version == 1 else msgspec.msgpack.decode(data, type=_Saved)
        held = {r.offset: Record(r.offset, r.timestamp, r.value, r.key, r.headers) for r in saved.held or ()}
        inference.doubts = [Rejection(held[offset], reason, detail) for offset, reason, detail in saved.doubts]
    except (msgspec.DecodeError, KeyError) as error:
        raise ValueError(f"the decoder's state is damaged: {error}") from None
    inference.held = None if saved.held is None else list(held.values())
    inference.is_stale = saved.is_stale
    envelopes.decided = saved.envelopes

    sparse = set(saved.sparse)
    columns = tuple((name, column in sparse) for column, name in enumerate(saved.names))
    schema = inference.schema = inference.schema_for(
        Layout(columns, width=saved.width, bags=saved.bags, empty=saved.empty)
    )
    schema.on_trust = saved.on_trust
    schema.weighted, schema.notes, schema.texts.free = saved.weighted, saved.notes, saved.free_text
    for name, values in saved.tags.items():
        if name not in schema.texts:
            schema.texts.add(name, values is None, values or ())
    schema.probation.prefixes.update(saved.known_scopes)
    for prefix, scope in saved.scopes.items():
        candidates = {name: Candidate(*fields) for name, fields in scope.candidates.items()}
        schema.probation.scopes[prefix] = Scope(scope.is_map, candidates, scope.messages, scope.gained, scope.since)


def _saved_scope(scope: Scope) -> _Scope:
    candidates = {name: (each.first_offset, each.sightings, each.is_text) for name, each in scope.candidates.items()}
    return _Scope(scope.is_map, candidates, scope.messages, scope.gained, scope.since)


class _Scope1(msgspec.Struct):
    is_map: bool


class _Watch1(msgspec.Struct):
    scopes: dict[str, _Scope1]


class _Columns1(msgspec.Struct):
    names: list[str]
    width: int | None
    notes: dict[str, str]
    weighted: bool
    watch: _Watch1


class _Rejection1(msgspec.Struct):
    record: _Record
    reason: Reason
    detail: str


# After a byte that is 1: the columns, and then the first messages, their doubts and a count.
_Saved1 = tuple[_Columns1, tuple[list[tuple[_Record, msgspec.Raw]], list[_Rejection1], int] | None]


def _from_version_1(data: bytes) -> _Saved:
    """Version 1 left out fields by their names. Those now serve a probation like any new name."""
    columns, first = msgspec.msgpack.decode(data[1:], type=_Saved1)
    notes = {name: reason for name, reason in columns.notes.items() if not reason.startswith("named like")}
    outside = _having(notes, "outside the envelope's `features`")
    maps = [prefix for prefix, scope in columns.watch.scopes.items() if scope.is_map]
    return _Saved(
        names=columns.names,
        sparse=[],
        width=columns.width,
        bags=(),
        weighted=columns.weighted,
        notes=notes | dict.fromkeys(outside, reasons.OUTSIDE),
        tags={name: [] for name in _having(notes, reasons.TEXT) if name not in columns.names},
        free_text={},
        scopes={prefix: _Scope(is_map=True) for prefix in maps},
        known_scopes=maps,
        envelopes={FEATURES: True} if outside else {},
        held=first and [record for record, _ in first[0]],
        doubts=[(doubt.record.offset, doubt.reason, doubt.detail) for doubt in first[1]] if first else [],
        is_stale=first is not None,
    )


def _having(notes: dict[str, str], reason: str) -> Iterable[str]:
    return [name for name in notes if notes[name] == reason]
