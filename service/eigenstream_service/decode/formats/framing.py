"""Schema Registry framing: the id that precedes a payload, or travels in a header."""

from eigenstream_service.records import Headers

_FRAME_LENGTHS = {b"\x00": 5, b"\x01": 17}  # a 4-byte id, or a 16-byte GUID
_HEADER = "__value_schema_id"


def leading_frame(data: bytes) -> bytes:
    """The frame that `data` opens with, or nothing. No JSON text starts with either of its first bytes."""
    length = _FRAME_LENGTHS.get(data[:1], 0)
    return data[:length] if len(data) >= length else b""


def header_frame(headers: Headers) -> bytes:
    """The frame in the last schema header, or nothing."""
    return leading_frame(dict(headers).get(_HEADER) or b"")
