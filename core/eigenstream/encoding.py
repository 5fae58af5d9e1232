"""Versioned, checksummed bytes for a set of named arrays. Every number is little-endian.

    offset  size
    0       4     "EIGS"
    4       4     CRC-32 (as in zlib) of everything after this field
    8       2     version of this kind's fields
    10      2     number of fields
    12      1+k   the kind, such as "summary": its length, then ASCII

and then, for each field:

            1+k   its name: length, then ASCII
            1     its type: d float64, f float32, q int64, B uint8, ? bool
            1     number of dimensions, 0 for a single value
            8*n   the length of each dimension
            ...   the values, last dimension fastest

The first ten bytes mean the same in every version, so that a newer one is told from a damaged one.
"""

import math
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MAGIC = b"EIGS"
_TYPES = {code: np.dtype("<" + code) for code in "dfqB?"}
_CODES = {(dtype.kind, dtype.itemsize): code for code, dtype in _TYPES.items()}


class NewerFormatError(ValueError):
    """The bytes are intact, but a later release wrote them."""


class Fields(dict[str, NDArray[Any]]):
    """Decoded arrays by name. Asking for an absent one is a ValueError, like any other damage."""

    version = 1
    """The version that the bytes were written in."""

    def __missing__(self, name: str) -> NDArray[Any]:
        raise ValueError(f"the saved state has no field {name!r}")

    def shaped(self, name: str, *shape: int | None) -> NDArray[Any]:
        """The field `name`, which must have this shape. None stands for any length."""
        found = self[name].shape
        if len(found) != len(shape) or any(a not in (None, b) for a, b in zip(shape, found, strict=True)):
            raise ValueError(f"the saved field {name!r} has shape {found}, not {shape}")
        return self[name]

    def nested(self, name: str) -> bytes:
        """The bytes that the field `name` holds."""
        return self.shaped(name, None).tobytes()


def encode(kind: str, fields: Mapping[str, ArrayLike | None], version: int = 1) -> bytes:
    """Serialise arrays and numbers, leaving out those that are None."""
    arrays = {name: np.asarray(value) for name, value in fields.items() if value is not None}
    parts: list[Any] = [struct.pack("<HH", version, len(arrays)), _text(kind)]
    for name, array in arrays.items():
        code = _CODES[array.dtype.kind, array.itemsize]
        parts.append(_text(name) + struct.pack(f"<BB{array.ndim}Q", ord(code), array.ndim, *array.shape))
        parts.append(np.ascontiguousarray(array, _TYPES[code]).reshape(-1).data)
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([_MAGIC, struct.pack("<I", checksum), *parts])


def decode(data: bytes | memoryview, kind: str, version: int = 1) -> Fields:
    """Read what `encode` wrote, into arrays that own their memory.

    Raises:
        NewerFormatError: The bytes have a version above `version`.
        ValueError: They are damaged, or of another kind.
    """
    reader = _Reader(data)
    if reader.take(4) != _MAGIC:
        raise ValueError(f"these bytes are not a saved {kind}")
    if reader.unpack("<I") != (zlib.crc32(reader.rest),):
        raise ValueError(f"the saved {kind} is damaged: its checksum does not match")
    written, count = reader.unpack("<HH")
    if written > version:
        raise NewerFormatError(f"the saved {kind} has format {written}; this release reads up to {version}")
    if (found := reader.text()) != kind:
        raise ValueError(f"these bytes are a saved {found}, not a saved {kind}")
    fields = Fields((reader.text(), reader.array()) for _ in range(count))
    fields.version = written
    return fields


def nested(data: bytes) -> NDArray[np.uint8]:
    """Bytes as a field. `Fields.nested` gives them back."""
    return np.frombuffer(data, np.uint8)


def _text(text: str) -> bytes:
    return bytes([len(text)]) + text.encode("ascii")


class _Reader:
    def __init__(self, data: bytes | memoryview) -> None:
        self.rest = memoryview(data)

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise ValueError("the saved state is cut short")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def text(self) -> str:
        return str(self.take(self.take(1)[0]), "ascii")

    def array(self) -> NDArray[Any]:
        code, dimensions = self.take(2)
        if (dtype := _TYPES.get(chr(code))) is None:
            raise ValueError(f"the saved state has a field of unknown type {chr(code)!r}")
        shape = self.unpack(f"<{dimensions}Q")
        values = np.frombuffer(self.take(math.prod(shape) * dtype.itemsize), dtype)
        return values.reshape(shape).astype(dtype.name)
