"""Drives the tuned kernel: packs a program's weights for it and keeps its workspaces."""

import math
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ommatid.compiled.vectors import LANES, SMALLEST_GAIN, aligned, aligned_zeros
from ommatid.images.tiles import Tile
from ommatid.network.cell import image_cell
from ommatid.network.kernels import image_gradient, image_passes, winograd
from ommatid.network.kernels.image_passes import Packed
from ommatid.network.kernels.plan import Plan, make_plan
from ommatid.network.lattice import Grid, Pyramid
from ommatid.network.program import Program
from ommatid.threads import Map


def serves(program: Program, shape: tuple[int, ...]) -> bool:
    """Say whether the tuned kernel can run a program on inputs of this shape.

    It takes the image cell, an Elman layer of whole vectors whose nodes all 8 neighbours see, without a time axis.
    """
    cell = program.cell
    expected = image_cell(pixels=cell.inputs, nodes=cell.nodes, outputs=cell.outputs, activation=cell.activation)
    return (
        len(shape) == 4
        and type(program.lattice) in (Grid, Pyramid)
        and program.lattice.neighbours == 8
        and program.initial_state == 0
        and cell == expected
        and cell.nodes % LANES == 0
        and cell.activation in ("relu", "tanh")
    )


def run(program: Program, weights: np.ndarray, inputs: np.ndarray, wanted: Tile | None = None) -> np.ndarray:
    """Run the forward pass alone. It keeps only a few rows of each state, and computes only what is ``wanted``."""
    batch, _, height, width = inputs.shape
    rows, columns = wanted or (slice(0, height), slice(0, width))
    plan = make_plan(program, height, width, (rows.start, rows.stop, columns.start, columns.stop))
    work = aligned_zeros(plan.size)
    packed = _packer(program).pack(weights)
    relu = program.cell.activation == "relu"

    outputs = _room_for_outputs(plan, batch, program.cell.outputs)
    for image, output in zip(_as_floats(inputs), outputs, strict=True):
        image_passes.forward(plan.stages, plan.stops, plan.rows, work, packed, relu, image, output)
    top, left = plan.stages[-1]["top"], plan.stages[-1]["left"]
    return outputs[..., rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]


def _room_for_outputs(plan: Plan, batch: int, outputs: int) -> np.ndarray:
    """Return an empty array for the outputs, which the kernel reads out in whole blocks."""
    last = plan.stages[-1]
    return np.empty((batch, outputs, last["bottom"] - last["top"], last["right"] - last["left"]), np.float32)


