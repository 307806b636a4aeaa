"""One iteration of any cell on any lattice, vectorised across cells. `wiring` has the memory layout.

The read-out is one more such iteration, with no neighbours and no activation.
"""

from typing import Any, NamedTuple

import numpy as np

from ommatid.network.kernels.compiler import helper, inlined, kernel
from ommatid.network.kernels.vectors import (
    LANES,
    absolute,
    add_scaled,
    add_to,
    aligned_zeros,
    load,
    load_four_sums,
    multiply_add,
    splat,
    store,
    tanh,
    total,
    where_greater,
)
from ommatid.network.kernels.wiring import Wires

Array = np.ndarray
TANH, RELU, SATURATE, IDENTITY = range(4)
# A node waits for the one before it, so the forward pass works on several blocks at once.
_TOGETHER = 6


class Layer(NamedTuple):
    """``matrix`` is (sets, rows, columns), and ``bias`` and ``gain`` are (sets, rows).

    The columns are ``inputs`` inputs, the neighbours' ``connectors``, the ``size`` nodes before, and the
    rows so far. ``spans[row]`` bounds the columns that are not masked.
    """

    matrix: Array
    bias: Array
    gain: Array
    spans: Array
    inputs: int
    connectors: int
    first_connector: int
    size: int
    activation: int


class Weights(NamedTuple):
    """One number for each weight of a `Layer`: its gradient, or its place in the flat vector (-1 for none)."""

    matrix: Array
    bias: Array
    gain: Array


@helper
def _activate(net: Any, activation: int) -> Any:
    zero, one, minus_one = splat(0.0), splat(1.0), splat(-1.0)
    if activation == TANH:
        return tanh(net)
    if activation == RELU:
        return where_greater(zero, net, zero, net)
    if activation == SATURATE:
        return where_greater(net, one, one, where_greater(minus_one, net, minus_one, net))
    return net


@helper
def _slope(active: Any, activation: int) -> Any:
    zero, one = splat(0.0), splat(1.0)
    if activation == TANH:
        return one - active * active
    if activation == RELU:
        return where_greater(active, zero, one, zero)
    if activation == SATURATE:
        return where_greater(splat(0.999999), active * active, one, zero)
    return one


@helper
def _flushed(value: Any) -> Any:
    """Zero in place of values so small that they would soon be denormal, which is slow."""
    return where_greater(splat(1e-25), absolute(value), splat(0.0), value)


@inlined
def _gather(layer: Layer, wires: Wires, block: int, inputs: Array, before: Array, seen: Array) -> None:
    """Fill ``seen`` with what a block sees, up to its own rows."""
    rows, columns = layer.matrix.shape[1:]
    own = columns - rows - layer.size
    for column in range(layer.inputs):
        store(seen, column * LANES, load(inputs, (block * layer.inputs + column) * LANES))
    for column in range(layer.inputs, own):
        store(seen, column * LANES, splat(0.0))
    for node in range(layer.size):
        store(seen, (own + node) * LANES, load(before, (block * layer.size + node) * LANES))
    for node in range(layer.connectors):
        for link in range(wires.starts[block * LANES], wires.starts[block * LANES + LANES]):
            at, source = _link_ends(layer, wires, link, node)
            seen[at] += wires.weight[link] * before[source]


@helper
def _link_ends(layer: Layer, wires: Wires, link: int, node: int) -> tuple[int, int]:
    """Unsigned, which spares Numba's test for negative indices."""
    index = np.uintp(link)
    at = (layer.inputs + wires.slot[index] * layer.connectors + node) * LANES + (wires.target[index] & (LANES - 1))
    source = np.int64(wires.source[index])
    return np.uintp(at), np.uintp(
        ((source >> 4) * layer.size + layer.first_connector + node) * LANES + (source & (LANES - 1))
    )  # type: ignore[return-value]


@kernel
def forward(layer: Layer, wires: Wires, inputs: Array, before: Array, after: Array) -> None:
    """Compute ``after`` from ``inputs`` and ``before``, all flat."""
    rows, columns = layer.matrix.shape[1:]
    size = columns * LANES
    seen = aligned_zeros(_TOGETHER * size)
    for first in range(0, len(wires.sets), _TOGETHER):
        last = min(first + _TOGETHER, len(wires.sets))
        for block in range(first, last):
            _gather(layer, wires, block, inputs, before, seen[(block - first) * size :])
        for row in range(rows):
            for block in range(first, last):
                own, at = np.uintp(wires.sets[block]), (block - first) * size
                net = splat(layer.bias[own, row])
                for column in range(layer.spans[row, 0], layer.spans[row, 1]):
                    net = multiply_add(
                        splat(layer.matrix[own, row, np.uintp(column)]), load(seen, at + column * LANES), net
                    )
                state = _flushed(splat(layer.gain[own, row]) * _activate(net, layer.activation))
                store(seen, at + (columns - rows + row) * LANES, state)
                store(after, (block * rows + row) * LANES, state)


