"""Drives the tuned kernel: packs a program's weights for it and keeps its workspaces."""

from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from ommatid.compiled.vectors import LANES, SMALLEST_GAIN, aligned, aligned_zeros
from ommatid.network.cell import image_cell
from ommatid.network.kernels import image_passes
from ommatid.network.kernels.image_passes import Packed
from ommatid.network.kernels.plan import make_plan
from ommatid.network.lattice import Grid, Pyramid
from ommatid.network.program import Program
from ommatid.threads import Map


def serves(program: Program, shape: tuple[int, ...]) -> bool:
    """Whether the tuned kernel can run a program on inputs of this shape.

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


def run(program: Program, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The forward pass alone, which keeps only a few rows of each state."""
    batch, _, height, width = inputs.shape
    plan = make_plan(program, height, width, keep=False)
    work = aligned_zeros(plan.size)
    packed = _packer(program).pack(weights)
    relu = program.cell.activation == "relu"

    outputs = np.empty((batch, program.cell.outputs, height, width), np.float32)
    for image, output in zip(_as_floats(inputs), outputs, strict=True):
        image_passes.forward(plan.stages, plan.stops, work, packed, relu, image, output)
    return outputs


class ImageTape:
    """Forward pass and BPTT. Each image has its own workspace and gradient, so threads cannot change the result."""

    def __init__(self, program: Program, shape: tuple[int, ...], parallel_map: Map) -> None:
        batch, _, height, width = shape
        self._shape = shape
        self._output_shape = (batch, program.cell.outputs, height, width)
        self._parallel_map = parallel_map
        self._plan = make_plan(program, height, width, keep=True)
        self._packer = _packer(program)
        self._relu = program.cell.activation == "relu"
        self._work = [aligned_zeros(self._plan.size) for _ in range(batch)]
        self._deltas = [aligned_zeros(self._plan.size) for _ in range(batch)]

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The outputs. All states stay in the workspaces."""
        plan = self._plan
        images = _as_floats(inputs).reshape(self._shape)
        self._packed = self._packer.pack(weights)
        self._mirrored = aligned(weights[self._packer.mirrored_places])
        outputs = np.empty(self._output_shape, np.float32)

        def run_one(item: int) -> None:
            work = self._work[item]
            image_passes.forward(plan.stages, plan.stops, work, self._packed, self._relu, images[item], outputs[item])

        list(self._parallel_map(run_one, range(len(images))))
        return outputs

    def backward(self, errors: np.ndarray) -> np.ndarray:
        """The gradient of ``sum(errors * outputs)`` by the weights, for the last forward pass."""
        errors = _as_floats(errors).reshape(self._output_shape)
        places = self._packer.places

        def packed_gradient(item: int) -> np.ndarray:
            values = aligned_zeros(len(places))
            image_passes.backward(
                self._plan.stages,
                self._work[item],
                self._deltas[item],
                self._packed,
                self._mirrored,
                self._relu,
                errors[item],
                self._packer.split(values),
            )
            return values

        gradient = np.empty(len(places))
        gradient[places] = sum(self._parallel_map(packed_gradient, range(len(errors))))
        return gradient


class _Packer:
    """Puts flat weights in the kernel's order, which `image_passes` describes.

    Attributes
    ----------
    places : ndarray of int
        For each packed weight, its place in the flat vector.
    mirrored_places : ndarray of int
        The same for the state's filter with inputs and outputs exchanged, and its window turned by half.
    """

    def __init__(self, program: Program) -> None:
        # Arranging the weights' numbers in place of their values tells where each one goes.
        filters = program.filters(np.arange(program.layout.size))
        groups = program.cell.nodes // LANES
        parts = Packed(
            state=_state_in_kernel_order(filters.state),
            pixel=filters.inputs.reshape(groups, LANES, -1).transpose(0, 2, 1).ravel(),
            bias=filters.bias.ravel(),
            gain=filters.gain.ravel(),
            readout=filters.readout.ravel(),
        )
        self.places = np.concatenate(parts)
        self.mirrored_places = _state_in_kernel_order(filters.state.transpose(1, 0, 2, 3)[..., ::-1, ::-1])
        ends = accumulate(map(len, parts), initial=0)
        self._slices = [slice(start, stop) for start, stop in pairwise(ends)]

    def split(self, values: np.ndarray) -> Packed:
        """Views of the parts of a vector that is in the kernel's order."""
        return Packed(*(values[part] for part in self._slices))

    def pack(self, weights: np.ndarray) -> Packed:
        """A float32 copy of flat weights, in the kernel's order."""
        packed = self.split(aligned(weights[self.places]))
        packed.gain[np.abs(packed.gain) < SMALLEST_GAIN] = SMALLEST_GAIN
        return packed


_packer = lru_cache(maxsize=16)(_Packer)


def _state_in_kernel_order(state: np.ndarray) -> np.ndarray:
    """From (nodes out, nodes in, 3, 3) to flat (groups out, groups in, 3 rows, 16 in, 3 columns, 16 out)."""
    groups = len(state) // LANES
    grouped = state.reshape(groups, LANES, groups, LANES, 3, 3)
    return grouped.transpose(0, 2, 4, 3, 5, 1).ravel()


def _as_floats(array: np.ndarray) -> np.ndarray:
    """The one type of array that the kernels are compiled for."""
    return np.require(array, np.float32, ["C", "W"])
