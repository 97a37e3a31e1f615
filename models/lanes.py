"""Sixteen float32 numbers as one value in numba code, held in the processor's vector registers.

LLVM maps them onto whatever vectors the processor has. Each lane's result depends on that lane
alone, so a score never depends on its place in a batch. Nothing here checks bounds.

numba's cache does not notice a change to this file: delete `__pycache__` after making one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda known, kind: models.PrimitiveModel(known, kind, _VECTOR))


def _operation(result: Any, *wanted: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a numba function of one that emits its instructions.

    Arguments are cast to `wanted`, where None stands for a contiguous float32 array.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True)
            values = [
                context.cast(builder, value, kind, want)
                if want
                else context.make_array(kind)(context, builder, value).data
                for (value, kind), want in zip(given, wanted, strict=True)
            ]
            return emit(builder, *values)

        def typed(_context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typed)

    return define


def _address(builder: Any, array: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(array, [start]), _VECTOR.as_pointer())


@_operation(_lanes, None, types.intp)
def load(builder: Any, array: Any, start: Any) -> Any:
    """The numbers from `start` on, counted through the flattened array."""
    return builder.load(_address(builder, array, start), align=4)


@_operation(types.none, None, types.intp, _lanes)
def store(builder: Any, array: Any, start: Any, values: Any) -> None:
    builder.store(values, _address(builder, array, start), align=4)


@_operation(_lanes, types.float32)
def spread(builder: Any, number: Any) -> Any:
    """One number in every lane."""
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_operation(types.uint16, _lanes, _lanes)
def below(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane, set where a < b."""
    return builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))


@_operation(types.uint16, _lanes)
def missing(builder: Any, a: Any) -> Any:
    """A bit for each lane, set where it is NaN."""
    return builder.bitcast(builder.fcmp_unordered("uno", a, a), ir.IntType(LANES))


@_operation(_lanes, types.uint16, _lanes, _lanes)
def where(builder: Any, bits: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes whose bit is set, and `b` in the others."""
    return builder.select(builder.bitcast(bits, _FLAGS), a, b)


@_operation(_lanes, _lanes, _lanes, _lanes)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(fused, [a, b, c])


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _operation(_lanes, _lanes, _lanes)(lambda b, x, y: getattr(b, instruction)(x, y))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
