"""The forward pass of the image cell, on explicit vectors. `plan` has the memory layout, and `winograd` the products.

Packed weights, with G groups of 16 nodes and the lanes last: ``state`` is `winograd`'s transformed taps of each
matrix, ``pixel`` is (matrices, G, planes, 3, 3, 16), ``bias`` and ``gain`` are (iterations, G, 16), and
``readout`` is (outputs, G * 16 + 1).

Names that end in ``at`` are offsets, in floats. ``rows`` is the plan's table of rows.
"""

from typing import Any, NamedTuple

import numpy as np

from ommatid.compiled.compiler import helper, inlined, kernel
from ommatid.compiled.vectors import (
    LANES,
    add_dot_products,
    convolve,
    load,
    splat,
    store,
    store_sums,
    tanh,
    where_greater,
)
from ommatid.network.kernels import winograd
from ommatid.network.kernels.plan import NONE, POOL, UPDATE
from ommatid.network.kernels.winograd import BLOCK, PLACES, RUN
from ommatid.network.program import MERGE_GAIN

Array = np.ndarray
# The floats in one row of one plane's 3x3 window: three taps, for 16 nodes each.
TAPS = 3 * LANES


class Packed(NamedTuple):
    """Weights, or their gradient, as flat float32 arrays in the kernel's order."""

    state: Array
    pixel: Array
    bias: Array
    gain: Array
    readout: Array


@inlined
def row_at(rows: Array, stage: Any, y: int, group: int) -> int:
    """Return the offset of a row's first cell."""
    return rows[np.uintp(stage.rows_at + y)] + group * stage.columns * LANES


@inlined
def pixels_at(stage: Any, y: int, plane: int) -> int:
    """Return the offset of a row's first input pixel. Each plane has a frame of zeros."""
    stored_row = plane * (stage.height + 2) + y + 1
    return stage.pixels_at + stored_row * stage.columns + 1


@inlined
def rows_around(rows: Array, stage: Any, y: int) -> tuple[int, ...]:
    """Return the offsets of the six rows that the blocks from row ``y`` read."""
    return (
        row_at(rows, stage, y - 1, 0),
        row_at(rows, stage, y, 0),
        row_at(rows, stage, y + 1, 0),
        row_at(rows, stage, y + 2, 0),
        row_at(rows, stage, y + 3, 0),
        row_at(rows, stage, y + 4, 0),
    )


@inlined
def next_block(stage: Any, y: int, x: int) -> tuple[int, int]:
    """Return a run's next block. It goes on into the next row of blocks, so that small images fill it too."""
    return (y, x + BLOCK) if x + BLOCK < stage.right else (y + BLOCK, stage.left)


@helper
def transform_run(
    rows: Array, source: Any, reader: Any, y: int, x: int, count: int, cells: Array, scratch: Array
) -> None:
    """Transform what ``count`` of the ``reader``'s blocks from (y, x) on read of the ``source``."""
    at = reader.scratch_at
    nodes = source.groups * LANES
    for slot_at in range(at, at + count * nodes, nodes):
        around = rows_around(rows, source, y)
        for group in range(source.groups):
            first_at = (group * source.columns + x - 1) * LANES
            winograd.transform(cells, around, first_at, scratch, slot_at + group * LANES, RUN * nodes)
        y, x = next_block(reader, y, x)


@inlined
def products_at(stage: Any) -> int:
    """Return where a run's products go. In place, they stay in the first-level cache."""
    return stage.scratch_at + (PLACES * RUN * stage.groups * LANES if stage.groups > 1 else 0)


@inlined
def matrix_at(stage: Any) -> int:
    """Return where the transformed taps of a stage's matrix begin."""
    return stage.matrix * PLACES * stage.groups * stage.groups * LANES * LANES


@helper
def clear_overhang(rows: Array, stage: Any, start: int, stop: int, cells: Array) -> None:
    """Restore the zeros that end each row, on which its last block can spill."""
    for y in range(start, min(stop, stage.height)):
        for group in range(stage.groups):
            for x in range(stage.width, stage.columns - 2):
                store(cells, row_at(rows, stage, y, group) + x * LANES, splat(0.0))


@helper
def _load_pixels(stages: Array, work: Array, inputs: Array) -> None:
    """Copy the inputs into the workspace, and average them down to every spacing."""
    planes, height, width = inputs.shape
    for plane in range(planes):
        for y in range(height):
            row = work[pixels_at(stages[0], y, plane) :]
            for x in range(width):
                row[x] = inputs[plane, y, x]

    coarsest = 1
    for stage in stages:
        if stage.spacing > coarsest:
            coarsest = stage.spacing
            finer = stages[stage.source]
            for plane in range(planes):
                for y in range(stage.height):
                    row = work[pixels_at(stage, y, plane) :]
                    upper = work[pixels_at(finer, 2 * y, plane) :]
                    lower = upper[finer.columns :]
                    for x in range(stage.width):
                        left, right = np.uintp(2 * x), np.uintp(2 * x + 1)
                        row[x] = np.float32(0.25) * (upper[left] + upper[right] + lower[left] + lower[right])


@inlined
def _activated(net: Any, gain: Any, relu: bool) -> Any:
    zero = splat(0.0)
    return gain * (where_greater(net, zero, net, zero) if relu else tanh(net))


