"""The forward and backward pass of the image cell, on explicit vectors. `plan` has the memory layout.

Packed weights, with G groups of 16 nodes and the lanes last:
``state`` is (G out, G in, 3 rows, 16 in, 3 columns, 16), ``pixel`` is (G, planes, 3, 3, 16),
``bias`` and ``gain`` are (iterations, G, 16), ``readout`` is (outputs, G * 16 + 1).

Names that end in ``at`` are offsets, in floats. ``deltas`` is a second workspace of the same layout,
which holds the loss's derivative by each value in the first.
"""

from typing import Any, NamedTuple

import numpy as np

from ommatid.compiled.compiler import helper, kernel
from ommatid.compiled.vectors import (
    CELLS,
    LANES,
    SOURCES,
    add_to,
    convolve,
    correlate,
    load,
    load_cell_sums,
    load_pixel_taps,
    load_state_taps,
    multiply_add,
    splat,
    store,
    store_sums,
    tanh,
    total,
    where_greater,
)
from ommatid.network.kernels.plan import MERGE, NONE, POOL, UPDATE
from ommatid.network.program import MERGE_GAIN

Array = np.ndarray
# The floats in one row of one source's 3x3 window: three taps, for 16 nodes each.
_TAPS = 3 * LANES


class Packed(NamedTuple):
    """Weights, or their gradient, as flat float32 arrays in the kernel's order."""

    state: Array
    pixel: Array
    bias: Array
    gain: Array
    readout: Array


@helper
def _row_at(stage: Any, y: int, group: int) -> int:
    """The offset of a row's first cell. Rows outside the image are the shared row of zeros."""
    if y < 0 or y >= stage.height:
        return LANES
    stored_row = (y % stage.rows) * stage.groups + group
    return stage.at + (stored_row * stage.columns + 1) * LANES


@helper
def _pixels_at(stage: Any, y: int, plane: int) -> int:
    """The offset of a row's first input pixel. Each plane has a frame of zeros."""
    stored_row = plane * (stage.height + 2) + y + 1
    return stage.pixels_at + stored_row * stage.columns + 1


@helper
def _load_pixels(stages: Array, work: Array, inputs: Array) -> None:
    """Copy the inputs into the workspace, and average them down to every spacing."""
    planes, height, width = inputs.shape
    for plane in range(planes):
        for y in range(height):
            row = work[_pixels_at(stages[0], y, plane) :]
            for x in range(width):
                row[x] = inputs[plane, y, x]

    coarsest = 1
    for stage in stages:
        if stage.spacing > coarsest:
            coarsest = stage.spacing
            finer = stages[stage.source]
            for plane in range(planes):
                for y in range(stage.height):
                    row = work[_pixels_at(stage, y, plane) :]
                    upper = work[_pixels_at(finer, 2 * y, plane) :]
                    lower = upper[finer.columns :]
                    for x in range(stage.width):
                        four = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
                        row[x] = np.float32(0.25) * four


@helper
def _add_neighbours(work: Array, row_at: int, source: Any, y: int, taps: Array, group: int) -> None:
    """Add to a row the 3x3 windows around row ``y`` of the stage ``source``, times one group's taps."""
    for source_group in range(source.groups):
        above_at = _row_at(source, y - 1, source_group)
        level_at = _row_at(source, y, source_group)
        below_at = _row_at(source, y + 1, source_group)
        for x in range(0, source.width * LANES, CELLS * LANES):
            sums = load_cell_sums(work, row_at + x, LANES)
            taps_at = (group * source.groups + source_group) * 3 * LANES * _TAPS
            for source_at in (above_at, level_at, below_at):
                left_at = source_at + x - LANES
                for node in range(LANES):
                    sums = convolve(sums, work, left_at + node, LANES, taps, taps_at + node * _TAPS)
                taps_at += LANES * _TAPS
            store_sums(work, row_at + x, sums)


@helper
def _clear_overhang(work: Array, row_at: int, stage: Any) -> None:
    """Cells are computed in blocks, so the last block can spill on the zeros that end a row."""
    for x in range(stage.width, stage.columns - 1):
        store(work, row_at + x * LANES, splat(0.0))


