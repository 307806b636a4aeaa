"""Drives the tuned kernel: packs a network's weights for it and keeps its workspaces."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ommatid.network.cell import image_cell
from ommatid.network.kernels import image_passes
from ommatid.network.kernels.image_passes import Packed
from ommatid.network.kernels.plan import make_plan
from ommatid.network.kernels.vectors import LANES, SMALLEST_GAIN, aligned, aligned_zeros
from ommatid.network.lattice import Grid, Pyramid
from ommatid.threads import Map

if TYPE_CHECKING:
    from ommatid.network.network import Network


class _Packer:
    """For each packed weight, its place in the flat vector."""

    def __init__(self, network: "Network") -> None:
        cell = network.cell
        nodes, groups, inputs = cell.nodes, cell.nodes // LANES, cell.input_columns
        places = network.layout.split(np.arange(network.layout.size))
        # The matrix lists eight neighbours and then the cell itself, which is the middle of the window.
        state = places["cell"][:, inputs : inputs + 9 * nodes].reshape(nodes, 9, nodes)
        state = state[:, [0, 1, 2, 3, 8, 4, 5, 6, 7]]

        def in_kernel_order(taps: np.ndarray) -> np.ndarray:
            return taps.reshape(groups, LANES, 3, 3, groups, LANES).transpose(0, 4, 2, 5, 3, 1).ravel()

        parts = [
            in_kernel_order(state),
            places["cell"][:, :inputs].reshape(groups, LANES, inputs).transpose(0, 2, 1).ravel(),
            places["bias"].T.ravel(),
            places["gain"].T.ravel(),
            places["readout"].ravel(),
        ]
        self.places = np.concatenate(parts)
        self.mirrored = in_kernel_order(state[:, ::-1].transpose(2, 1, 0))
        ends = np.cumsum([len(part) for part in parts]).tolist()
        self._slices = [slice(*span) for span in zip([0, *ends], ends, strict=False)]

    def view(self, values: np.ndarray) -> Packed:
        return Packed(*(values[part] for part in self._slices))

    def pack(self, weights: np.ndarray) -> Packed:
        packed = self.view(aligned(weights[self.places]))
        packed.gain[np.abs(packed.gain) < SMALLEST_GAIN] = SMALLEST_GAIN
        return packed


_packer = lru_cache(maxsize=16)(_Packer)


def serves(network: "Network") -> bool:
    """Whether this is the image cell: an Elman layer of whole vectors, each node of which all neighbours see."""
    cell, lattice = network.cell, network.lattice
    sizes = {"pixels": cell.inputs, "nodes": cell.nodes, "outputs": cell.outputs}
    return (
        type(lattice) in (Grid, Pyramid)
        and (lattice.neighbours, cell.nodes % LANES, network.initial_state) == (8, 0, 0)
        and cell.activation != "saturate"
        and cell == image_cell(**sizes, activation=cell.activation)
    )


def run(network: "Network", weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The forward pass alone, which keeps only a few rows of each state."""
    plan = make_plan(network.spacings, network.cell.nodes, inputs.shape[1:], False)
    work, packed = aligned_zeros(plan.size), _packer(network).pack(weights)
    outputs = np.empty((len(inputs), network.cell.outputs, *inputs.shape[2:]), np.float32)
    for image, output in zip(np.require(inputs, np.float32, ["C", "W"]), outputs, strict=True):
        image_passes.forward(plan.stages, plan.stops, work, packed, network.cell.activation == "relu", image, output)
    return outputs


class ImageTape:
    """Each image of a batch has its own workspace and gradient, so threads cannot change the result."""

    def __init__(self, network: "Network", shape: tuple[int, ...], each: Map) -> None:
        self._plan = make_plan(network.spacings, network.cell.nodes, shape[1:], True)
        self._packer, self._each = _packer(network), each
        self._relu = network.cell.activation == "relu"
        self._output_shape = (shape[0], network.cell.outputs, *shape[2:])
        self._shape = shape
        self._work = [aligned_zeros(self._plan.size) for _ in range(shape[0])]
        self._deltas = [aligned_zeros(self._plan.size) for _ in range(shape[0])]

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        plan = self._plan
        images = np.require(inputs, np.float32, ["C", "W"]).reshape(self._shape)
        self._packed = self._packer.pack(weights)
        self._mirrored = aligned(weights[self._packer.mirrored])
        outputs = np.empty(self._output_shape, np.float32)

        def one(i: int) -> None:
            image_passes.forward(
                plan.stages, plan.stops, self._work[i], self._packed, self._relu, images[i], outputs[i]
            )

        list(self._each(one, range(len(images))))
        return outputs

    def backward(self, errors: np.ndarray) -> np.ndarray:
        errors = np.require(errors, np.float32, ["C", "W"]).reshape(self._output_shape)

        def one(i: int) -> np.ndarray:
            packed = aligned_zeros(len(self._packer.places))
            memory = (self._plan.stages, self._work[i], self._deltas[i])
            image_passes.backward(
                *memory, self._packed, self._mirrored, self._relu, errors[i], self._packer.view(packed)
            )
            return packed

        gradient = np.empty(len(self._packer.places))
        gradient[self._packer.places] = sum(self._each(one, range(len(errors))))
        return gradient
