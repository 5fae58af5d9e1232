"""What the kernels for Avro, Protobuf and MessagePack share: each rewrites records as JSON text for the JSON kernel.

So what a field means is decided in one place, whatever the format. Printing a float would cost more than all the
rest, so the text differs from JSON in one way: a float is the byte RAW_FLOAT and then its eight bytes.

Every value is written with a comma after it, which `close` takes back. Each function takes the position to write
at, and returns the next one, or FAILED. Only those that write any length check for room: the others rely on SLACK.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from eigenstream._compiled.jit import INNER, kernel
from eigenstream_service.decode.kernels.machine import byte, float32_at, float64_at, word

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

# Casts, which inside a kernel give plain machine numbers.
i64: Any = np.int64
u64: Any = np.uint64
f64: Any = np.float64

RAW_FLOAT = 2
FAILED = 1 << 60  # a position past the end of anything, so that the usual check of position finds a failure too
SLACK = 256  # bytes that follow the last position that may be written at: more than any one number takes
CHUNK_BYTES = 1 << 20  # a kernel stops after this much text, so that it is read while still in the processor's cache
SHOWN_BYTES = 32  # of a binary value: enough to tell ids apart, without copying whole images
_LONGEST_DECIMAL = 32  # bytes, which hold 76 digits

COMMA, QUOTE, COLON = list(b',":')
_BACKSLASH, _ZERO, _MINUS, _EXPONENT, _CLOSE_OBJECT = list(b"\\0-e}")
_EACH = 0x0101010101010101  # a 1 in each byte of a word
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_NULL, _TRUE, _FALSE, _NAN, _INFINITY, _HEX_START, _DATE_START = (
    int.from_bytes(text, "little") for text in (b"null,", b"true,", b"false,", b"NaN", b"Infinity", b'"0x', b'{"$date"')
)


def _put_word(_typing: Any, out: Any, _to: Any, _value: Any) -> Any:
    """An unaligned store of eight bytes, checked under NUMBA_BOUNDSCHECK=1."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view, wide = context.make_array(signature.args[0])(context, builder, args[0]), ir.IntType(64)
        if context.enable_boundscheck:
            for touched in (args[1], builder.add(args[1], wide(7))):
                cgutils.do_boundscheck(context, builder, touched, view.nitems)
        builder.store(args[2], builder.bitcast(builder.gep(view.data, [args[1]]), wide.as_pointer()), align=1)

    return types.none(out, types.int64, types.uint64), emit


put_word: Any = intrinsic(_put_word)


@kernel(**INNER)
def varint(data: Bytes, at: int) -> tuple[int, int]:
    """The 64 bits of a number that takes seven bits from each byte, and its end."""
    bits = 0
    for length in range(10):
        part = byte(data, at + length)
        bits |= (part & 127) << (7 * length)
        if part < (128 if length < 9 else 2):
            return bits, at + length + 1
    return 0, FAILED


@kernel(**INNER)
def zigzag(bits: int) -> int:
    """The signed number that Avro and Protobuf store with its sign in the lowest bit."""
    signed: int = i64(u64(bits) >> u64(1)) ^ -(bits & 1)
    return signed


@kernel(**INNER)
def put_byte(out: Bytes, to: int, letter: int) -> int:
    out[u64(to)] = letter
    return to + 1


@kernel(**INNER)
def close(out: Bytes, to: int, bracket: int) -> int:
    to -= byte(out, to - 1) == COMMA
    return put_byte(out, put_byte(out, to, bracket), COMMA)


@kernel(**INNER)
def put_literal(out: Bytes, to: int, literals: Bytes, start: int, length: int) -> int:
    """`literals` must have 16 more bytes after the last one."""
    if to + length > len(out) - SLACK:
        return FAILED
    put_word(out, to, word(literals, start))
    put_word(out, to + 8, word(literals, start + 8))
    done = 16
    while done < length:
        put_word(out, to + done, word(literals, start + done))
        done += 8
    return to + length


@kernel(**INNER)
def put_null(out: Bytes, to: int) -> int:
    put_word(out, to, u64(_NULL))
    return to + 5


@kernel(**INNER)
def put_boolean(out: Bytes, to: int, value: bool) -> int:
    put_word(out, to, u64(_TRUE if value else _FALSE))
    return to + 6 - value


@kernel(**INNER)
def put_float(out: Bytes, to: int, value: float) -> int:
    if abs(value) < np.inf:
        put_word(out, put_byte(out, to, RAW_FLOAT), f64(value).view(np.uint64))
        return put_byte(out, to + 9, COMMA)
    if value < 0:
        to = put_byte(out, to, _MINUS)
    put_word(out, to, u64(_NAN if value != value else _INFINITY))
    return put_byte(out, to + (3 if value != value else 8), COMMA)


@kernel(**INNER)
def put_floats(out: Bytes, to: int, data: Bytes, at: int, count: int, size: int) -> int:
    """Consecutive little-endian floats of `size` bytes."""
    if to + 10 * count > len(out) - SLACK:
        return FAILED
    for source in range(at, at + count * size, size):
        to = put_float(out, to, float64_at(data, source) if size == 8 else float32_at(data, source))
    return to


@kernel(**INNER)
def put_date(out: Bytes, to: int, milliseconds: float) -> int:
    put_word(out, to, u64(_DATE_START))
    return close(out, put_float(out, put_byte(out, to + 8, COLON), milliseconds), _CLOSE_OBJECT)


