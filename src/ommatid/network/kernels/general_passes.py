"""One iteration of any cell on any lattice, vectorised across cells. `wiring` has the memory layout.

The read-out is one more such iteration, with no neighbours and no activation. All arrays of values are flat.
Indices are made unsigned in the inner loops, which spares Numba's test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from ommatid.compiled.compiler import helper, inlined, kernel
from ommatid.compiled.vectors import (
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
# The first three are in the order of cell.ACTIVATIONS.
TANH, RELU, SATURATE, IDENTITY = range(4)
# A node waits for the one before it, so the forward pass works on several blocks at once.
_BLOCKS_AT_ONCE = 6
# The tangents of this many lanes are summed at once, one in each of `load_four_sums`' registers.
_LANES_AT_ONCE = 4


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
    zero = splat(0.0)
    one = splat(1.0)
    minus_one = splat(-1.0)
    if activation == TANH:
        return tanh(net)
    if activation == RELU:
        return where_greater(zero, net, zero, net)
    if activation == SATURATE:
        raised = where_greater(minus_one, net, minus_one, net)
        return where_greater(net, one, one, raised)
    return net


@helper
def _slope(active: Any, activation: int) -> Any:
    """Return the activation's derivative, from its value."""
    zero = splat(0.0)
    one = splat(1.0)
    if activation == TANH:
        return one - active * active
    if activation == RELU:
        return where_greater(active, zero, one, zero)
    if activation == SATURATE:
        # Dividing by the gain can leave a saturated value just short of 1.
        return where_greater(splat(0.999999), active * active, one, zero)
    return one


@helper
def _flushed(value: Any) -> Any:
    """Zero in place of values so small that they would soon be denormal, which is slow."""
    return where_greater(splat(1e-25), absolute(value), splat(0.0), value)


@helper
def _link_ends(layer: Layer, wires: Wires, link: int, connector: int) -> tuple[Any, Any]:
    """Return where a link delivers one connector among what its block sees, and where that lies among the states."""
    index = np.uintp(link)
    column = layer.inputs + wires.slot[index] * layer.connectors + connector
    target = column * LANES + (wires.target[index] & (LANES - 1))

    source_lane = np.int64(wires.source[index])
    source_block = source_lane >> 4
    node = layer.first_connector + connector
    source = (source_block * layer.size + node) * LANES + (source_lane & (LANES - 1))
    return np.uintp(target), np.uintp(source)


@inlined
def _gather(layer: Layer, wires: Wires, block: int, inputs: Array, before: Array, seen: Array) -> None:
    """Fill ``seen`` (columns, 16) with what a block sees, up to its own rows of this iteration."""
    rows, columns = layer.matrix.shape[1:]
    first_before = columns - rows - layer.size
    for column in range(layer.inputs):
        store(seen, column * LANES, load(inputs, (block * layer.inputs + column) * LANES))
    for column in range(layer.inputs, first_before):
        store(seen, column * LANES, splat(0.0))
    for node in range(layer.size):
        store(seen, (first_before + node) * LANES, load(before, (block * layer.size + node) * LANES))
    for connector in range(layer.connectors):
        for link in range(wires.starts[block * LANES], wires.starts[block * LANES + LANES]):
            target, source = _link_ends(layer, wires, link, connector)
            seen[target] += wires.weight[link] * before[source]


