"""Sixteen float32 values as one Numba value.

LLVM does not vectorise loops as short as ours by itself. It maps this type onto whatever vector
registers the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
TAG_BITS = 12  # of a value's mantissa, given up to remember where the value came from
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_BITS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _LanesType()


def _operation(result: Any, *inputs: Any) -> Callable[[Any], Any]:
    """Make a Numba function of one that emits LLVM. None in `inputs` is a C-contiguous array."""

    def define(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            given = zip(
                inputs, signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
            )
            for wanted, kind, value in given:
                if wanted is None:
                    values.append(context.make_array(kind)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, kind, wanted))
            return emit(builder, *values)

        def typed(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typed)

    return define


def _everywhere(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_BITS, None))


def _at(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@_operation(_LANES, types.float32)
def splat(builder: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _everywhere(builder, value)


@_operation(_LANES, None, types.int64)
def load(builder: Any, data: Any, offset: Any) -> Any:
    """Sixteen values of a float32 array, from a flat offset."""
    return builder.load(_at(builder, data, offset), align=4)


@_operation(types.int64, None, types.int64, _LANES)
def store(builder: Any, data: Any, offset: Any, lanes: Any) -> Any:
    """The inverse of `load`."""
    builder.store(lanes, _at(builder, data, offset), align=4)
    return offset


@_operation(_LANES, _LANES, _LANES)
def add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right)


@_operation(_LANES, _LANES, _LANES, types.float32)
def add_product(builder: Any, total: Any, lanes: Any, factor: Any) -> Any:
    """`total + lanes * factor`."""
    return _call(
        builder, "llvm.fmuladd.v16f32", _FLOATS, lanes, _everywhere(builder, factor), total
    )


@_operation(_LANES, _LANES, _LANES, None, types.int64)
def add_squared_gap(builder: Any, total: Any, lanes: Any, data: Any, offset: Any) -> Any:
    """`total + (lanes - value) ** 2`, for the value at a flat offset of a float32 array."""
    # In this order the subtraction can read `lanes` straight from memory.
    gap = builder.fsub(_everywhere(builder, builder.load(builder.gep(data, [offset]))), lanes)
    return _call(builder, "llvm.fmuladd.v16f32", _FLOATS, gap, gap, total)


@_operation(_LANES, _LANES, _LANES)
def minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@_operation(_LANES, _LANES, _LANES)
def maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_operation(_LANES, _LANES, types.float32, _LANES, _LANES)
def where_equal(builder: Any, lanes: Any, value: Any, then: Any, otherwise: Any) -> Any:
    matches = builder.fcmp_ordered("==", lanes, _everywhere(builder, value))
    return builder.select(matches, then, otherwise)


@_operation(types.float32, _LANES)
def least(builder: Any, lanes: Any) -> Any:
    """The smallest of values that are not negative, which order as their bits do."""
    bits = builder.bitcast(lanes, _BITS)
    smallest = _call(builder, "llvm.vector.reduce.umin.v16i32", ir.IntType(32), bits)
    return builder.bitcast(smallest, ir.FloatType())


@_operation(_LANES, _LANES, types.int32)
def tag(builder: Any, lanes: Any, first: Any) -> Any:
    """Replace each value's last `TAG_BITS` with `first` plus its lane number."""
    kept = builder.and_(builder.bitcast(lanes, _BITS), _BITS([-1 << TAG_BITS] * LANES))
    numbers = builder.add(_everywhere(builder, first), _BITS(list(range(LANES))))
    return builder.bitcast(builder.or_(kept, numbers), _FLOATS)
