"""Machine operations that Numba has no spelling for. LLVM lowers them for any little-endian processor.

Loads take a uint8 array and an index. They are unaligned, and checked under NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_VECTOR = ir.VectorType(_I8, LANES)


def _load(context: Any, builder: Any, array_type: Any, array: Any, index: Any, kind: Any, size: int) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for touched in (index, builder.add(index, _I64(size - 1))):
            cgutils.do_boundscheck(context, builder, touched, view.nitems)
    address = builder.bitcast(builder.gep(view.data, [index]), kind.as_pointer())
    return builder.load(address, align=1, typ=kind)


def _loader(result: Any, kind: Any, size: int, finish: Callable[[Any, Any], Any]) -> Any:
    def load(_typing: Any, data: Any, _index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return finish(builder, _load(context, builder, signature.args[0], args[0], args[1], kind, size))

        return result(data, types.int64), emit

    return intrinsic(load)


def _bits(builder: Any, lanes: Any) -> Any:
    """Bit i is lane i. Bit 32 is set too, so that a search for the first set bit ends there."""
    return builder.or_(builder.zext(builder.bitcast(lanes, _I32), _I64), _I64(1 << LANES))


def _each(character: str) -> Any:
    return _VECTOR([ord(character)] * LANES)


def _non_digits(builder: Any, text: Any) -> Any:
    return _bits(builder, builder.icmp_unsigned(">", builder.sub(text, _each("0")), _each("\x09")))


def _quotes_and_escapes(builder: Any, text: Any) -> Any:
    return _bits(builder, builder.or_(*(builder.icmp_unsigned("==", text, _each(mark)) for mark in '"\\')))


def _above_zero(builder: Any, text: Any) -> Any:
    return _bits(builder, builder.icmp_unsigned(">", text, _each("0")))


above_zero = _loader(types.int64, _VECTOR, LANES, _above_zero)
byte = _loader(types.int64, _I8, 1, lambda builder, value: builder.zext(value, _I64))
word = _loader(types.uint64, _I64, 8, lambda _, value: value)
float32_at = _loader(types.float32, ir.FloatType(), 4, lambda _, value: value)
float64_at = _loader(types.float64, ir.DoubleType(), 8, lambda _, value: value)
non_digits = _loader(types.int64, _VECTOR, LANES, _non_digits)
quotes_and_escapes = _loader(types.int64, _VECTOR, LANES, _quotes_and_escapes)


def _differences(_typing: Any, left: Any, _at: Any, right: Any, _right_at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sides = (_load(context, builder, signature.args[i], args[i], args[i + 1], _VECTOR, LANES) for i in (0, 2))
        return _bits(builder, builder.icmp_unsigned("!=", *sides))

    return types.int64(left, types.int64, right, types.int64), emit


def _digit_groups(_typing: Any, data: Any, _at: Any, _whole: Any, _count: Any) -> Any:
    """Read `count` digits, passing over one byte after the first `whole`, and pad them with zeros to 24.

    Returns them as three numbers of eight digits each.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def lanes_below(limit: Any) -> Any:
            first = builder.insert_element(_VECTOR(None), builder.trunc(limit, _I8), _I32(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(_I32, LANES)(None))
            return builder.icmp_signed("<", _VECTOR(list(range(LANES))), spread)

        here, after = (
            _load(context, builder, signature.args[0], args[0], index, _VECTOR, LANES)
            for index in (args[1], builder.add(args[1], _I64(1)))
        )
        digits = builder.sub(builder.select(lanes_below(args[2]), here, after), _each("0"))
        groups = builder.select(lanes_below(args[3]), digits, _VECTOR(None))
        for size in (1, 2, 4):  # join neighbours into groups of 2, 4 and 8 digits
            wide = ir.VectorType(ir.IntType(16 * size), LANES // (2 * size))
            pairs = builder.bitcast(groups, wide)
            first = builder.and_(pairs, wide([256**size - 1] * wide.count))
            second = builder.lshr(pairs, wide([8 * size] * wide.count))
            groups = builder.add(builder.mul(first, wide([10**size] * wide.count)), second)
        numbers = [builder.extract_element(groups, _I32(lane)) for lane in range(3)]
        return context.make_tuple(builder, signature.return_type, numbers)

    return types.UniTuple(types.int64, 3)(data, types.int64, types.int64, types.int64), emit


def _trailing_zeros(_typing: Any, _value: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)


def _leading_zeros(_typing: Any, _value: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctlz(args[0], cgutils.false_bit)


def _high_product(_typing: Any, _left: Any, _right: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        product = builder.mul(*(builder.zext(factor, _I128) for factor in args))
        return builder.trunc(builder.lshr(product, _I128(64)), _I64)

    return types.uint64(types.uint64, types.uint64), emit


def _float_of_bits(_typing: Any, _value: Any) -> Any:
    return types.float64(types.uint64), lambda _, builder, __, args: builder.bitcast(args[0], ir.DoubleType())


digit_groups: Any = intrinsic(_digit_groups)
differences: Any = intrinsic(_differences)
trailing_zeros: Any = intrinsic(_trailing_zeros)
leading_zeros: Any = intrinsic(_leading_zeros)
high_product: Any = intrinsic(_high_product)
float_of_bits: Any = intrinsic(_float_of_bits)

# Options for `kernel`. Nothing here allocates, and counting references to arrays would cost more than the work.
ENTRY = {"_nrt": False, "no_cfunc_wrapper": True}
INNER = {**ENTRY, "no_cpython_wrapper": True, "forceinline": True}
