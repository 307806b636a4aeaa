"""The 3x3 correlation of states by Winograd's F(4x4, 3x3) (Lavin and Gray 2016): 36 products for a block, not 144.

A block of 4x4 cells reads the 6x6 around it. With the taps g, the result is ``A' [(G g G') * (B' d B)] A``. Each of
the 36 *places* of the bracket is a product of a vector of nodes with a matrix. Transforms are sums of whole vectors.

Blocks are transformed in runs of `RUN`, which share the loads of the weights. A run lies in a scratch area as
(36 places, RUN, groups, 16). Transformed taps are (36 places, groups out, nodes in, 16).
"""

from typing import Any

import numpy as np

from ommatid.compiled.compiler import helper, inlined
from ommatid.compiled.vectors import (
    LANES,
    SUMS,
    add_products,
    load,
    load_sums,
    multiply_add,
    splat,
    store_sums,
    zero_sums,
)

Array = np.ndarray
BLOCK, PLACES, RUN = 4, 36, SUMS
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_G_BOTH_WAYS = np.kron(_G, _G)


def transformed_taps(taps: Array) -> Array:
    """Return ``G g G'``, from (..., 9, anything) to (..., 36, anything)."""
    return _G_BOTH_WAYS @ taps


def taps_gradient(by_transformed: Array) -> Array:
    """Return the derivative by the taps, from that by `transformed_taps`."""
    return _G_BOTH_WAYS.T @ by_transformed


