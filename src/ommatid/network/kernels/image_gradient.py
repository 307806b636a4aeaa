"""The backward pass of the image cell. Its names are those of `image_passes`.

``deltas`` is a second workspace of the same layout, which holds the loss's derivative by each value in the first.
"""

from typing import Any

import numpy as np

from ommatid.compiled.compiler import helper, inlined, kernel
from ommatid.compiled.vectors import (
    LANES,
    add_to,
    correlate,
    load,
    load_pixel_taps,
    multiply_add,
    splat,
    store,
    store_sums,
    where_greater,
)
from ommatid.network.kernels import winograd
from ommatid.network.kernels.image_passes import (
    TAPS,
    Packed,
    clear_overhang,
    matrix_at,
    next_block,
    pixels_at,
    products_at,
    row_at,
    rows_around,
    transform_run,
)
from ommatid.network.kernels.plan import MERGE, NONE, POOL
from ommatid.network.kernels.winograd import BLOCK, PLACES, RUN
from ommatid.network.program import MERGE_GAIN

Array = np.ndarray


@helper
def _read_out_back(
    rows: Array, stage: Any, work: Array, deltas: Array, readout: Array, errors: Array, gradient: Array
) -> None:
    nodes = stage.groups * LANES
    for y in range(stage.height):
        for output in range(len(errors)):
            row = errors[output, y]
            for group in range(stage.groups):
                own_at = row_at(rows, stage, y, group)
                weights_at = output * (nodes + 1) + group * LANES
                weight = load(readout, weights_at)
                weight_sum = splat(0.0)
                bias_sum = np.float32(0)
                for x in range(stage.width):
                    error = splat(row[x])
                    earlier = load(deltas, own_at + x * LANES) if output else splat(0.0)
                    store(deltas, own_at + x * LANES, multiply_add(weight, error, earlier))
                    weight_sum = multiply_add(error, load(work, own_at + x * LANES), weight_sum)
                    bias_sum += row[x]
                add_to(gradient, weights_at, weight_sum)
                if group == 0:
                    gradient[weights_at + nodes] += bias_sum


@helper
def _activation_back(
    rows: Array, stage: Any, y: int, work: Array, deltas: Array, gains: Array, relu: bool, gradient: Packed
) -> None:
    """Turn one row of derivatives by the state into derivatives by the nodes' net inputs."""
    zero = splat(0.0)
    one = splat(1.0)
    for group in range(stage.groups):
        own_at = row_at(rows, stage, y, group)
        nodes_at = (stage.iteration * stage.groups + group) * LANES
        gain = load(gains, nodes_at)
        inverse_gain = one / gain
        gain_sum = zero
        bias_sum = zero
        for cell_at in range(own_at, own_at + stage.width * LANES, LANES):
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
def _pixels_back(rows: Array, stage: Any, y: int, work: Array, deltas: Array, planes: int, gradient: Array) -> None:
    """Add one row's share to the gradient of the inputs' taps."""
    for group in range(stage.groups):
        left_at = row_at(rows, stage, y, group) - LANES
        for plane in range(planes):
            taps_at = ((stage.matrix * stage.groups + group) * planes + plane) * 3 * TAPS
            above_at = pixels_at(stage, y - 1, plane)
            sums = load_pixel_taps(gradient, taps_at, LANES)
            for x in range(stage.width):
                sums = correlate(sums, work, above_at + x, stage.columns, deltas, left_at + x * LANES)
            store_sums(gradient, taps_at, LANES, sums)


@inlined
def _store_row(rows: Array, stage: Any, y: int, x: int, group: int, cells: Any, deltas: Array) -> None:
    if y < stage.height:
        store_sums(deltas, row_at(rows, stage, y, group) + x * LANES, LANES, cells)


