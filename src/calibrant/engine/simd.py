"""A numba type for a SIMD vector of eight float64 values, and its intrinsics.

LLVM's auto-vectoriser cannot keep a tile of a matrix product in registers, and BLAS takes longer to
pack matrices this small than to multiply them. LLVM maps the type to the vector registers of the
CPU. The Python function bodies define the semantics, and run when compilation is disabled.
"""

import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from calibrant.data import Bools, Floats

WIDTH = 8
MASK_BITS = 32
# AVX-512 has 32 registers of eight doubles. Other CPUs have a quarter or half of that capacity.
_FEATURES = os.environ.get("NUMBA_CPU_FEATURES", get_host_cpu_features().flatten())
HAS_AVX512 = "+avx512f" in _FEATURES
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_LANE = ir.IntType(32)


def load(array: Floats, index: tuple[Any, ...]) -> Any:
    """Return the eight values that start at ``index``. The last axis must be contiguous."""
    return array[index[:-1]][index[-1] : index[-1] + WIDTH].copy()


def store(array: Floats, index: tuple[Any, ...], vector: Any) -> None:
    """Write ``vector`` to the eight values that start at ``index``."""
    array[index[:-1]][index[-1] : index[-1] + WIDTH] = vector


def broadcast(value: float) -> Any:
    """Return a vector with ``value`` in every lane."""
    return np.full(WIDTH, value)


def reduce_sum(vector: Any) -> float:
    return float(vector.sum())


def take_first_of_pairs(first: Any, second: Any) -> Any:
    """Return lanes 0, 2, 4, ... of the concatenation of two vectors."""
    return np.concatenate([first, second])[::2]


def take_second_of_pairs(first: Any, second: Any) -> Any:
    """Return lanes 1, 3, 5, ... of the concatenation of two vectors."""
    return np.concatenate([first, second])[1::2]


def divide_if_above(numerator: Any, denominator: Any, threshold: Any) -> Any:
    """Return the quotient where ``denominator`` exceeds ``threshold``, and 0 elsewhere."""
    return np.divide(numerator, denominator, out=np.zeros(WIDTH), where=denominator > threshold)


def load_mask_bits(masks: Bools, index: tuple[Any, ...]) -> int:
    """Pack the 32 booleans that start at ``index`` into an integer, least significant first."""
    flags = masks[index[:-1]][index[-1] : index[-1] + MASK_BITS]
    return sum(1 << int(position) for position in np.flatnonzero(flags))


def count_trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


def round_up_to_vector_width(size: int) -> int:
    """Round ``size`` up to a multiple of the vector width."""
    return -(-size // WIDTH) * WIDTH


def allocate_aligned(*shape: int) -> Floats:
    """Return zeros aligned to a cache line, so that no vector spans two lines."""
    buffer = np.zeros(int(np.prod(shape)) + WIDTH)
    start = -buffer.ctypes.data // buffer.itemsize % WIDTH
    return buffer[start : start + buffer.size - WIDTH].reshape(shape)


def to_panels(X: Floats) -> Floats:
    """Pack ``X`` in zero-padded strips of eight rows: ``panels[strip, column]`` is one vector."""
    n_full, remainder = divmod(len(X), WIDTH)
    panels = allocate_aligned(round_up_to_vector_width(len(X)) // WIDTH, X.shape[1], WIDTH)
    panels[:n_full] = X[: n_full * WIDTH].reshape(n_full, WIDTH, X.shape[1]).transpose(0, 2, 1)
    panels[n_full:, :, :remainder] = X[n_full * WIDTH :].T
    return panels


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float64x{WIDTH}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _register_intrinsic(
    function: Any, result_type: Any, *argument_types: Any
) -> Callable[[Any], Any]:
    """Return a decorator that registers a code generator for ``function`` on these types."""

    def match(*actual_types: Any) -> Any:
        return (
            result_type if all(map(isinstance, actual_types, argument_types, strict=True)) else None
        )

    # numba reads the typer's signature, so it cannot take *args.
    typers = (lambda a: match(a), lambda a, b: match(a, b), lambda a, b, c: match(a, b, c))
    type_callable(function)(lambda context: typers[len(argument_types) - 1])
    return lower_builtin(function, *argument_types)


def _get_vector_pointer(
    context: Any, builder: Any, signature: Any, args: Any, vector: Any = _VECTOR
) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(
            cgutils.unpack_tuple(builder, args[1]), index_type, strict=True
        )
    ]
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(vector.count - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, vector.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: range | list[int], second: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(_LANE, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, second or vector, order)


@_register_intrinsic(load, _vector, types.Array, types.BaseTuple)
def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(
        _get_vector_pointer(context, builder, signature, args), align=8, typ=_VECTOR
    )


@_register_intrinsic(store, types.none, types.Array, types.BaseTuple, _VectorType)
def _emit_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _get_vector_pointer(context, builder, signature, args), align=8)
    return context.get_dummy_value()


@_register_intrinsic(broadcast, _vector, types.Float)
def _emit_broadcast(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, None), args[0], _LANE(0))
    return _shuffle(builder, first, [0] * WIDTH)


@_register_intrinsic(reduce_sum, types.float64, _VectorType)
def _emit_reduce_sum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = args[0]
    while (half := vector.type.count // 2) >= 1:
        low, high = range(half), range(half, 2 * half)
        vector = builder.fadd(_shuffle(builder, vector, low), _shuffle(builder, vector, high))
    return builder.extract_element(vector, _LANE(0))


@_register_intrinsic(take_first_of_pairs, _vector, _VectorType, _VectorType)
def _emit_first_of_pairs(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _shuffle(builder, args[0], range(0, 2 * WIDTH, 2), args[1])


@_register_intrinsic(take_second_of_pairs, _vector, _VectorType, _VectorType)
def _emit_second_of_pairs(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _shuffle(builder, args[0], range(1, 2 * WIDTH, 2), args[1])


@_register_intrinsic(load_mask_bits, types.int64, types.Array, types.BaseTuple)
def _emit_mask_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    flags = ir.VectorType(ir.IntType(8), MASK_BITS)
    values = builder.load(
        _get_vector_pointer(context, builder, signature, args, flags), align=1, typ=flags
    )
    is_set = builder.icmp_unsigned("!=", values, ir.Constant(flags, None))
    return builder.zext(builder.bitcast(is_set, ir.IntType(MASK_BITS)), ir.IntType(64))


@_register_intrinsic(count_trailing_zeros, types.int64, types.Integer)
def _emit_trailing_zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], cgutils.true_bit)


@_register_intrinsic(divide_if_above, _vector, _VectorType, _VectorType, _VectorType)
def _emit_divide_if_above(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    numerator, denominator, threshold = args
    above = builder.fcmp_ordered(">", denominator, threshold)
    return builder.select(above, builder.fdiv(numerator, denominator), ir.Constant(_VECTOR, None))


def _register_operators(instruction: str, *operators: Any) -> None:
    """Implement each of ``operators`` on two vectors by the LLVM ``instruction``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    for function in operators:
        _register_intrinsic(function, _vector, _VectorType, _VectorType)(generate)


_register_operators("fadd", operator.add, operator.iadd)
_register_operators("fsub", operator.sub, operator.isub)
_register_operators("fmul", operator.mul)