@kernel
def backward(
    layer: Layer,
    wires: Wires,
    inputs: Array,
    before: Array,
    after: Array,
    by_after: Array,
    by_before: Array,
    gradient: Weights,
) -> None:
    """Given the loss's derivatives ``by_after``, add to those ``by_before`` and to the ``gradient``."""
    rows, columns = layer.matrix.shape[1:]
    first_own, width = columns - rows, columns + 2
    seen, by_seen = aligned_zeros(columns * LANES), aligned_zeros(columns * LANES)
    sums = aligned_zeros(rows * width * LANES)  # The last two columns are the bias and the gain.
    for block, own in enumerate(wires.sets):
        _gather(layer, wires, block, inputs, before, seen)
        for column in range(first_own):
            store(by_seen, column * LANES, splat(0.0))
        for row in range(rows):
            store(seen, (first_own + row) * LANES, load(after, (block * rows + row) * LANES))
            store(by_seen, (first_own + row) * LANES, load(by_after, (block * rows + row) * LANES))
        for row in range(rows - 1, -1, -1):
            gain = splat(layer.gain[own, row])
            delta = _flushed(load(by_seen, (first_own + row) * LANES))
            active = load(seen, (first_own + row) * LANES) / gain
            add_to(sums, (row * width + columns + 1) * LANES, delta * active)
            delta = delta * gain * _slope(active, layer.activation)
            add_to(sums, (row * width + columns) * LANES, delta)
            for column in range(layer.spans[row, 0], layer.spans[row, 1]):
                add_to(sums, (row * width + column) * LANES, delta * load(seen, column * LANES))
                add_to(by_seen, column * LANES, delta * splat(layer.matrix[own, row, np.uintp(column)]))
        for node in range(layer.size):
            add_to(
                by_before, (block * layer.size + node) * LANES, load(by_seen, (first_own - layer.size + node) * LANES)
            )
        for node in range(layer.connectors):
            for link in range(wires.starts[block * LANES], wires.starts[block * LANES + LANES]):
                at, source = _link_ends(layer, wires, link, node)
                by_before[source] += wires.weight[link] * by_seen[at]
        if block + 1 == len(wires.sets) or wires.sets[block + 1] != own:
            for row in range(rows):
                for column in range(layer.spans[row, 0], layer.spans[row, 1]):
                    gradient.matrix[own, row, column] += total(load(sums, (row * width + column) * LANES))
                gradient.bias[own, row] += total(load(sums, (row * width + columns) * LANES))
                gradient.gain[own, row] += total(load(sums, (row * width + columns + 1) * LANES))
            sums[:] = 0


@kernel
def tangents(
    layer: Layer,
    wires: Wires,
    places: Weights,
    inputs: Array,
    before: Array,
    after: Array,
    of_before: Array,
    of_after: Array,
) -> None:
    """Carry derivatives by all weights forward: ``of_before`` and ``of_after`` are flat (lanes, nodes, weights).

    This one is vectorised across the weights, whose count is padded to whole vectors.
    """
    rows, columns = layer.matrix.shape[1:]
    first_own, width = columns - rows, len(of_after) // (len(wires.sets) * LANES * rows)
    first_before = first_own - layer.size
    seen, slopes = aligned_zeros(columns * LANES), aligned_zeros(rows * LANES)
    of_seen, pitch = (aligned_zeros(columns * 4 * width), 4 * width)  # Four lanes at a time: (columns, 4, weights).
    for block, own in enumerate(wires.sets):
        _gather(layer, wires, block, inputs, before, seen)
        for row in range(rows):
            state = load(after, (block * rows + row) * LANES)
            gain = splat(layer.gain[own, row])
            store(seen, (first_own + row) * LANES, state)
            store(slopes, row * LANES, gain * _slope(state / gain, layer.activation))
        for first in range(0, LANES, 4):
            lane = block * LANES + first
            for at in range(layer.inputs * pitch, first_before * pitch, LANES):
                store(of_seen, at, splat(0.0))
            for at in range(first_own * pitch, columns * pitch, LANES):
                store(of_seen, at, splat(0.0))
            for node in range(layer.connectors):
                for link in range(wires.starts[lane], wires.starts[lane + 4]):
                    weight = splat(wires.weight[link])
                    column = layer.inputs + wires.slot[link] * layer.connectors + node
                    source = (wires.source[link] * layer.size + layer.first_connector + node) * width
                    target = column * pitch + (wires.target[link] - lane) * width
                    for at in range(0, width, LANES):
                        add_to(of_seen, target + at, weight * load(of_before, source + at))
            # A row's own weights reach its net input directly, each by what it multiplies.
            for row in range(rows):
                for column in range(layer.spans[row, 0], layer.spans[row, 1]):
                    place = places.matrix[own, row, np.uintp(column)]
                    if place >= 0:
                        for k in range(4):
                            of_seen[np.uintp((first_own + row) * pitch + k * width + place)] = seen[
                                np.uintp(column * LANES + first + k)
                            ]
                for k in range(4 if places.bias[own, row] >= 0 else 0):
                    of_seen[(first_own + row) * pitch + k * width + places.bias[own, row]] = 1
            for row in range(rows):
                result = (first_own + row) * pitch
                start = layer.spans[row, 0]
                stop = layer.spans[row, 1]
                matrix = layer.matrix[own, row]
                for at in range(0, width, LANES):
                    sums = load_four_sums(of_seen, result + at, width)
                    for column in range(max(start, layer.inputs), min(stop, first_before)):
                        sums = add_scaled(sums, of_seen, column * pitch + at, width, matrix[np.uintp(column)])
                    for column in range(max(start, first_before), min(stop, first_own)):
                        source = (lane * layer.size + column - first_before) * width + at
                        sums = add_scaled(sums, of_before, source, layer.size * width, matrix[np.uintp(column)])
                    for column in range(max(start, first_own), stop):
                        sums = add_scaled(sums, of_seen, column * pitch + at, width, matrix[np.uintp(column)])
                    for k in range(4):
                        tangent = _flushed(splat(slopes[np.uintp(row * LANES + first + k)]) * sums[k])
                        store(of_seen, result + k * width + at, tangent)
                        store(of_after, ((lane + k) * rows + row) * width + at, tangent)
                for k in range(4 if places.gain[own, row] >= 0 else 0):
                    active = seen[(first_own + row) * LANES + first + k] / layer.gain[own, row]
                    of_seen[result + k * width + places.gain[own, row]] += active
                    of_after[((lane + k) * rows + row) * width + places.gain[own, row]] += active
