"""The forward and backward pass of the image cell, on explicit vectors. `plan` has the memory layout.

Packed weights, with G groups of 16 nodes and the lanes last:
``state`` is (G out, G in, 3 rows, 16 in, 3 columns, 16), ``pixel`` is (G, planes, 3, 3, 16),
``bias`` and ``gain`` are (iterations, G, 16), ``readout`` is (outputs, G * 16 + 1).
"""

from typing import Any, NamedTuple

import numpy as np

from ommatid.network.kernels.compiler import helper, kernel
from ommatid.network.kernels.plan import MERGE, NONE, POOL, UPDATE
from ommatid.network.kernels.vectors import (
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
from ommatid.network.lattice import MERGE_GAIN

Array = np.ndarray
_TAPS = 3 * LANES


class Packed(NamedTuple):
    """Weights, or their gradient, as flat float32 arrays in the kernel's order."""

    state: Array
    pixel: Array
    bias: Array
    gain: Array
    readout: Array


@helper
def _row(stage: Any, y: int, group: int) -> int:
    """The offset of a row's first cell. Rows outside the image are the shared row of zeros."""
    if y < 0 or y >= stage.height:
        return LANES
    return stage.at + (((y % stage.rows) * stage.groups + group) * stage.columns + 1) * LANES


@helper
def _pixel_row(stage: Any, y: int, plane: int) -> int:
    return stage.pixels_at + (plane * (stage.height + 2) + y + 1) * stage.columns + 1


@helper
def _load_pixels(stages: Array, work: Array, inputs: Array) -> None:
    planes, height, width = inputs.shape
    for plane in range(planes):
        for y in range(height):
            row = work[_pixel_row(stages[0], y, plane) :]
            for x in range(width):
                row[x] = inputs[plane, y, x]
    for stage in stages:
        if stage.kind == POOL and stage.height < height:
            height, finer = stage.height, stages[stage.source]
            for plane in range(planes):
                for y in range(height):
                    row = work[_pixel_row(stage, y, plane) :]
                    upper = work[_pixel_row(finer, 2 * y, plane) :]
                    lower = upper[finer.columns :]
                    for x in range(stage.width):
                        four = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
                        row[x] = np.float32(0.25) * four


@helper
def _add_neighbours(work: Array, at: int, source: Any, y: int, taps: Array, group: int) -> None:
    """Add to the row at ``at`` the 3x3 windows around row ``y`` of ``source``, times one group's taps."""
    for source_group in range(source.groups):
        rows = (_row(source, y - 1, source_group), _row(source, y, source_group), _row(source, y + 1, source_group))
        for x in range(0, source.width * LANES, CELLS * LANES):
            sums = load_cell_sums(work, at + x, LANES)
            taps_at = (group * source.groups + source_group) * 3 * LANES * _TAPS
            for row in rows:
                for node in range(LANES):
                    sums = convolve(sums, work, row + x - LANES + node, LANES, taps, taps_at + node * _TAPS)
                taps_at += LANES * _TAPS
            store_sums(work, at + x, sums)


@helper
def _clear_overhang(work: Array, at: int, stage: Any) -> None:
    """Cells are computed in blocks, so the last block can spill on the zeros that end a row."""
    for x in range(stage.width, stage.columns - 1):
        store(work, at + x * LANES, splat(0.0))


@helper
def _update(stages: Array, stage: Any, y: int, work: Array, weights: Packed, planes: int, relu: bool) -> None:
    zero = splat(0.0)
    for group in range(stage.groups):
        at, own = _row(stage, y, group), (stage.iteration * stage.groups + group) * LANES
        for x in range(0, stage.width, CELLS):
            sums = load_cell_sums(weights.bias, own, 0)
            for plane in range(planes):
                for dy in range(3):
                    pixel = _pixel_row(stage, y + dy - 1, plane) + x - 1
                    sums = convolve(sums, work, pixel, 1, weights.pixel, ((group * planes + plane) * 3 + dy) * _TAPS)
            store_sums(work, at + x * LANES, sums)
        if stage.source != NONE:
            _add_neighbours(work, at, stages[stage.source], y, weights.state, group)
        gain = load(weights.gain, own)
        for cell in range(at, at + stage.width * LANES, LANES):
            net = load(work, cell)
            store(work, cell, gain * (where_greater(net, zero, net, zero) if relu else tanh(net)))
        _clear_overhang(work, at, stage)


@helper
def _pool(stage: Any, finer: Any, y: int, work: Array) -> None:
    for group in range(stage.groups):
        at = _row(stage, y, group)
        upper = _row(finer, 2 * y, group)
        lower = _row(finer, 2 * y + 1, group)
        for x in range(0, stage.width * LANES, LANES):
            left = load(work, upper + 2 * x) + load(work, lower + 2 * x)
            right = load(work, upper + 2 * x + LANES) + load(work, lower + 2 * x + LANES)
            store(work, at + x, splat(0.25) * (left + right))


@helper
def _merge(stage: Any, coarser: Any, skip: Any, y: int, work: Array) -> None:
    for group in range(stage.groups):
        at = _row(stage, y, group)
        coarse = _row(coarser, y // 2, group)
        saved = _row(skip, y, group)
        for x in range(stage.width):
            both = load(work, coarse + x // 2 * LANES) + load(work, saved + x * LANES)
            store(work, at + x * LANES, splat(MERGE_GAIN) * both)


@helper
def _read_out(stage: Any, y: int, work: Array, readout: Array, outputs: Array) -> None:
    nodes = stage.groups * LANES
    for output in range(len(outputs)):
        row = outputs[output, y]
        row[:] = readout[output * (nodes + 1) + nodes]
        for group in range(stage.groups):
            at = _row(stage, y, group)
            weight = load(readout, output * (nodes + 1) + group * LANES)
            for x in range(stage.width):
                row[x] += total(weight * load(work, at + x * LANES))


@kernel
def forward(
    stages: Array, stops: Array, work: Array, weights: Packed, relu: bool, inputs: Array, outputs: Array
) -> None:
    """Fill ``outputs`` (outputs, rows, columns) from ``inputs`` (planes, rows, columns)."""
    _load_pixels(stages, work, inputs)
    for band in range(len(stops)):
        for index in range(len(stages)):
            stage = stages[index]
            for y in range(stops[band - 1, index] if band else 0, stops[band, index]):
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
                at, own = _row(stage, y, group), output * (nodes + 1) + group * LANES
                weight, weight_sum, bias_sum = load(readout, own), splat(0.0), np.float32(0)
                for x in range(stage.width):
                    add_to(deltas, at + x * LANES, weight * splat(row[x]))
                    weight_sum = multiply_add(splat(row[x]), load(work, at + x * LANES), weight_sum)
                    bias_sum += row[x]
                add_to(gradient, own, weight_sum)
                if group == 0:
                    gradient[own + nodes] += bias_sum


@helper
def _activation_back(
    stage: Any, y: int, work: Array, deltas: Array, gains: Array, relu: bool, gradient: Packed
) -> None:
    """Turn one row of derivatives by the state into derivatives by the nodes' net inputs."""
    zero, one = splat(0.0), splat(1.0)
    for group in range(stage.groups):
        at, own = _row(stage, y, group), (stage.iteration * stage.groups + group) * LANES
        gain, gain_sum, bias_sum = load(gains, own), zero, zero
        inverse = one / gain
        for cell in range(at, at + stage.width * LANES, LANES):
            active, delta = load(work, cell) * inverse, load(deltas, cell)
            gain_sum = multiply_add(delta, active, gain_sum)
            delta = delta * gain * (where_greater(active, zero, one, zero) if relu else one - active * active)
            bias_sum = bias_sum + delta
            store(deltas, cell, delta)
        add_to(gradient.gain, own, gain_sum)
        add_to(gradient.bias, own, bias_sum)


@helper
def _taps_back(stages: Array, stage: Any, y: int, work: Array, deltas: Array, planes: int, gradient: Packed) -> None:
    for group in range(stage.groups):
        at = _row(stage, y, group) - LANES
        for plane in range(planes):
            taps_at = (group * planes + plane) * 3 * _TAPS
            pixel = _pixel_row(stage, y - 1, plane)
            pixel_sums = load_pixel_taps(gradient.pixel, taps_at, LANES)
            for x in range(stage.width):
                pixel_sums = correlate(pixel_sums, work, pixel + x, stage.columns, deltas, at + x * LANES)
            store_sums(gradient.pixel, taps_at, pixel_sums)
        if stage.source == NONE:
            continue
        taps_at = group * stage.groups * 3 * LANES * _TAPS
        for source_group in range(stage.groups):
            for dy in range(3):
                row = _row(stages[stage.source], y + dy - 1, source_group)
                for node in range(0, LANES, SOURCES):
                    sums = load_state_taps(gradient.state, taps_at, LANES)
                    for x in range(0, stage.width * LANES, LANES):
                        sums = correlate(sums, work, row + x + node, 1, deltas, at + x)
                    store_sums(gradient.state, taps_at, sums)
                    taps_at += SOURCES * _TAPS


@helper
def _pool_back(stage: Any, finer: Any, deltas: Array) -> None:
    for y in range(finer.height):
        for group in range(stage.groups):
            at, coarse = _row(finer, y, group), _row(stage, y // 2, group)
            for x in range(finer.width):
                add_to(deltas, at + x * LANES, splat(0.25) * load(deltas, coarse + x // 2 * LANES))


@helper
def _merge_back(stage: Any, coarser: Any, skip: Any, deltas: Array) -> None:
    for y in range(stage.height):
        for group in range(stage.groups):
            at = _row(stage, y, group)
            coarse = _row(coarser, y // 2, group)
            saved = _row(skip, y, group)
            for x in range(stage.width):
                delta = splat(MERGE_GAIN) * load(deltas, at + x * LANES)
                add_to(deltas, coarse + x // 2 * LANES, delta)
                add_to(deltas, saved + x * LANES, delta)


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

    ``deltas`` is a second workspace. ``mirrored`` holds the state's taps with inputs and outputs
    exchanged and the window turned by half, so that the forward convolution carries derivatives back.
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
                        _add_neighbours(deltas, _row(source, y, group), stage, y, mirrored, group)
                        _clear_overhang(deltas, _row(source, y, group), source)
