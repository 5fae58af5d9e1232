"""Schema Registry framing: the id that precedes a payload, or travels in a header.

frame     byte 0 and a 4-byte id, or byte 1 and a 16-byte GUID
indexes   for Protobuf only, right after the frame: which message of the schema's file this is
"""

from eigenstream_service.records import SCHEMA_HEADER, Record

_FRAME_LENGTHS = {b"\x00": 5, b"\x01": 17}


def leading_frame(data: bytes) -> bytes:
    """The frame that `data` opens with, or nothing. No JSON text or Protobuf message starts with either byte."""
    length = _FRAME_LENGTHS.get(data[:1], 0)
    return data[:length] if len(data) >= length else b""


def schema_header(record: Record) -> bytes:
    """The value of the record's last schema header, or nothing if that holds no frame."""
    header = dict(record.headers).get(SCHEMA_HEADER) or b""
    return header if leading_frame(header) else b""


def message_indexes(data: bytes, at: int) -> tuple[tuple[int, ...], int]:
    """The indexes at `at`, and the position after them. Raises ValueError if they are damaged.

    They are zigzag varints that follow their count. A count of 0 is short for the file's first message.
    """
    count, at = _index(data, at)
    indexes = []
    for _ in range(count):
        index, at = _index(data, at)
        indexes.append(index)
    return tuple(indexes) or (0,), at


def _index(data: bytes, at: int) -> tuple[int, int]:
    coded = 0
    # Two bytes count to 8,191 messages in one file.
    for length, byte in enumerate(data[at : at + 2]):
        coded |= (byte & 0x7F) << 7 * length
        if byte < 0x80 and coded % 2 == 0:
            return coded // 2, at + length + 1
        if byte < 0x80:
            break
    raise ValueError("not a message index")