@helper
def _update(stages: Array, stage: Any, y: int, work: Array, weights: Packed, planes: int, relu: bool) -> None:
    """One row of an iteration: the bias and the inputs, then the last states, then the activation."""
    zero = splat(0.0)
    for group in range(stage.groups):
        row_at = _row_at(stage, y, group)
        nodes_at = (stage.iteration * stage.groups + group) * LANES
        for x in range(0, stage.width, CELLS):
            sums = load_cell_sums(weights.bias, nodes_at, 0)
            for plane in range(planes):
                for window_row in range(3):
                    left_at = _pixels_at(stage, y + window_row - 1, plane) + x - 1
                    taps_at = ((group * planes + plane) * 3 + window_row) * _TAPS
                    sums = convolve(sums, work, left_at, 1, weights.pixel, taps_at)
            store_sums(work, row_at + x * LANES, sums)

        # Before the first iteration all states are zero.
        if stage.source != NONE:
            _add_neighbours(work, row_at, stages[stage.source], y, weights.state, group)

        gain = load(weights.gain, nodes_at)
        for cell_at in range(row_at, row_at + stage.width * LANES, LANES):
            net = load(work, cell_at)
            active = where_greater(net, zero, net, zero) if relu else tanh(net)
            store(work, cell_at, gain * active)
        _clear_overhang(work, row_at, stage)


@helper
def _pool(stage: Any, finer: Any, y: int, work: Array) -> None:
    for group in range(stage.groups):
        row_at = _row_at(stage, y, group)
        upper_at = _row_at(finer, 2 * y, group)
        lower_at = _row_at(finer, 2 * y + 1, group)
        for x in range(0, stage.width * LANES, LANES):
            left = load(work, upper_at + 2 * x) + load(work, lower_at + 2 * x)
            right = load(work, upper_at + 2 * x + LANES) + load(work, lower_at + 2 * x + LANES)
            store(work, row_at + x, splat(0.25) * (left + right))


