"""Drives the general kernel through a network's iterations, spacings and times."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ommatid.errors import InputError
from ommatid.network.cell import ACTIVATIONS
from ommatid.network.kernels import general_passes as passes
from ommatid.network.kernels.general_passes import IDENTITY, Layer, Weights
from ommatid.network.kernels.vectors import LANES, SMALLEST_GAIN, aligned_zeros
from ommatid.network.kernels.wiring import make_wiring
from ommatid.network.lattice import MERGE_GAIN

if TYPE_CHECKING:
    from ommatid.network.network import Network

_READOUT = -1


class _Places:
    """For each iteration and, last, the read-out: where its weights lie in the flat vector, or -1."""

    def __init__(self, network: "Network") -> None:
        cell, sets = network.cell, network.lattice.weight_sets
        split = network.layout.split(np.arange(1, network.layout.size + 1))
        at = {name: (places - 1).reshape(sets, *places.shape[-2:]) for name, places in split.items()}
        none = np.full((sets, cell.outputs, cell.outputs), -1)
        per_step = [(at["cell"], at["bias"][..., t], at["gain"][..., t]) for t in range(at["bias"].shape[2])]
        readout = (np.concatenate([at["readout"][..., :-1], none], axis=2), at["readout"][..., -1], none[..., 0])
        self.layers = [Weights(*map(np.ascontiguousarray, parts)) for parts in (*per_step, readout)]
        self._rest = [
            (cell.input_columns, cell.connectors, cell.first_connector, cell.size, ACTIVATIONS.index(cell.activation))
        ] * len(per_step)
        self._rest.append((cell.input_columns * cell.shortcut, 0, 0, cell.size, IDENTITY))
        free = [layer.matrix[0] >= 0 for layer in self.layers]
        self._spans = [np.column_stack([mask.argmax(1), mask.shape[1] - mask[:, ::-1].argmax(1)]) for mask in free]

    def fill(self, weights: np.ndarray) -> list[Layer]:
        values = np.append(weights, 0).astype(np.float32)
        gains = np.where(np.abs(values) < SMALLEST_GAIN, np.float32(SMALLEST_GAIN), values)
        gains[-1] = 1
        matrices = [values[self.layers[0].matrix]] * (len(self.layers) - 1) + [values[self.layers[-1].matrix]]
        return [
            Layer(matrix, values[places.bias], gains[places.gain], spans, *rest)
            for matrix, places, spans, rest in zip(matrices, self.layers, self._spans, self._rest, strict=True)
        ]


_places = lru_cache(maxsize=16)(_Places)


class GeneralTape:
    """Forward pass, BPTT and Jacobian for inputs of one shape. Unless ``keep``, past states are dropped."""

    def __init__(self, network: "Network", shape: tuple[int, ...], keep: bool) -> None:
        self._network, self._keep, self._places = network, keep, _places(network)
        axes = network.lattice.axes
        self._timed, self._cells = len(shape) - axes == 3, shape[-axes:]
        self._shape = (shape[0], shape[1] if self._timed else 1, -1, *self._cells)
        self._wirings = {
            spacing: make_wiring(network.lattice, shape[0], tuple(side // spacing for side in self._cells))
            for spacing in set(network.spacings)
        }
        self._poolings = {
            s: self._wirings[s].pooling(self._wirings[2 * s]) for s in self._wirings if 2 * s in self._wirings
        }

    def _steps(self) -> Iterator[tuple[int, int, int, int]]:
        """(time, layer, spacing before, spacing) of each step."""
        spacings = self._network.spacings
        for time in range(self._shape[1]):
            for iteration, spacing in enumerate(spacings):
                yield time, iteration * self._network.cell.per_iteration, spacings[iteration - 1], spacing
            yield time, _READOUT, 1, 1

    def _windows(self, inputs: np.ndarray, spacing: int) -> np.ndarray:
        """The matrix's input columns, in blocks."""
        cell, inputs = self._network.cell, inputs.reshape(self._shape)
        if spacing > 1:
            inputs = inputs.reshape(*inputs.shape[:3], -1, spacing, self._cells[1] // spacing, spacing).mean(
                axis=(4, 6)
            )
        if cell.window:
            rows, columns = inputs.shape[3:]
            padded = np.pad(inputs[:, :, : cell.pixels], [(0, 0)] * 3 + [(1, 1)] * 2)
            windows = np.stack(
                [padded[..., 1 + y : 1 + y + rows, 1 + x : 1 + x + columns] for y, x in cell.window_offsets], 3
            )
            inputs = np.concatenate(
                [windows.reshape(*inputs.shape[:2], -1, rows, columns), inputs[:, :, cell.pixels :]], 2
            )
        return self._wirings[spacing].to_blocks(inputs)

    def _respace(
        self, value: np.ndarray, saved: dict[int, np.ndarray], before: int, spacing: int, times: Any
    ) -> np.ndarray:
        """Move states or their tangents up or down the pyramid."""
        if spacing > before:
            saved[before] = value
            return times(self._poolings[before], value)
        return (
            MERGE_GAIN * (times(4 * self._poolings[spacing].T, value) + saved[spacing]) if spacing < before else value
        )

    def forward(
        self,
        weights: np.ndarray,
        inputs: np.ndarray,
        state: np.ndarray | None = None,
        watch: Callable[..., None] | None = None,
    ) -> np.ndarray:
        cell, finest = self._network.cell, self._wirings[1]
        self._layers = self._places.fill(weights)
        self._inputs = {spacing: self._windows(inputs, spacing) for spacing in self._wirings}
        if state is not None and state.shape != (self._shape[0], cell.size, *self._cells):
            raise InputError(f"state has shape {state.shape}; give {(self._shape[0], cell.size, *self._cells)}")
        now = (
            finest.zeros(cell.size) + np.float32(self._network.initial_state)
            if state is None
            else finest.to_blocks(state[:, None])[0]
        )
        outputs = finest.zeros(self._shape[1], cell.outputs)
        saved: dict[int, np.ndarray] = {}
        self._record = []
        for step in self._steps():
            time, layer, before, spacing = step
            wiring = self._wirings[spacing]
            now = self._respace(now, saved, before, spacing, _times_blocks)
            after = outputs[time] if layer == _READOUT else np.empty_like(now)
            wires = wiring.unlinked if layer == _READOUT else wiring.wires
            arrays = (self._inputs[spacing][time].ravel(), now.ravel(), after.ravel())
            passes.forward(self._layers[layer], wires, *arrays)
            if self._keep:
                self._record.append((step, wires, arrays))
            if watch:
                watch(step, wires, arrays)
            now = now if layer == _READOUT else after
        self._last = now
        return self._untimed(finest.from_blocks(outputs))

    def _untimed(self, values: np.ndarray) -> np.ndarray:
        return values if self._timed else values[:, 0]

    def last_state(self) -> np.ndarray:
        return self._wirings[1].from_blocks(self._last[None])[:, 0]

    def backward(self, errors: np.ndarray) -> np.ndarray:
        by_outputs = self._wirings[1].to_blocks(errors.reshape(self._shape))
        gradients = [Weights(*(np.zeros(part.shape, np.float32) for part in layer)) for layer in self._places.layers]
        by_state = np.zeros_like(self._last)
        by_saved: dict[int, np.ndarray] = {}
        for (time, layer, before, spacing), wires, arrays in reversed(self._record):
            by_after = by_outputs[time] if layer == _READOUT else by_state
            by_state = by_state if layer == _READOUT else np.zeros_like(by_state)
            passes.backward(self._layers[layer], wires, *arrays, by_after.ravel(), by_state.ravel(), gradients[layer])
            if spacing > before:
                by_state = _times_blocks(self._poolings[before].T, by_state) + by_saved.pop(before)
            elif spacing < before:
                by_saved[spacing] = MERGE_GAIN * by_state
                by_state = _times_blocks(4 * self._poolings[spacing], by_saved[spacing])
        gradient = np.zeros(self._network.layout.size + 1)
        for places, values in zip(self._places.layers, gradients, strict=True):
            for part, value in zip(places, values, strict=True):
                gradient[part] += value  # Within a part only -1 repeats, and that entry is dropped.
        return gradient[:-1]

    def jacobian(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cell, finest = self._network.cell, self._wirings[1]
        width, lanes = -(-len(weights) // LANES) * LANES, finest.blocks * LANES
        of_outputs = np.empty((self._shape[1], lanes, cell.outputs * width), np.float32)
        of_state, spare = (aligned_zeros(lanes * cell.size * width).reshape(lanes, -1) for _ in range(2))
        saved: dict[int, np.ndarray] = {}

        def carry(step: tuple[int, int, int, int], wires: Any, arrays: tuple[np.ndarray, ...]) -> None:
            nonlocal of_state, spare
            time, layer, before, spacing = step
            if spacing != before:
                of_state = self._respace(of_state, saved, before, spacing, lambda matrix, values: matrix @ values)
                spare = np.empty_like(of_state)
            of_after = of_outputs[time] if layer == _READOUT else spare
            passes.tangents(
                self._layers[layer], wires, self._places.layers[layer], *arrays, of_state.ravel(), of_after.ravel()
            )
            if layer != _READOUT:
                of_state, spare = spare, of_state

        outputs = self.forward(weights, inputs, watch=carry)
        rows = of_outputs.reshape(-1, lanes, cell.outputs, width)[:, finest.lanes, :, : len(weights)]
        return outputs, rows.transpose(1, 0, 3, 2, 4).reshape(*outputs.shape, -1)


def _times_blocks(matrix: Any, blocks: np.ndarray) -> np.ndarray:
    """A matrix over lanes, times values in blocks."""
    planes = blocks.shape[1]
    product = matrix @ blocks.transpose(0, 2, 1).reshape(-1, planes)
    return np.ascontiguousarray(product.reshape(-1, LANES, planes).transpose(0, 2, 1))