@helper
def _states_back(
    rows: Array, stage: Any, source: Any, work: Array, deltas: Array, mirrored: Array, gradient: Array
) -> None:
    """Give the source its derivatives, and add to the gradient of the ``mirrored`` taps.

    The loss changes as ``sum(source * correlation(deltas, mirrored))`` does, so both use the deltas' transform.
    """
    nodes = stage.groups * LANES
    pitch = RUN * nodes
    scratch_at = stage.scratch_at
    second_at = scratch_at + PLACES * pitch
    blocks = stage.bottom * stage.right // BLOCK**2
    first_y, first_x = 0, 0
    for done in range(0, blocks, RUN):
        count = min(RUN, blocks - done)
        transform_run(rows, stage, stage, first_y, first_x, count, deltas, deltas)
        y, x = first_y, first_x
        for slot in range(count):
            around = rows_around(rows, source, y)
            for group in range(stage.groups):
                first_at = (group * stage.columns + x - 1) * LANES
                slot_at = second_at + slot * nodes + group * LANES
                winograd.transform_derivatives(work, around, first_at, deltas, slot_at, pitch)
            y, x = next_block(stage, y, x)
        winograd.add_gradient(deltas, scratch_at, second_at, count, gradient, stage.groups)

        winograd.multiply(deltas, scratch_at, products_at(stage), mirrored, stage.groups)
        y, x = first_y, first_x
        for slot in range(count):
            for group in range(stage.groups):
                block = winograd.results(deltas, products_at(stage) + slot * nodes + group * LANES, pitch)
                _store_row(rows, source, y, x, group, block[0], deltas)
                _store_row(rows, source, y + 1, x, group, block[1], deltas)
                _store_row(rows, source, y + 2, x, group, block[2], deltas)
                _store_row(rows, source, y + 3, x, group, block[3], deltas)
            y, x = next_block(stage, y, x)
        first_y, first_x = y, x
    clear_overhang(rows, source, 0, source.height, deltas)


@helper
def _pool_back(rows: Array, stage: Any, finer: Any, deltas: Array) -> None:
    """Carry derivatives back through a pooling. The finer stage has its share from the merge already."""
    for y in range(finer.height):
        for group in range(stage.groups):
            fine_at = row_at(rows, finer, y, group)
            coarse_at = row_at(rows, stage, y >> 1, group)
            for x in range(finer.width):
                quarter = splat(0.25) * load(deltas, coarse_at + (x >> 1) * LANES)
                add_to(deltas, fine_at + x * LANES, quarter)


@helper
def _merge_back(rows: Array, stage: Any, coarser: Any, skip: Any, deltas: Array) -> None:
    gain = splat(MERGE_GAIN)
    for y in range(coarser.height):
        for group in range(stage.groups):
            coarse_at = row_at(rows, coarser, y, group)
            for x in range(0, coarser.width * LANES, LANES):
                four = splat(0.0)
                for fine_y in (2 * y, 2 * y + 1):
                    for fine_x in (2 * x, 2 * x + LANES):
                        delta = gain * load(deltas, row_at(rows, stage, fine_y, group) + fine_x)
                        store(deltas, row_at(rows, skip, fine_y, group) + fine_x, delta)
                        four = four + delta
                store(deltas, coarse_at + x, four)


@kernel
def backward(
    stages: Array,
    rows: Array,
    work: Array,
    deltas: Array,
    weights: Packed,
    mirrored: Array,
    relu: bool,
    planes: int,
    errors: Array,
    gradient: Packed,
) -> None:
    """Add to ``gradient`` that of ``sum(errors * outputs)``, after a `forward` that kept whole planes.

    ``mirrored`` holds the states' taps with inputs and outputs exchanged and the window turned by half, so that the
    forward products carry derivatives back. A stage's last reader overwrites its deltas, so they need no clearing.
    ``gradient.state`` is laid out like ``mirrored``.
    """
    _read_out_back(rows, stages[-1], work, deltas, weights.readout, errors, gradient.readout)
    for stage in stages[::-1]:
        source = stages[stage.source]
        if stage.kind == POOL:
            _pool_back(rows, stage, source, deltas)
        elif stage.kind == MERGE:
            _merge_back(rows, stage, source, stages[stage.skip], deltas)
        else:
            for y in range(stage.height):
                _activation_back(rows, stage, y, work, deltas, weights.gain, relu, gradient)
                _pixels_back(rows, stage, y, work, deltas, planes, gradient.pixel)
            if stage.source != NONE:
                taps_at = matrix_at(stage)
                _states_back(rows, stage, source, work, deltas, mirrored[taps_at:], gradient.state[taps_at:])