@helper
def _merge(stage: Any, coarser: Any, skip: Any, y: int, work: Array) -> None:
    for group in range(stage.groups):
        row_at = _row_at(stage, y, group)
        coarse_at = _row_at(coarser, y // 2, group)
        skip_at = _row_at(skip, y, group)
        for x in range(stage.width):
            both = load(work, coarse_at + x // 2 * LANES) + load(work, skip_at + x * LANES)
            store(work, row_at + x * LANES, splat(MERGE_GAIN) * both)


@helper
def _read_out(stage: Any, y: int, work: Array, readout: Array, outputs: Array) -> None:
    nodes = stage.groups * LANES
    for output in range(len(outputs)):
        weights_at = output * (nodes + 1)
        row = outputs[output, y]
        row[:] = readout[weights_at + nodes]
        for group in range(stage.groups):
            row_at = _row_at(stage, y, group)
            weight = load(readout, weights_at + group * LANES)
            for x in range(stage.width):
                row[x] += total(weight * load(work, row_at + x * LANES))


@kernel
def forward(
    stages: Array, stops: Array, work: Array, weights: Packed, relu: bool, inputs: Array, outputs: Array
) -> None:
    """Fill ``outputs`` (outputs, rows, columns) from ``inputs`` (planes, rows, columns)."""
    _load_pixels(stages, work, inputs)
    for band in range(len(stops)):
        for index in range(len(stages)):
            stage = stages[index]
            start = stops[band - 1, index] if band else 0
            for y in range(start, stops[band, index]):
                if stage.kind == UPDATE:
                    _update(stages, stage, y, work, weights, len(inputs), relu)
                elif stage.kind == POOL:
                    _pool(stage, stages[stage.source], y, work)
                else:
                    _merge(stage, stages[stage.source], stages[stage.skip], y, work)
                if index == len(stages) - 1:
                    _read_out(stage, y, work, weights.readout, outputs)


@helper
def _read_out_back(stage: Any, work: Array, deltas: Array, readout: Array, errors: Array, gradient: Array) -> None:
    nodes = stage.groups * LANES
    for y in range(stage.height):
        for output in range(len(errors)):
            row = errors[output, y]
            for group in range(stage.groups):
                row_at = _row_at(stage, y, group)
                weights_at = output * (nodes + 1) + group * LANES
                weight = load(readout, weights_at)
                weight_sum = splat(0.0)
                bias_sum = np.float32(0)
                for x in range(stage.width):
                    error = splat(row[x])
                    add_to(deltas, row_at + x * LANES, weight * error)
                    weight_sum = multiply_add(error, load(work, row_at + x * LANES), weight_sum)
                    bias_sum += row[x]
                add_to(gradient, weights_at, weight_sum)
                if group == 0:
                    gradient[weights_at + nodes] += bias_sum


@helper
def _activation_back(
    stage: Any, y: int, work: Array, deltas: Array, gains: Array, relu: bool, gradient: Packed
) -> None:
    """Turn one row of derivatives by the state into derivatives by the nodes' net inputs."""
    zero = splat(0.0)
    one = splat(1.0)
    for group in range(stage.groups):
        row_at = _row_at(stage, y, group)
        nodes_at = (stage.iteration * stage.groups + group) * LANES
        gain = load(gains, nodes_at)
        inverse_gain = one / gain
        gain_sum = zero
        bias_sum = zero
        for cell_at in range(row_at, row_at + stage.width * LANES, LANES):
            active = load(work, cell_at) * inverse_gain
            slope = where_greater(active, zero, one, zero) if relu else one - active * active
            by_state = load(deltas, cell_at)
            by_net = by_state * gain * slope
            gain_sum = multiply_add(by_state, active, gain_sum)
            bias_sum = bias_sum + by_net
            store(deltas, cell_at, by_net)
        add_to(gradient.gain, nodes_at, gain_sum)
        add_to(gradient.bias, nodes_at, bias_sum)


@helper
def _taps_back(stages: Array, stage: Any, y: int, work: Array, deltas: Array, planes: int, gradient: Packed) -> None:
    """Add one row's share to the gradient of both filters."""
    for group in range(stage.groups):
        left_at = _row_at(stage, y, group) - LANES
        for plane in range(planes):
            taps_at = (group * planes + plane) * 3 * _TAPS
            above_at = _pixels_at(stage, y - 1, plane)
            pixel_sums = load_pixel_taps(gradient.pixel, taps_at, LANES)
            for x in range(stage.width):
                pixel_sums = correlate(pixel_sums, work, above_at + x, stage.columns, deltas, left_at + x * LANES)
            store_sums(gradient.pixel, taps_at, pixel_sums)
        if stage.source == NONE:
            continue

        taps_at = group * stage.groups * 3 * LANES * _TAPS
        for source_group in range(stage.groups):
            for window_row in range(3):
                source_at = _row_at(stages[stage.source], y + window_row - 1, source_group)
                # As many source nodes at once as their sums fit in the registers.
                for node in range(0, LANES, SOURCES):
                    sums = load_state_taps(gradient.state, taps_at, LANES)
                    for x in range(0, stage.width * LANES, LANES):
                        sums = correlate(sums, work, source_at + x + node, 1, deltas, left_at + x)
                    store_sums(gradient.state, taps_at, sums)
                    taps_at += SOURCES * _TAPS


@helper
def _pool_back(stage: Any, finer: Any, deltas: Array) -> None:
    for y in range(finer.height):
        for group in range(stage.groups):
            fine_at = _row_at(finer, y, group)
            coarse_at = _row_at(stage, y // 2, group)
            for x in range(finer.width):
                quarter = splat(0.25) * load(deltas, coarse_at + x // 2 * LANES)
                add_to(deltas, fine_at + x * LANES, quarter)


@helper
def _merge_back(stage: Any, coarser: Any, skip: Any, deltas: Array) -> None:
    for y in range(stage.height):
        for group in range(stage.groups):
            row_at = _row_at(stage, y, group)
            coarse_at = _row_at(coarser, y // 2, group)
            skip_at = _row_at(skip, y, group)
            for x in range(stage.width):
                delta = splat(MERGE_GAIN) * load(deltas, row_at + x * LANES)
                add_to(deltas, coarse_at + x // 2 * LANES, delta)
                add_to(deltas, skip_at + x * LANES, delta)


@kernel
def backward(
    stages: Array,
    work: Array,
    deltas: Array,
    weights: Packed,
    mirrored: Array,
    relu: bool,
    errors: Array,
    gradient: Packed,
) -> None:
    """Add to ``gradient`` that of ``sum(errors * outputs)``, after a `forward` that kept whole planes.

    ``mirrored`` holds the state's taps with inputs and outputs exchanged and the window turned by half,
    so that the forward convolution carries derivatives back.
    """
    deltas[:] = 0
    planes = len(weights.pixel) // (stages[0].groups * 3 * _TAPS)
    _read_out_back(stages[-1], work, deltas, weights.readout, errors, gradient.readout)
    for stage in stages[::-1]:
        source = stages[stage.source]
        if stage.kind == POOL:
            _pool_back(stage, source, deltas)
        elif stage.kind == MERGE:
            _merge_back(stage, source, stages[stage.skip], deltas)
        else:
            for y in range(stage.height):
                _activation_back(stage, y, work, deltas, weights.gain, relu, gradient)
                _taps_back(stages, stage, y, work, deltas, planes, gradient)
            if stage.source != NONE:
                for y in range(stage.height):
                    for group in range(stage.groups):
                        source_at = _row_at(source, y, group)
                        _add_neighbours(deltas, source_at, stage, y, mirrored, group)
                        _clear_overhang(deltas, source_at, source)