class ImageTape:
    """Forward pass and BPTT. Each image has its own workspace and gradient, so threads cannot change the result."""

    def __init__(self, program: Program, shape: tuple[int, ...], parallel_map: Map) -> None:
        batch, _, height, width = shape
        self._shape = shape
        self._output_shape = (batch, program.cell.outputs, height, width)
        self._parallel_map = parallel_map
        self._plan = make_plan(program, height, width, None)
        self._packer = _packer(program)
        self._relu = program.cell.activation == "relu"
        self._work = [aligned_zeros(self._plan.size) for _ in range(batch)]
        # One image after another can share their derivatives' workspace, which then stays in cache.
        shared = aligned_zeros(self._plan.size)
        self._deltas = [shared if parallel_map is map else aligned_zeros(self._plan.size) for _ in range(batch)]

    def use(self, weights: np.ndarray) -> None:
        """Pack the weights for both passes."""
        self._packed = self._packer.pack(weights)
        self._mirrored = self._packer.mirrored(weights)

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return the outputs. All states stay in the workspaces."""
        plan = self._plan
        batch, count, height, width = self._output_shape
        images = _as_floats(inputs).reshape(self._shape)
        self.use(weights)
        outputs = _room_for_outputs(plan, batch, count)

        def run_one(item: int) -> None:
            arrays = (plan.stages, plan.stops, plan.rows, self._work[item])
            image_passes.forward(*arrays, self._packed, self._relu, images[item], outputs[item])

        list(self._parallel_map(run_one, range(len(images))))
        return outputs[..., :height, :width]

    def backward(self, errors: np.ndarray) -> np.ndarray:
        """Return the gradient of ``sum(errors * outputs)`` by the weights, for the last forward pass."""
        errors = _as_floats(errors).reshape(self._output_shape)

        def packed_gradient(item: int) -> np.ndarray:
            values = aligned_zeros(self._packer.size)
            image_gradient.backward(
                self._plan.stages,
                self._plan.rows,
                self._work[item],
                self._deltas[item],
                self._packed,
                self._mirrored,
                self._relu,
                self._shape[1],
                errors[item],
                self._packer.split(values),
            )
            return values

        return self._packer.flat_gradient(sum(self._parallel_map(packed_gradient, range(len(errors)))))


class _Packer:
    """Puts flat weights in the kernel's order, which `image_passes` describes. ``size`` is their number there."""

    def __init__(self, program: Program) -> None:
        # Arranging the weights' numbers in place of their values tells where each one goes.
        filters = program.filters(np.arange(program.layout.size))
        groups = program.cell.nodes // LANES
        self._state_places = _state_in_kernel_order(filters.state)
        self._mirrored_places = _state_in_kernel_order(filters.state.swapaxes(1, 2)[..., ::-1, ::-1])
        pixel = filters.inputs.reshape(program.matrix_count * groups, LANES, -1).transpose(0, 2, 1)
        others = [part.ravel() for part in (pixel, filters.bias, filters.gain, filters.readout)]
        self._other_places = np.concatenate(others)

        self._state_shape = (program.matrix_count, winograd.PLACES, program.cell.nodes**2)

        ends = list(accumulate([math.prod(self._state_shape), *map(len, others)], initial=0))
        self._slices = [slice(start, stop) for start, stop in pairwise(ends)]
        self.size = ends[-1]

    def split(self, values: np.ndarray) -> Packed:
        """Return views of the parts of a vector that is in the kernel's order."""
        return Packed(*(values[part] for part in self._slices))

    def pack(self, weights: np.ndarray) -> Packed:
        """Return a float32 copy of flat weights, in the kernel's order."""
        state = winograd.transformed_taps(weights[self._state_places]).ravel()
        packed = self.split(aligned(np.concatenate([state, weights[self._other_places]])))
        packed.gain[np.abs(packed.gain) < SMALLEST_GAIN] = SMALLEST_GAIN
        return packed

    def mirrored(self, weights: np.ndarray) -> np.ndarray:
        """Return the states' transformed taps with inputs and outputs exchanged, and their window turned by half."""
        return aligned(winograd.transformed_taps(weights[self._mirrored_places]).ravel())

    def flat_gradient(self, values: Any) -> np.ndarray:
        """Turn the derivatives by the packed weights into those by the flat ones."""
        by_state, by_others = np.split(values, [self._slices[0].stop])
        gradient = np.empty(self._state_places.size + self._other_places.size)
        gradient[self._mirrored_places] = winograd.taps_gradient(by_state.reshape(self._state_shape))
        gradient[self._other_places] = by_others
        return gradient


_packer = lru_cache(maxsize=16)(_Packer)


def _state_in_kernel_order(state: np.ndarray) -> np.ndarray:
    """Reorder (matrices, nodes out, nodes in, 3, 3) to (matrices, 9 taps, groups out x nodes in x 16 out)."""
    count, nodes = state.shape[:2]
    return state.reshape(count, nodes // LANES, LANES, nodes, 9).transpose(0, 4, 1, 3, 2).reshape(count, 9, -1)


def _as_floats(array: np.ndarray) -> np.ndarray:
    """Convert to the one type of array that the kernels are compiled for."""
    return np.require(array, np.float32, ["C", "W"])
