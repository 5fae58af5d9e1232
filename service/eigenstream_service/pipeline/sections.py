"""A partition's saved state: one named section for the decoder, and one for each stage that holds anything."""

import msgspec


class Section(msgspec.Struct, frozen=True, array_like=True):
    """Bytes that only their owner reads, and the version of their layout."""

    version: int
    data: bytes