@kernel
def forward(layer: Layer, wires: Wires, inputs: Array, before: Array, after: Array) -> None:
    """Compute ``after`` from ``inputs`` and ``before``."""
    rows, columns = layer.matrix.shape[1:]
    first_row = columns - rows
    block_size = columns * LANES
    seen = aligned_zeros(_BLOCKS_AT_ONCE * block_size)

    for first in range(0, len(wires.sets), _BLOCKS_AT_ONCE):
        stop = min(first + _BLOCKS_AT_ONCE, len(wires.sets))
        for block in range(first, stop):
            _gather(layer, wires, block, inputs, before, seen[(block - first) * block_size :])

        for row in range(rows):
            for block in range(first, stop):
                weight_set = np.uintp(wires.sets[block])
                seen_at = (block - first) * block_size
                net = splat(layer.bias[weight_set, row])
                for column in range(layer.spans[row, 0], layer.spans[row, 1]):
                    weight = splat(layer.matrix[weight_set, row, np.uintp(column)])
                    net = multiply_add(weight, load(seen, seen_at + column * LANES), net)
                active = _activate(net, layer.activation)
                state = _flushed(splat(layer.gain[weight_set, row]) * active)
                # Later rows of this iteration see it too.
                store(seen, seen_at + (first_row + row) * LANES, state)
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
    first_row = columns - rows
    first_before = first_row - layer.size
    seen = aligned_zeros(columns * LANES)
    by_seen = aligned_zeros(columns * LANES)

    # The gradient of each lane, as (rows, width, 16). The lanes are added up only when the set of weights changes.
    bias_column = columns
    gain_column = columns + 1
    width = columns + 2
    sums = aligned_zeros(rows * width * LANES)

    for block, weight_set in enumerate(wires.sets):
        _gather(layer, wires, block, inputs, before, seen)
        for column in range(first_row):
            store(by_seen, column * LANES, splat(0.0))
        for row in range(rows):
            state_at = (block * rows + row) * LANES
            store(seen, (first_row + row) * LANES, load(after, state_at))
            store(by_seen, (first_row + row) * LANES, load(by_after, state_at))

        # From the last row up, since each row also feeds those below it.
        for row in range(rows - 1, -1, -1):
            gain = splat(layer.gain[weight_set, row])
            active = load(seen, (first_row + row) * LANES) / gain
            by_state = _flushed(load(by_seen, (first_row + row) * LANES))
            by_net = by_state * gain * _slope(active, layer.activation)
            add_to(sums, (row * width + gain_column) * LANES, by_state * active)
            add_to(sums, (row * width + bias_column) * LANES, by_net)
            for column in range(layer.spans[row, 0], layer.spans[row, 1]):
                weight = splat(layer.matrix[weight_set, row, np.uintp(column)])
                add_to(sums, (row * width + column) * LANES, by_net * load(seen, column * LANES))
                add_to(by_seen, column * LANES, by_net * weight)

        # Hand the derivatives back to the states that `_gather` read.
        for node in range(layer.size):
            by_node = load(by_seen, (first_before + node) * LANES)
            add_to(by_before, (block * layer.size + node) * LANES, by_node)
        for connector in range(layer.connectors):
            for link in range(wires.starts[block * LANES], wires.starts[block * LANES + LANES]):
                target, source = _link_ends(layer, wires, link, connector)
                by_before[source] += wires.weight[link] * by_seen[target]

        last_of_its_set = block + 1 == len(wires.sets) or wires.sets[block + 1] != weight_set
        if last_of_its_set:
            for row in range(rows):
                for column in range(layer.spans[row, 0], layer.spans[row, 1]):
                    gradient.matrix[weight_set, row, column] += total(load(sums, (row * width + column) * LANES))
                gradient.bias[weight_set, row] += total(load(sums, (row * width + bias_column) * LANES))
                gradient.gain[weight_set, row] += total(load(sums, (row * width + gain_column) * LANES))
            sums[:] = 0


@inlined
def _gather_tangents(layer: Layer, wires: Wires, lane: int, width: int, of_before: Array, of_seen: Array) -> None:
    """Fill in the tangents of what four lanes see of their neighbours, and clear those of their own rows."""
    rows, columns = layer.matrix.shape[1:]
    first_row = columns - rows
    pitch = _LANES_AT_ONCE * width
    for at in range(layer.inputs * pitch, (first_row - layer.size) * pitch, LANES):
        store(of_seen, at, splat(0.0))
    for at in range(first_row * pitch, columns * pitch, LANES):
        store(of_seen, at, splat(0.0))

    for connector in range(layer.connectors):
        for link in range(wires.starts[lane], wires.starts[lane + _LANES_AT_ONCE]):
            weight = splat(wires.weight[link])
            column = layer.inputs + wires.slot[link] * layer.connectors + connector
            source = (wires.source[link] * layer.size + layer.first_connector + connector) * width
            target = column * pitch + (wires.target[link] - lane) * width
            for at in range(0, width, LANES):
                add_to(of_seen, target + at, weight * load(of_before, source + at))