def numerical_reach(start: Any, stop: Any) -> tuple[Any, Any]:
    """Return the cells along one axis whose rounding can reach the results from ``start`` to ``stop``.

    Every result has its whole block mixed in, but only a block's first and last also have the cell beyond it.
    """
    first = start - 1 if start % BLOCK == 0 else start // BLOCK * BLOCK
    last = stop + 1 if stop % BLOCK == 0 else (stop // BLOCK + 1) * BLOCK
    return first, last


@inlined
def _into(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> tuple[Any, ...]:
    """Return ``B' d`` along one axis."""
    four, minus_four, minus_five = splat(4.0), splat(-4.0), splat(-5.0)
    even = multiply_add(minus_four, d2, d4)
    odd = multiply_add(minus_four, d1, d3)
    near_even = d4 - d2
    near_odd = d3 - d1
    return (
        multiply_add(four, d0, multiply_add(minus_five, d2, d4)),
        even + odd,
        even - odd,
        multiply_add(splat(2.0), near_odd, near_even),
        multiply_add(splat(-2.0), near_odd, near_even),
        multiply_add(four, d1, multiply_add(minus_five, d3, d5)),
    )


@inlined
def _out_of(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any, m5: Any) -> tuple[Any, ...]:
    """Return ``A' m`` along one axis."""
    inner_sum, inner_difference = m1 + m2, m1 - m2
    outer_sum, outer_difference = m3 + m4, m3 - m4
    return (
        m0 + inner_sum + outer_sum,
        multiply_add(splat(2.0), outer_difference, inner_difference),
        multiply_add(splat(4.0), outer_sum, inner_sum),
        multiply_add(splat(8.0), outer_difference, inner_difference) + m5,
    )


@inlined
def _back_into(y0: Any, y1: Any, y2: Any, y3: Any) -> tuple[Any, ...]:
    """Return ``A y`` along one axis, which carries derivatives back through `_out_of`."""
    even, odd = y0 + y2, y1 + y3
    far_even = multiply_add(splat(4.0), y2, y0)
    far_odd = multiply_add(splat(8.0), y3, y1 + y1)
    return y0, even + odd, even - odd, far_even + far_odd, far_even - far_odd, y3


@inlined
def _down(cells: Array, rows: Any, at: int) -> tuple[Any, ...]:
    first, second, third = load(cells, rows[0] + at), load(cells, rows[1] + at), load(cells, rows[2] + at)
    return _into(first, second, third, load(cells, rows[3] + at), load(cells, rows[4] + at), load(cells, rows[5] + at))


@inlined
def transform(cells: Array, rows: Any, at: int, scratch: Array, slot_at: int, pitch: int) -> None:
    """Put ``B' d B`` into a slot. ``rows`` has the offsets of six rows, and ``at`` that of the first column in them."""
    a, b, c = _down(cells, rows, at), _down(cells, rows, at + LANES), _down(cells, rows, at + 2 * LANES)
    d, e, f = _down(cells, rows, at + 3 * LANES), _down(cells, rows, at + 4 * LANES), _down(cells, rows, at + 5 * LANES)
    store_sums(scratch, slot_at, pitch, _into(a[0], b[0], c[0], d[0], e[0], f[0]))
    store_sums(scratch, slot_at + 6 * pitch, pitch, _into(a[1], b[1], c[1], d[1], e[1], f[1]))
    store_sums(scratch, slot_at + 12 * pitch, pitch, _into(a[2], b[2], c[2], d[2], e[2], f[2]))
    store_sums(scratch, slot_at + 18 * pitch, pitch, _into(a[3], b[3], c[3], d[3], e[3], f[3]))
    store_sums(scratch, slot_at + 24 * pitch, pitch, _into(a[4], b[4], c[4], d[4], e[4], f[4]))
    store_sums(scratch, slot_at + 30 * pitch, pitch, _into(a[5], b[5], c[5], d[5], e[5], f[5]))


@inlined
def _back_down(cells: Array, rows: Any, at: int) -> tuple[Any, ...]:
    first, second = load(cells, rows[1] + at), load(cells, rows[2] + at)
    return _back_into(first, second, load(cells, rows[3] + at), load(cells, rows[4] + at))


@inlined
def transform_derivatives(cells: Array, rows: Any, at: int, scratch: Array, slot_at: int, pitch: int) -> None:
    """Put ``A y A'`` of the block itself into a slot. The arguments are those of `transform`."""
    a, b = _back_down(cells, rows, at + LANES), _back_down(cells, rows, at + 2 * LANES)
    c, d = _back_down(cells, rows, at + 3 * LANES), _back_down(cells, rows, at + 4 * LANES)
    store_sums(scratch, slot_at, pitch, _back_into(a[0], b[0], c[0], d[0]))
    store_sums(scratch, slot_at + 6 * pitch, pitch, _back_into(a[1], b[1], c[1], d[1]))
    store_sums(scratch, slot_at + 12 * pitch, pitch, _back_into(a[2], b[2], c[2], d[2]))
    store_sums(scratch, slot_at + 18 * pitch, pitch, _back_into(a[3], b[3], c[3], d[3]))
    store_sums(scratch, slot_at + 24 * pitch, pitch, _back_into(a[4], b[4], c[4], d[4]))
    store_sums(scratch, slot_at + 30 * pitch, pitch, _back_into(a[5], b[5], c[5], d[5]))


@inlined
def _across(scratch: Array, at: int, pitch: int) -> tuple[Any, ...]:
    first, second, third = load(scratch, at), load(scratch, at + pitch), load(scratch, at + 2 * pitch)
    rest = load(scratch, at + 3 * pitch), load(scratch, at + 4 * pitch), load(scratch, at + 5 * pitch)
    return _out_of(first, second, third, rest[0], rest[1], rest[2])


@inlined
def results(scratch: Array, slot_at: int, pitch: int) -> tuple[Any, ...]:
    """Return ``A' m A`` of a slot: four rows of four cells."""
    a, b = _across(scratch, slot_at, pitch), _across(scratch, slot_at + 6 * pitch, pitch)
    c, d = _across(scratch, slot_at + 12 * pitch, pitch), _across(scratch, slot_at + 18 * pitch, pitch)
    e, f = _across(scratch, slot_at + 24 * pitch, pitch), _across(scratch, slot_at + 30 * pitch, pitch)
    first = _out_of(a[0], b[0], c[0], d[0], e[0], f[0])
    second = _out_of(a[1], b[1], c[1], d[1], e[1], f[1])
    third = _out_of(a[2], b[2], c[2], d[2], e[2], f[2])
    fourth = _out_of(a[3], b[3], c[3], d[3], e[3], f[3])
    return (
        (first[0], second[0], third[0], fourth[0]),
        (first[1], second[1], third[1], fourth[1]),
        (first[2], second[2], third[2], fourth[2]),
        (first[3], second[3], third[3], fourth[3]),
    )


@helper
def multiply(scratch: Array, source_at: int, target_at: int, taps: Array, groups: int) -> None:
    """Multiply each place of a run by its matrix. With one group, the target may be the source."""
    nodes = groups * LANES
    taps_at = 0
    for place_at in range(0, PLACES * RUN * nodes, RUN * nodes):
        for group in range(groups):
            sums = zero_sums()
            for first in range(source_at + place_at, source_at + place_at + nodes, LANES):
                for node in range(LANES):
                    sums = add_products(sums, scratch, first + node, nodes, load(taps, taps_at + node * LANES))
                taps_at += LANES * LANES
            store_sums(scratch, target_at + place_at + group * LANES, nodes, sums)


@helper
def add_gradient(scratch: Array, source_at: int, by_target_at: int, count: int, gradient: Array, groups: int) -> None:
    """Add the share of a run's first ``count`` blocks to the derivative by the transformed taps."""
    nodes = groups * LANES
    taps_at = 0
    for place_at in range(0, PLACES * RUN * nodes, RUN * nodes):
        for group in range(groups):
            for node in range(0, nodes, SUMS):
                sums = load_sums(gradient, taps_at, LANES)
                for slot_at in range(place_at, place_at + count * nodes, nodes):
                    by_target = load(scratch, by_target_at + slot_at + group * LANES)
                    sums = add_products(sums, scratch, source_at + slot_at + node, 1, by_target)
                store_sums(gradient, taps_at, LANES, sums)
                taps_at += SUMS * LANES
