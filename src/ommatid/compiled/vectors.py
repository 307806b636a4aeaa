"""A vector of 16 floats for Numba, which does not find this layout by itself.

Offsets count floats from the start of a contiguous float32 array, and are not checked.
LLVM splits each vector in two for AVX2 and in four for NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_jitable, register_model

from ommatid.compiled.compiler import helper

LANES = 16
BYTES = 4 * LANES
# The backward passes find a node's activation by dividing its state by its gain.
SMALLEST_GAIN = 1e-12
_WIDE = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
# As many running sums as fit in the registers. Outputs do not depend on it.
SUMS = 8 if _WIDE else 4

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(64)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="ommatid.vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_vector = _VectorType()


class _Emitter:
    """Writes the LLVM instructions of one intrinsic."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def address(self, array: Any, at: Any) -> Any:
        data = self.context.make_array(types.float32[::1])(self.context, self.builder, array).data
        return self.builder.gep(data, [at], inbounds=True)

    def shifted(self, at: Any, step: Any, count: int) -> Any:
        return self.builder.add(at, self.builder.mul(step, _INDEX(count)))

    def vector_address(self, array: Any, at: Any, count: int) -> Any:
        address = self.address(array, self.shifted(at, _INDEX(LANES), count))
        return self.builder.bitcast(address, _VECTOR.as_pointer())

    def load(self, array: Any, at: Any, count: int = 0) -> Any:
        return self.builder.load(self.vector_address(array, at, count), align=4)

    def store(self, array: Any, at: Any, value: Any, count: int = 0) -> None:
        self.builder.store(value, self.vector_address(array, at, count), align=4)

    def splat(self, value: Any) -> Any:
        first = self.builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    def load_splat(self, array: Any, at: Any) -> Any:
        return self.splat(self.builder.load(self.address(array, at)))

    def call(self, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return self.builder.call(function, values, fastmath=flags)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.call("fmuladd", _VECTOR, a, b, c)


def _emit(signature: Any, write: Callable[..., Any]) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        result = write(_Emitter(context, builder), *arguments)
        return context.get_dummy_value() if result is None else result

    return signature, generate


_FLOATS = types.float32[::1]


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """Return the vector at ``array[at]``."""
    return _emit(_vector(_FLOATS, types.int64), _Emitter.load)


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    """Write a vector at ``array[at]``."""
    return _emit(types.void(_FLOATS, types.int64, _vector), _Emitter.store)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return one number in every lane."""
    return _emit(_vector(types.float32), _Emitter.splat)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``."""
    return _emit(_vector(_vector, _vector, _vector), _Emitter.multiply_add)


@intrinsic
def where_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return ``then if a > b else otherwise``, lane by lane."""

    def write(emit: _Emitter, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return emit.builder.select(emit.builder.fcmp_ordered(">", a, b), then, otherwise)

    return _emit(_vector(_vector, _vector, _vector, _vector), write)


@intrinsic
def absolute(_: Any, value: Any) -> Any:
    """Return each lane's size."""
    return _emit(_vector(_vector), lambda emit, value: emit.call("fabs", _VECTOR, value))


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Return the sum of the lanes."""

    def write(emit: _Emitter, value: Any) -> Any:
        return emit.call("vector.reduce.fadd", ir.FloatType(), ir.FloatType()(-0.0), value, flags=("reassoc",))

    return _emit(types.float32(_vector), write)


def _define_operator(symbol: Any, instruction: str) -> None:
    @intrinsic
    def compute(_: Any, a: Any, b: Any) -> Any:
        return _emit(_vector(_vector, _vector), lambda emit, a, b: getattr(emit.builder, instruction)(a, b))

    overload(symbol)(lambda a, b: (lambda a, b: compute(a, b)) if a == b == _vector else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _loader(count: int) -> Any:
    """Return an intrinsic that loads ``count`` vectors, ``step`` floats apart, as running sums."""

    @intrinsic
    def load_vectors(_: Any, array: Any, at: Any, step: Any) -> Any:
        def write(emit: _Emitter, array: Any, at: Any, step: Any) -> Any:
            sums = [emit.load(array, emit.shifted(at, step, i)) for i in range(count)]
            return cgutils.pack_array(emit.builder, sums)

        return _emit(types.UniTuple(_vector, count)(_FLOATS, types.int64, types.int64), write)

    return load_vectors


load_sums = _loader(SUMS)
load_four_sums = _loader(4)
load_pixel_taps = _loader(3 * 3)


@intrinsic
def zero_sums(_: Any) -> Any:
    """Return `SUMS` running sums that start at zero."""
    return _emit(types.UniTuple(_vector, SUMS)(), lambda emit: cgutils.pack_array(emit.builder, [_VECTOR(None)] * SUMS))


@intrinsic
def store_sums(_: Any, array: Any, at: Any, step: Any, sums: Any) -> Any:
    """Write vectors ``step`` floats apart."""

    def write(emit: _Emitter, array: Any, at: Any, step: Any, sums: Any) -> None:
        for i, value in enumerate(cgutils.unpack_tuple(emit.builder, sums)):
            emit.store(array, emit.shifted(at, step, i), value)

    return _emit(types.void(_FLOATS, types.int64, types.int64, sums), write)


@intrinsic
def add_products(_: Any, sums: Any, source: Any, at: Any, step: Any, vector: Any) -> Any:
    """Compute ``sums[i] += source[at + i * step] * vector``."""

    def write(emit: _Emitter, sums: Any, source: Any, at: Any, step: Any, vector: Any) -> Any:
        each = enumerate(cgutils.unpack_tuple(emit.builder, sums))
        added = [
            emit.multiply_add(emit.load_splat(source, emit.shifted(at, step, i)), vector, running)
            for i, running in each
        ]
        return cgutils.pack_array(emit.builder, added)

    return _emit(sums(sums, _FLOATS, types.int64, types.int64, _vector), write)


@intrinsic
def add_dot_products(_: Any, target: Any, at: Any, weight: Any, source: Any, source_at: Any) -> Any:
    """Compute ``target[at + i] += total(weight * source's vector i)`` for four vectors together."""

    def write(emit: _Emitter, target: Any, at: Any, weight: Any, source: Any, source_at: Any) -> None:
        builder = emit.builder

        def pick(a: Any, b: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(lanes))

        def halved(a: Any, b: Any, width: int) -> Any:
            """Return each run of ``width`` lanes of ``a``, then of ``b``, with its halves added."""
            lanes = [lane for lane in range(a.type.count * (1 if a is b else 2)) if lane % width < width // 2]
            return builder.fadd(pick(a, b, lanes), pick(a, b, [lane + width // 2 for lane in lanes]))

        first, second, third, fourth = (builder.fmul(weight, emit.load(source, source_at, i)) for i in range(4))
        sums = halved(halved(first, second, LANES), halved(third, fourth, LANES), LANES // 2)
        for width in (LANES // 4, LANES // 8):
            sums = halved(sums, sums, width)
        address = builder.bitcast(emit.address(target, at), sums.type.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=4), sums), address, align=4)

    return _emit(types.void(_FLOATS, types.int64, _vector, _FLOATS, types.int64), write)


@intrinsic
def add_scaled(_: Any, sums: Any, source: Any, at: Any, step: Any, scale: Any) -> Any:
    """Compute ``sums[i] += scale * load(source, at + i * step)``."""

    def write(emit: _Emitter, sums: Any, source: Any, at: Any, step: Any, scale: Any) -> Any:
        each = enumerate(cgutils.unpack_tuple(emit.builder, sums))
        added = [
            emit.multiply_add(emit.splat(scale), emit.load(source, emit.shifted(at, step, i)), running)
            for i, running in each
        ]
        return cgutils.pack_array(emit.builder, added)

    return _emit(sums(sums, _FLOATS, types.int64, types.int64, types.float32), write)


@intrinsic
def convolve(_: Any, sums: Any, source: Any, at: Any, step: Any, taps: Any, taps_at: Any) -> Any:
    """Compute ``sums[i] += source[at + (i + k) * step] * tap[k]`` for three tap vectors side by side.

    Each source value is loaded once and used three times, which keeps the multipliers busy.
    """

    def write(emit: _Emitter, sums: Any, source: Any, at: Any, step: Any, taps: Any, taps_at: Any) -> Any:
        sums = cgutils.unpack_tuple(emit.builder, sums)
        weights = [emit.load(taps, taps_at, k) for k in range(3)]
        for position in range(len(sums) + 2):
            value = emit.load_splat(source, emit.shifted(at, step, position))
            for k in range(3):
                if 0 <= position - k < len(sums):
                    sums[position - k] = emit.multiply_add(value, weights[k], sums[position - k])
        return cgutils.pack_array(emit.builder, sums)

    return _emit(sums(sums, _FLOATS, types.int64, types.int64, _FLOATS, types.int64), write)


@intrinsic
def correlate(_: Any, sums: Any, source: Any, at: Any, step: Any, deltas: Any, deltas_at: Any) -> Any:
    """Compute ``sums[3 * i + k] += source[at + i * step] * delta[2 - k]``, the gradient of `convolve`'s taps."""

    def write(emit: _Emitter, sums: Any, source: Any, at: Any, step: Any, deltas: Any, deltas_at: Any) -> Any:
        sums = cgutils.unpack_tuple(emit.builder, sums)
        delta = [emit.load(deltas, deltas_at, 2 - k) for k in range(3)]
        for i in range(len(sums) // 3):
            value = emit.load_splat(source, emit.shifted(at, step, i))
            for k in range(3):
                sums[3 * i + k] = emit.multiply_add(value, delta[k], sums[3 * i + k])
        return cgutils.pack_array(emit.builder, sums)

    return _emit(sums(sums, _FLOATS, types.int64, types.int64, _FLOATS, types.int64), write)


@intrinsic
def count_outside(_: Any, values: Any, at: Any, low: Any, high: Any, bounds_at: Any, skipped: Any) -> Any:
    """Return how many of a vector's worth of bytes, after the first ``skipped``, lie outside their bounds."""
    row, vector = types.uint8[::1], ir.VectorType(ir.IntType(8), BYTES)

    def write(emit: _Emitter, values: Any, at: Any, low: Any, high: Any, bounds_at: Any, skipped: Any) -> Any:
        builder = emit.builder

        def bytes_at(array: Any, at: Any) -> Any:
            address = builder.gep(emit.context.make_array(row)(emit.context, builder, array).data, [at])
            return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)

        value = bytes_at(values, at)
        least = bytes_at(low, bounds_at)
        most = bytes_at(high, bounds_at)
        outside = builder.icmp_unsigned(">", builder.sub(value, least), builder.sub(most, least))
        return builder.ctpop(builder.lshr(builder.bitcast(outside, _INDEX), skipped))

    return _emit(types.int64(row, types.int64, row, row, types.int64, types.int64), write)


@helper
def tanh(x: Any) -> Any:
    """Return tanh to within 1e-4, by Lambert's continued fraction to seven terms, clamped where it reaches 1."""
    limit, lower = splat(4.97), splat(-4.97)
    x = where_greater(x, limit, limit, where_greater(lower, x, lower, x))
    square = x * x
    above = multiply_add(multiply_add(square + splat(378.0), square, splat(17325.0)), square, splat(135135.0))
    below = multiply_add(multiply_add(square, splat(28.0), splat(3150.0)), square, splat(62370.0))
    return x * above / multiply_add(below, square, splat(135135.0))


@helper
def add_to(array: np.ndarray, at: int, value: Any) -> None:
    """Add a vector to the one at ``array[at]``."""
    store(array, at, load(array, at) + value)


@register_jitable
def aligned_zeros(size: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + LANES, np.float32)
    start = -(memory.ctypes.data // 4) % LANES
    return memory[start : start + size]


def aligned(values: np.ndarray) -> np.ndarray:
    """Return a float32 copy that starts on a cache line."""
    copy = aligned_zeros(len(values))
    copy[:] = values
    return copy