@inlined
def _start_tangents(
    layer: Layer, places: Weights, weight_set: int, first: int, width: int, seen: Array, of_seen: Array
) -> None:
    """Start the tangents. A row's own weights reach its net input directly, each by what it multiplies."""
    rows, columns = layer.matrix.shape[1:]
    for row in range(rows):
        row_at = (columns - rows + row) * _LANES_AT_ONCE * width
        for column in range(layer.spans[row, 0], layer.spans[row, 1]):
            place = places.matrix[weight_set, row, np.uintp(column)]
            if place >= 0:
                for k in range(_LANES_AT_ONCE):
                    of_seen[np.uintp(row_at + k * width + place)] = seen[np.uintp(column * LANES + first + k)]
        place = places.bias[weight_set, row]
        if place >= 0:
            for k in range(_LANES_AT_ONCE):
                of_seen[row_at + k * width + place] = 1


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
    first_row = columns - rows
    first_before = first_row - layer.size
    width = len(of_after) // (len(wires.sets) * LANES * rows)
    pitch = _LANES_AT_ONCE * width
    seen = aligned_zeros(columns * LANES)
    slopes = aligned_zeros(rows * LANES)
    of_seen = aligned_zeros(columns * pitch)  # (columns, 4 lanes, weights)

    for block, weight_set in enumerate(wires.sets):
        _gather(layer, wires, block, inputs, before, seen)
        for row in range(rows):
            state = load(after, (block * rows + row) * LANES)
            gain = splat(layer.gain[weight_set, row])
            store(seen, (first_row + row) * LANES, state)
            store(slopes, row * LANES, gain * _slope(state / gain, layer.activation))

        for first in range(0, LANES, _LANES_AT_ONCE):
            lane = block * LANES + first
            _gather_tangents(layer, wires, lane, width, of_before, of_seen)
            _start_tangents(layer, places, weight_set, first, width, seen, of_seen)

            for row in range(rows):
                row_at = (first_row + row) * pitch
                start = layer.spans[row, 0]
                stop = layer.spans[row, 1]
                weights = layer.matrix[weight_set, row]
                for at in range(0, width, LANES):
                    # The chain rule through the neighbours, the cell's last state, and its earlier rows.
                    sums = load_four_sums(of_seen, row_at + at, width)
                    for column in range(max(start, layer.inputs), min(stop, first_before)):
                        sums = add_scaled(sums, of_seen, column * pitch + at, width, weights[np.uintp(column)])
                    for column in range(max(start, first_before), min(stop, first_row)):
                        source = (lane * layer.size + column - first_before) * width + at
                        sums = add_scaled(sums, of_before, source, layer.size * width, weights[np.uintp(column)])
                    for column in range(max(start, first_row), stop):
                        sums = add_scaled(sums, of_seen, column * pitch + at, width, weights[np.uintp(column)])
                    for k in range(_LANES_AT_ONCE):
                        slope = splat(slopes[np.uintp(row * LANES + first + k)])
                        tangent = _flushed(slope * sums[k])
                        store(of_seen, row_at + k * width + at, tangent)
                        store(of_after, ((lane + k) * rows + row) * width + at, tangent)

                # The gain comes after the activation, so it does not pass through the slope.
                place = places.gain[weight_set, row]
                if place >= 0:
                    for k in range(_LANES_AT_ONCE):
                        active = seen[(first_row + row) * LANES + first + k] / layer.gain[weight_set, row]
                        of_seen[row_at + k * width + place] += active
                        of_after[((lane + k) * rows + row) * width + place] += active
