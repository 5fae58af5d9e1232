"""Sixteen features as one value, for use inside the drift kernels.

Numba unrolls a loop over sixteen features into scalar code, which is ten times as slow. A vector is one LLVM value of
float32, float64 or truth values, and works like a NumPy array: operators go lane by lane, a plain number takes the
vector's type, and a truth value counts as 0 or 1. `tile(record)` is a view in which each field is a vector.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate

from eigenstream.drift.layout import LANES

_INT = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"vector({element})")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.unsafe if isinstance(other, _OPERANDS) else None


class _Tile(types.Type):  # type: ignore[misc]
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"tile({record})")


_OPERANDS = _Vector, types.Number, types.Boolean
_MASK, _SINGLES, _DOUBLES = _Vector(types.boolean), _Vector(types.float32), _Vector(types.float64)


def _llvm(kind: _Vector) -> Any:
    return ir.VectorType({_MASK: ir.IntType(1), _SINGLES: ir.FloatType(), _DOUBLES: ir.DoubleType()}[kind], LANES)


_Model = extending.models.PrimitiveModel
extending.register_model(_Vector)(lambda manager, kind: _Model(manager, kind, _llvm(kind)))
extending.register_model(_Tile)(lambda manager, kind: _Model(manager, kind, cgutils.voidptr_t))


def _widest(*kinds: Any) -> _Vector:
    return _DOUBLES if _DOUBLES in kinds else _SINGLES


def _convert(context: Any, builder: Any, old: Any, new: _Vector, value: Any) -> Any:
    if not isinstance(old, _Vector):
        first = builder.insert_element(_llvm(new)(None), context.cast(builder, value, old, new.element), _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))
    if old == new:
        return value
    return (builder.uitofp if old == _MASK else builder.fpext if new == _DOUBLES else builder.fptrunc)(
        value, _llvm(new)
    )


for _operand in _OPERANDS:
    extending.lower_cast(_operand, _Vector)(_convert)


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


def _lanewise(name: str) -> Callable[[Any, Any], Any]:
    def emit(builder: Any, value: Any) -> Any:
        bits = 64 if value.type.element == ir.DoubleType() else 32
        return _call(builder, f"llvm.{name}.v{LANES}f{bits}", value.type, value)

    return emit


def _lowering(emit: Callable[..., Any], common: Callable[..., _Vector]) -> Callable[..., Any]:
    """Code that calls `emit` with every argument converted to their common type."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = common(*signature.args)
        return emit(
            builder, *(_convert(context, builder, a, kind, b) for a, b in zip(signature.args, values, strict=True))
        )

    return lower


def _binary(
    names: str, emit: Callable[..., Any], common: Callable[..., _Vector], result: Callable[..., _Vector]
) -> None:
    def typer(a: Any, b: Any) -> Any:
        usable = isinstance(a, _OPERANDS) and isinstance(b, _OPERANDS) and _Vector in (type(a), type(b))
        return result(a, b) if usable else None

    for name in names.split():
        function = getattr(operator, name)
        extending.type_callable(function)(lambda _: typer)
        for pair in {each for other in _OPERANDS for each in ((_Vector, other), (other, _Vector))}:
            extending.lower_builtin(function, *pair)(_lowering(emit, common))


def _unary(function: Any, emit: Callable[..., Any]) -> None:
    extending.type_callable(function)(lambda _: lambda a: a if isinstance(a, _Vector) else None)
    extending.lower_builtin(function, _Vector)(_lowering(emit, lambda kind: kind))


def _truth(*_: Any) -> _Vector:
    return _MASK


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(f"{_name} i{_name}", lambda b, x, y, code=_code: getattr(b, code)(x, y), _widest, _widest)
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary(_name, lambda b, x, y, code=_code: b.fcmp_ordered(code, x, y), _widest, _truth)
_binary("and_ iand", lambda b, x, y: b.and_(x, y), _truth, _truth)
_binary("or_ ior", lambda b, x, y: b.or_(x, y), _truth, _truth)
_unary(operator.invert, lambda b, x: b.xor(x, x.type([1] * LANES)))
_unary(operator.neg, lambda b, x: b.fneg(x))
_unary(abs, _lanewise("fabs"))


def _read(context: Any, builder: Any, address: Any, element: Any) -> Any:
    """Sixteen floats, or sixteen unsigned integers as float32."""
    stored = ir.VectorType(context.get_value_type(element), LANES)
    value = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
    return value if isinstance(element, types.Float) else builder.uitofp(value, _llvm(_SINGLES))


def _write(context: Any, builder: Any, address: Any, element: Any, value: Any) -> None:
    stored = ir.VectorType(context.get_value_type(element), LANES)
    if not isinstance(element, types.Float):
        value = builder.trunc(builder.fptosi(value, ir.VectorType(_INT, LANES)), stored)
    builder.store(value, builder.bitcast(address, stored.as_pointer()), align=1)


@extending.infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Tile

    def generic_resolve(self, kind: _Tile, name: str) -> _Vector:
        return _widest(_Vector(kind.record.typeof(name).dtype))


