"""An entry on the state topic, cut into records that each fit a Kafka message.

    key     eigenstream/<slot>/<generation>/<sequence>/<writer>/<piece>      ASCII
    value   | "EGST" | format: u16 | pieces: u32 | CRC-32: u32 | part of the payload ...      big-endian

The CRC covers the key, the ten bytes before it and the part. No key is ever written twice, so
compaction cannot mix two entries' pieces or remove one that is still needed.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from eigenstream.encoding import NewerFormatError

FORMAT = 2
_TAG = b"EGST"
_HEAD = struct.Struct(">4sHI")
_CRC = struct.Struct(">I")
_KEY = re.compile(rb"eigenstream/([a-z0-9]+)/(\d{1,19})/(\d{1,19})/([0-9a-f]+)/(\d{1,9})")


class Version(NamedTuple):
    """Of a slot's complete entries, the highest version counts."""

    generation: int
    sequence: int
    writer: str


class Key(NamedTuple):
    slot: str
    version: Version
    piece: int

    def __bytes__(self) -> bytes:
        return "/".join(map(str, ("eigenstream", self.slot, *self.version, self.piece))).encode()

    @classmethod
    def parse(cls, key: bytes | None) -> "Key | None":
        """None for a key that is not ours."""
        if not (match := _KEY.fullmatch(key or b"")):
            return None
        slot, generation, sequence, writer, piece = match.groups()
        return cls(slot.decode(), Version(int(generation), int(sequence), writer.decode()), int(piece))


def _checksum(key: Key, head: bytes, part: bytes | memoryview) -> bytes:
    return _CRC.pack(zlib.crc32(part, zlib.crc32(bytes(key) + head)))


def cut(slot: str, version: Version, payload: bytes, size: int, format_: int = FORMAT) -> Iterator[tuple[Key, bytes]]:
    """The records of one entry, each with at most `size` bytes of the payload."""
    starts = range(0, len(payload), size)
    head = _HEAD.pack(_TAG, format_, len(starts))
    for piece, start in enumerate(starts):
        key, part = Key(slot, version, piece), memoryview(payload)[start : start + size]
        yield key, head + _checksum(key, head, part) + part


def unwrap(key: Key, value: bytes) -> tuple[int, int, memoryview]:
    """The entry's format, how many pieces it has, and this one's part. Raises ValueError if the record is damaged."""
    body = _HEAD.size + _CRC.size
    if len(value) < body or not value.startswith(_TAG):
        raise ValueError("it does not start with a checkpoint's header")
    _, found, pieces = _HEAD.unpack_from(value)
    if found > FORMAT:
        raise NewerFormatError(f"it is in format {found}, and this release reads up to {FORMAT}")
    part = memoryview(value)[body:]
    if value[_HEAD.size : body] != _checksum(key, value[: _HEAD.size], part):
        raise ValueError("its checksum does not match")
    return found, pieces, part