@kernel(**INNER)
def put_integer(out: Bytes, to: int, bits: int, signed: bool, quoted: bool) -> int:
    """In digits, so that a long id stays exact."""
    rest = u64(bits)
    if quoted:
        to = put_byte(out, to, QUOTE)
    if signed and bits < 0:
        to, rest = put_byte(out, to, _MINUS), u64(-bits)
    count, power = 1, u64(10)
    while count < 20 and rest >= power:
        count, power = count + 1, power * u64(10)
    for place in range(to + count - 1, to - 1, -1):
        out[u64(place)] = _ZERO + i64(rest % u64(10))
        rest //= u64(10)
    return put_byte(out, put_byte(out, to + count, QUOTE) if quoted else to + count, COMMA)


@kernel(**INNER)
def put_decimal(out: Bytes, to: int, data: Bytes, at: int, length: int, scale: int) -> int:
    """A big-endian two's complement integer, times ten to the power of -scale."""
    if length > _LONGEST_DECIMAL:
        return FAILED
    negative = length > 0 and byte(data, at) >= 128
    if negative:
        to = put_byte(out, to, _MINUS)
    # The digits, lowest first, are multiplied by 256 for each byte. Negating is inverting the bits and adding 1.
    count = put_byte(out, to, _ZERO) - to
    for source in range(at, at + length):
        carry = (byte(data, source) ^ (255 * negative)) + (negative and source == at + length - 1)
        for place in range(to, to + count):
            carry += 256 * (byte(out, place) - _ZERO)
            put_byte(out, place, _ZERO + carry % 10)
            carry //= 10
        while carry:
            count, carry = put_byte(out, to + count, _ZERO + carry % 10) - to, carry // 10
    for place in range(count // 2):
        low, high = byte(out, to + place), byte(out, to + count - 1 - place)
        put_byte(out, to + place, high)
        put_byte(out, to + count - 1 - place, low)
    return put_integer(out, put_byte(out, to + count, _EXPONENT), -scale, True, False)


@kernel(**INNER)
def put_bytes(out: Bytes, to: int, data: Bytes, at: int, length: int) -> int:
    """As `formats.declared.bytes_as_text` does."""
    put_word(out, to, u64(_HEX_START))
    to += 3
    for source in range(at, at + min(length, SHOWN_BYTES)):
        to = put_byte(out, put_byte(out, to, i64(_HEX[byte(data, source) >> 4])), i64(_HEX[byte(data, source) & 15]))
    return put_byte(out, put_byte(out, to, QUOTE), COMMA)


@kernel(**INNER)
def put_string(out: Bytes, to: int, data: Bytes, at: int, length: int) -> int:
    """Fails unless the bytes are UTF-8. Control characters stay as they are, which the JSON kernel allows."""
    if to + 2 * length > len(out) - SLACK:
        return FAILED
    to = put_byte(out, to, QUOTE)
    while length:  # eight letters at a time, for as long as none is a quote, a backslash or beyond ASCII
        letters, count = word(data, at), min(length, 8)
        quotes, backslashes = (
            (letters ^ u64(_EACH * QUOTE)) - u64(_EACH),
            (letters ^ u64(_EACH * _BACKSLASH)) - u64(_EACH),
        )
        if ((letters | quotes | backslashes) & u64(_EACH) << u64(7)) << u64(64 - 8 * count):
            break
        put_word(out, to, letters)
        to, at, length = to + count, at + count, length - count
    owed, least, most = 0, 0x80, 0xBF  # the bytes that a character still lacks, and the range of the next
    for source in range(at, at + length):
        letter = byte(data, source)
        if owed:
            if not least <= letter <= most:
                return FAILED
            owed, least, most = owed - 1, 0x80, 0xBF
        elif letter >= 0x80:
            if not 0xC2 <= letter <= 0xF4:
                return FAILED
            owed = 1 + (letter >= 0xE0) + (letter >= 0xF0)
            least = 0xA0 if letter == 0xE0 else 0x90 if letter == 0xF0 else 0x80
            most = 0x9F if letter == 0xED else 0x8F if letter == 0xF4 else 0xBF
        elif letter == QUOTE or letter == _BACKSLASH:
            to = put_byte(out, to, _BACKSLASH)
        to = put_byte(out, to, letter)
    return FAILED if owed else put_byte(out, put_byte(out, to, QUOTE), COMMA)


@kernel(**INNER)
def finish_record(starts: Integers, ends: Integers, index: int, start: int, to: int) -> int:
    """Note where a record's text is, less its last comma, and return where the next goes. A failed one is empty."""
    starts[index] = start
    ends[index] = to - 1 if to < FAILED else start
    return to if to < FAILED else start


class Literals:
    """The pieces of text, such as keys, that a kernel copies."""

    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}
        self._length = 0

    def add(self, text: str) -> tuple[int, int]:
        """Returns its start and length."""
        encoded = text.encode(errors="backslashreplace")
        if encoded not in self._starts:
            self._starts[encoded] = self._length
            self._length += len(encoded)
        return self._starts[encoded], len(encoded)

    def array(self) -> Bytes:
        return np.frombuffer(b"".join([*self._starts, bytes(16)]), np.uint8)
