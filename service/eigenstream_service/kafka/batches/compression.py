"""Kafka's four codecs, each writing into a buffer whose size is the cap."""

import zlib
from collections.abc import Callable

import cramjam
import zstandard

_XERIAL = b"\x82SNAPPY\x00"
_XERIAL_HEADER = 16
_FAILURES = (zlib.error, zstandard.ZstdError, cramjam.DecompressionError, ValueError)


class Decompressor:
    """Keeps the codecs' working memory from one batch to the next. For one thread."""

    def __init__(self) -> None:
        self._zstd = zstandard.ZstdDecompressor()
        self._codecs: dict[int, Callable[[memoryview, memoryview], int]] = {
            0: _copy,
            1: _gzip,
            2: _snappy,
            3: cramjam.lz4.decompress_into,
            4: self._unpack_zstd,
        }

    def into(self, codec: int, packed: memoryview, room: memoryview) -> int | None:
        """How many bytes were written, or None if `packed` is damaged or leaves no byte of `room` free."""
        try:
            size = self._codecs[codec](packed, room) if codec in self._codecs else len(room)
        except _FAILURES:
            return None
        return size if size < len(room) else None

    def _unpack_zstd(self, packed: memoryview, room: memoryview) -> int:
        return self._zstd.stream_reader(packed, read_across_frames=True).readinto(room)


def _copy(piece: bytes | memoryview, room: memoryview) -> int:
    room[: len(piece)] = piece  # ValueError if it does not fit
    return len(piece)


def _gzip(packed: memoryview, room: memoryview) -> int:
    return _copy(zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(packed, len(room)), room)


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