def _field(builder: Any, kind: _Tile, pointer: Any, name: str) -> tuple[Any, Any]:
    return builder.gep(pointer, [_INT(kind.record.offset(name))]), kind.record.typeof(name).dtype


extending.lower_getattr_generic(_Tile)(
    lambda context, builder, kind, pointer, name: _read(context, builder, *_field(builder, kind, pointer, name))
)
extending.lower_setattr_generic(_Tile)(
    lambda context, builder, signature, values, name: _write(
        context, builder, *_field(builder, signature.args[0], values[0], name), values[1]
    )
)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [start])


def _tile(_: Any, record: Any) -> Any:
    """A record whose fields of sixteen numbers are read and set as vectors."""
    return _Tile(record)(record), lambda _, builder, __, values: builder.bitcast(values[0], cgutils.voidptr_t)


def _load(_: Any, array: Any, start: Any) -> Any:
    """array.flat[start : start + LANES] of a C-ordered array, which must have them."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _read(context, builder, _address(context, builder, array, *values), array.dtype)

    return _widest(_Vector(array.dtype))(array, types.intp), emit


def _load_some(_: Any, array: Any, start: Any, count: Any) -> Any:
    """As `load` for float64, but it reads only the first `count` lanes. The others are NaN."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        doubles, address = _llvm(_DOUBLES), _address(context, builder, array, *values[:2])
        limit = _convert(context, builder, types.intp, _SINGLES, values[2])
        inside = builder.fcmp_ordered("<", limit.type([*range(LANES)]), limit)
        arguments = builder.bitcast(address, doubles.as_pointer()), _INT(1), inside, doubles([float("nan")] * LANES)
        return _call(builder, f"llvm.masked.load.v{LANES}f64.p0", doubles, *arguments)

    return (_DOUBLES(array, types.intp, types.intp), emit) if array.dtype == types.float64 else None


def _store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Set array.flat[start : start + LANES]. Integers are truncated."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        _write(context, builder, _address(context, builder, array, *values[:2]), array.dtype, values[2])

    return types.void(array, types.intp, _widest(_Vector(array.dtype))), emit


def _gather(_: Any, array: Any, places: Any, start: Any) -> Any:
    """array[places.flat[start : start + LANES]], for float32 and unsigned places."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first, vector = _address(context, builder, places, *values[1:]), _llvm(_SINGLES)(None)
        for lane in map(_INT, range(LANES)):
            place = builder.zext(builder.load(builder.gep(first, [lane])), cgutils.intp_t)
            vector = builder.insert_element(
                vector, builder.load(_address(context, builder, array, values[0], place)), lane
            )
        return vector

    return _SINGLES(array, places, types.intp), emit


def _prefetch(_: Any, record: Any, offset: Any) -> Any:
    """Ask for the cache line at `offset` bytes into a record."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        address = builder.gep(builder.bitcast(values[0], cgutils.voidptr_t), [values[1]])
        write, nearest, not_code = _INT(1), _INT(3), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, write, nearest, not_code)

    return types.void(record, types.intp), emit


def _where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As numpy.where."""
    kind = (
        _MASK
        if _MASK in (chosen, otherwise) and {chosen, otherwise} <= {_MASK, types.boolean}
        else _widest(chosen, otherwise)
    )
    return kind(_MASK, kind, kind), lambda _, builder, __, values: builder.select(*values)


def _extreme(comparison: str) -> Any:
    def choose(_: Any, a: Any, b: Any) -> Any:
        kind = _widest(a, b)
        return kind(kind, kind), lambda _, builder, __, v: builder.select(builder.fcmp_ordered(comparison, *v), *v)

    return extending.intrinsic(choose)


def _function(emit: Callable[[Any, Any], Any], argument: _Vector, result: Any) -> Any:
    def apply(_: Any, value: Any) -> Any:
        return result(argument), lambda _, builder, __, values: emit(builder, values[0])

    return extending.intrinsic(apply)


def _sum(builder: Any, value: Any) -> Any:
    """Halves are added in a fixed order, so that every processor rounds alike."""
    for half in (8, 4, 2, 1):
        other = builder.shuffle_vector(value, value, ir.VectorType(_INT, LANES)([lane ^ half for lane in range(LANES)]))
        value = builder.fadd(value, other)
    return builder.extract_element(value, _INT(0))


def _largest(builder: Any, value: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", ir.FloatType(), value, fastmath=["nnan"])


def _count(builder: Any, mask: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), cgutils.intp_t))


tile, load, load_some, store, gather, where = map(
    extending.intrinsic, (_tile, _load, _load_some, _store, _gather, _where)
)
prefetch = extending.intrinsic(_prefetch)
minimum, maximum = _extreme("<"), _extreme(">")
"""Where the first argument is NaN, they give the second."""
single = _function(lambda _, value: value, _SINGLES, _SINGLES)
sqrt, ceil = (_function(_lanewise(name), _SINGLES, _SINGLES) for name in ("sqrt", "ceil"))
total, largest = (_function(emit, _SINGLES, types.float32) for emit in (_sum, _largest))
count = _function(_count, _MASK, types.intp)
