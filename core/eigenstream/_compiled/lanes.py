"""Eight neighbouring columns as one value, for use inside kernels.

Numba's own vectoriser keeps a running sum per column in memory, and gains little on rows of a few dozen
values. A `Lanes` value stays in a register while a kernel walks down the rows. LLVM maps it to whatever
vector unit the processor has. The operators + - * / < > == != work lane by lane, with numbers too.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDTH = 8

_INT = ir.IntType(32)
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _Vector(types.Type):  # type: ignore[misc]
    """A Numba type that is one LLVM vector."""


_LANES, _MASK = _Vector("lanes"), _Vector("lane_mask")
extending.register_model(_Vector)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _DOUBLES if kind == _LANES else _BITS)
)


def _repeat(builder: Any, value: Any) -> Any:
    """`value` in every lane, unless it is a vector already."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))


def _operator(function: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    operands = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]
    extending.type_callable(function)(lambda _: lambda a, b: result if (a, b) in operands else None)
    for pair in operands:
        extending.lower_builtin(function, *pair)(
            lambda _, builder, __, values: emit(builder, *(_repeat(builder, value) for value in values))
        )


for _functions, _name in [
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub,), "fsub"),
    ((operator.mul,), "fmul"),
    ((operator.truediv,), "fdiv"),
]:
    for _function in _functions:
        # "contract" allows a fused multiply-add and nothing else: sums keep their order, and NaN its meaning.
        _operator(_function, _LANES, lambda b, x, y, name=_name: getattr(b, name)(x, y, flags=["contract"]))
# As in Python, only != is true of NaN.
_operator(operator.lt, _MASK, lambda builder, x, y: builder.fcmp_ordered("<", x, y))
_operator(operator.gt, _MASK, lambda builder, x, y: builder.fcmp_ordered(">", x, y))
_operator(operator.eq, _MASK, lambda builder, x, y: builder.fcmp_ordered("==", x, y))
_operator(operator.ne, _MASK, lambda builder, x, y: builder.fcmp_unordered("!=", x, y))


def _locate(context: Any, builder: Any, kind: Any, values: Any) -> tuple[Any, Any, Any]:
    """For matrix[row, column:]: its address, whether it fills every lane, and the lanes that it does fill."""
    matrix, row, column = context.make_array(kind)(context, builder, values[0]), values[1], values[2]
    first = cgutils.get_item_pointer(context, builder, kind, matrix, [row, column])
    address = builder.bitcast(first, ir.VectorType(context.get_value_type(kind.dtype), WIDTH).as_pointer())
    left = builder.sub(builder.extract_value(matrix.shape, 1), column)
    inside = builder.icmp_signed("<", ir.VectorType(left.type, WIDTH)([*range(WIDTH)]), _repeat(builder, left))
    return address, builder.icmp_signed(">=", left, left.type(WIDTH)), inside


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + WIDTH] of a C-ordered float matrix, with zeros past the row's end."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, _, inside = _locate(context, builder, matrix, values)
        name = f"llvm.masked.load.v{WIDTH}f{matrix.dtype.bitwidth}.p0"
        vector = ir.VectorType(context.get_value_type(matrix.dtype), WIDTH)
        return builder.fpext(_call(builder, name, vector, address, _INT(1), inside, vector(None)), _DOUBLES)

    return (_LANES(matrix, types.intp, types.intp), emit) if matrix.layout == "C" else None


def _store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """Set matrix[row, column : column + WIDTH] of a C-ordered float64 matrix, stopping at the row's end."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, whole, inside = _locate(context, builder, matrix, values)
        # Masked stores are slow on some processors, so only a row's end gets one.
        with builder.if_else(whole, likely=True) as (full, partial):
            with full:
                builder.store(values[3], address, align=1)
            with partial:
                name = f"llvm.masked.store.v{WIDTH}f64.p0"
                _call(builder, name, ir.VoidType(), values[3], address, _INT(1), inside)

    usable = matrix.layout == "C" and matrix.mutable and matrix.dtype == types.float64
    return (types.void(matrix, types.intp, types.intp, _LANES), emit) if usable else None


def _item(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] of a float64 matrix in every lane. Unlike indexing, it has no negative case."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array = context.make_array(matrix)(context, builder, values[0])
        return _repeat(builder, builder.load(cgutils.get_item_pointer(context, builder, matrix, array, values[1:])))

    return (_LANES(matrix, types.intp, types.intp), emit) if matrix.dtype == types.float64 else None


def _prefetch(_: Any, matrix: Any, index: Any) -> Any:
    """Ask for matrix.flat[index] to be brought into the cache. An index past the end does no harm."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = context.make_array(matrix)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        read, second_level, not_code = _INT(0), _INT(2), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, second_level, not_code)

    return types.void(matrix, types.intp), emit


def _full(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _LANES(types.float64), lambda _, builder, __, values: _repeat(builder, values[0])


def _floor(_: Any, value: Any) -> Any:
    """Each lane rounded down to a whole number."""
    return _LANES(_LANES), lambda _, builder, __, values: _call(builder, f"llvm.floor.v{WIDTH}f64", _DOUBLES, *values)


def _where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As numpy.where."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(*(_repeat(builder, value) for value in values))

    return _LANES(_MASK, *(kind if kind == _LANES else types.float64 for kind in (chosen, otherwise))), emit


def _anywhere(_: Any, mask: Any) -> Any:
    """Whether the mask is true in any lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return cgutils.is_true(builder, builder.bitcast(values[0], ir.IntType(WIDTH)))

    return types.boolean(_MASK), emit


load = extending.intrinsic(_load)
store = extending.intrinsic(_store)
item = extending.intrinsic(_item)
prefetch = extending.intrinsic(_prefetch)
full = extending.intrinsic(_full)
floor = extending.intrinsic(_floor)
where = extending.intrinsic(_where)
anywhere = extending.intrinsic(_anywhere)
