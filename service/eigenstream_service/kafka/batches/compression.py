"""Kafka's four codecs, each writing into a buffer whose size is the cap."""

from collections.abc import Callable

import cramjam

_XERIAL = b"\x82SNAPPY\x00"
_XERIAL_HEADER = 16


def decompress(codec: int, packed: memoryview, room: memoryview) -> int | None:
    """How many bytes were written, or None if `packed` is damaged or leaves no byte of `room` free."""
    try:
        size = _CODECS[codec](packed, room)
    except (cramjam.DecompressionError, ValueError, IndexError):
        return None
    return size if size < len(room) else None


def _copy(piece: memoryview, room: memoryview) -> int:
    room[: len(piece)] = piece  # ValueError if it does not fit
    return len(piece)


def _snappy(packed: memoryview, room: memoryview) -> int:
    """librdkafka sends one raw block. Java sends a header, then blocks that each follow their length."""
    if packed[: len(_XERIAL)] != _XERIAL:
        return cramjam.snappy.decompress_raw_into(packed, room)
    size, at = 0, _XERIAL_HEADER
    while at < len(packed):
        end = at + 4 + int.from_bytes(packed[at : at + 4])
        size += cramjam.snappy.decompress_raw_into(packed[at + 4 : end], room[size:])
        at = end
    return size


# In the order of their numbers in a batch's attributes.
_CODECS: tuple[Callable[[memoryview, memoryview], int], ...] = (
    _copy,
    cramjam.gzip.decompress_into,
    _snappy,
    cramjam.lz4.decompress_into,
    cramjam.zstd.decompress_into,
)