@inlined
def _finish(
    rows: Array, stage: Any, y: int, x: int, group: int, net: Any, work: Array, weights: Packed, planes: int, relu: bool
) -> None:
    """Four cells in a row: add the bias and the inputs to what the states gave, and store the activation."""
    if y >= stage.height:
        return
    nodes_at = (stage.iteration * stage.groups + group) * LANES
    bias = load(weights.bias, nodes_at)
    net = (net[0] + bias, net[1] + bias, net[2] + bias, net[3] + bias)
    for plane in range(planes):
        left_at = pixels_at(stage, y - 1, plane) + x - 1
        taps_at = ((stage.matrix * stage.groups + group) * planes + plane) * 3 * TAPS
        for window_row in range(3):
            net = convolve(
                net, work, left_at + window_row * stage.columns, 1, weights.pixel, taps_at + window_row * TAPS
            )
    gain = load(weights.gain, nodes_at)
    first, second = _activated(net[0], gain, relu), _activated(net[1], gain, relu)
    third, fourth = _activated(net[2], gain, relu), _activated(net[3], gain, relu)
    store_sums(work, row_at(rows, stage, y, group) + x * LANES, LANES, (first, second, third, fourth))


@helper
def _first_update(
    rows: Array, stage: Any, start: int, stop: int, work: Array, weights: Packed, planes: int, relu: bool
) -> None:
    """Compute the first iteration, before which all states are zero."""
    zero = splat(0.0)
    for y in range(start, stop):
        for group in range(stage.groups):
            for x in range(stage.left, stage.right, BLOCK):
                _finish(rows, stage, y, x, group, (zero, zero, zero, zero), work, weights, planes, relu)


@helper
def _update(
    rows: Array, stage: Any, source: Any, start: int, stop: int, work: Array, weights: Packed, planes: int, relu: bool
) -> None:
    """Compute some rows of blocks of an iteration."""
    nodes = stage.groups * LANES
    blocks = (stop - start) * (stage.right - stage.left) // BLOCK**2
    taps = weights.state[matrix_at(stage) :]
    y, x = start, stage.left
    for done in range(0, blocks, RUN):
        count = min(RUN, blocks - done)
        transform_run(rows, source, stage, y, x, count, work, work)
        winograd.multiply(work, stage.scratch_at, products_at(stage), taps, stage.groups)
        for slot in range(count):
            for group in range(stage.groups):
                block = winograd.results(work, products_at(stage) + slot * nodes + group * LANES, RUN * nodes)
                _finish(rows, stage, y, x, group, block[0], work, weights, planes, relu)
                _finish(rows, stage, y + 1, x, group, block[1], work, weights, planes, relu)
                _finish(rows, stage, y + 2, x, group, block[2], work, weights, planes, relu)
                _finish(rows, stage, y + 3, x, group, block[3], work, weights, planes, relu)
            y, x = next_block(stage, y, x)


@helper
def _pool(rows: Array, stage: Any, finer: Any, start: int, stop: int, work: Array) -> None:
    for y in range(start, stop):
        for group in range(stage.groups):
            own_at = row_at(rows, stage, y, group)
            upper_at = row_at(rows, finer, 2 * y, group)
            lower_at = row_at(rows, finer, 2 * y + 1, group)
            for x in range(stage.left * LANES, stage.right * LANES, LANES):
                left = load(work, upper_at + 2 * x) + load(work, lower_at + 2 * x)
                right = load(work, upper_at + 2 * x + LANES) + load(work, lower_at + 2 * x + LANES)
                store(work, own_at + x, splat(0.25) * (left + right))


@helper
def _merge(rows: Array, stage: Any, coarser: Any, skip: Any, start: int, stop: int, work: Array) -> None:
    for y in range(start, stop):
        for group in range(stage.groups):
            own_at = row_at(rows, stage, y, group)
            coarse_at = row_at(rows, coarser, y >> 1, group)
            skip_at = row_at(rows, skip, y, group)
            for x in range(stage.left, stage.right):
                both = load(work, coarse_at + (x >> 1) * LANES) + load(work, skip_at + x * LANES)
                store(work, own_at + x * LANES, splat(MERGE_GAIN) * both)


@helper
def _read_out(rows: Array, stage: Any, start: int, stop: int, work: Array, readout: Array, outputs: Array) -> None:
    nodes = stage.groups * LANES
    for y in range(start, min(stop, stage.height)):
        for output in range(len(outputs)):
            weights_at = output * (nodes + 1)
            row = outputs[output, y - stage.top]
            row[:] = readout[weights_at + nodes]
            for group in range(stage.groups):
                own_at = row_at(rows, stage, y, group)
                weight = load(readout, weights_at + group * LANES)
                for x in range(stage.left, stage.right, BLOCK):
                    add_dot_products(row, x - stage.left, weight, work, own_at + x * LANES)


@kernel
def forward(
    stages: Array, stops: Array, rows: Array, work: Array, weights: Packed, relu: bool, inputs: Array, outputs: Array
) -> None:
    """Fill ``outputs`` for the last stage's blocks from the ``inputs``. Both are (planes, rows, columns)."""
    _load_pixels(stages, work, inputs)
    for band in range(len(stops)):
        for index in range(len(stages)):
            stage = stages[index]
            start = stops[band - 1, index] if band else stage.top
            stop = stops[band, index]
            if stage.kind == POOL:
                _pool(rows, stage, stages[stage.source], start, stop, work)
            elif stage.kind != UPDATE:
                _merge(rows, stage, stages[stage.source], stages[stage.skip], start, stop, work)
            elif stage.source == NONE:
                _first_update(rows, stage, start, stop, work, weights, len(inputs), relu)
            else:
                _update(rows, stage, stages[stage.source], start, stop, work, weights, len(inputs), relu)
            clear_overhang(rows, stage, start, stop, work)
            if index == len(stages) - 1:
                _read_out(rows, stage, start, stop, work, weights.readout, outputs)
