"""Drives the general kernel through a program's steps, for one time after another.

Names that start with ``by_`` are derivatives of the loss by something. Those that start with
``of_`` are derivatives of something by all the weights.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ommatid.compiled.vectors import LANES, aligned_zeros
from ommatid.errors import InputError
from ommatid.images.tiles import round_up
from ommatid.network.kernels import general_passes as passes
from ommatid.network.kernels.layers import layer_places
from ommatid.network.kernels.wiring import Wires, make_wiring
from ommatid.network.program import MERGE_GAIN, Merge, Pool, Program, Readout, Step, Update
from ommatid.network.windows import with_windows


class _Call(NamedTuple):
    """One call of the forward kernel: the layer's number, and its flat arrays. The derivatives need them again."""

    layer: int
    wires: Wires
    inputs: np.ndarray
    before: np.ndarray
    after: np.ndarray


class _Record(NamedTuple):
    """A step that was taken. Pooling and merging are linear, so they leave no ``call``."""

    time: int
    step: Step
    call: _Call | None


class GeneralTape:
    """Forward pass, BPTT and Jacobian for inputs of one ``shape``. Unless ``keep``, past states are dropped."""

    def __init__(self, program: Program, shape: tuple[int, ...], *, keep: bool) -> None:
        self._program = program
        self._keep = keep
        self._places = layer_places(program)

        axes = program.lattice.axes
        self._has_time_axis = len(shape) - axes == 3
        self._batch = shape[0]
        self._times = shape[1] if self._has_time_axis else 1
        self._cells = shape[-axes:]

        self._wirings = {}
        for spacing in program.levels:
            cells = tuple(side // spacing for side in self._cells)
            self._wirings[spacing] = make_wiring(program.lattice, self._batch, cells)
        self._finest = self._wirings[1]

        # Sparse matrices over lanes, by the spacing that they lead to.
        self._averaging = {}
        self._repeating = {}
        for fine, coarse in pairwise(program.levels):
            self._averaging[coarse] = self._wirings[fine].pooling(self._wirings[coarse])
            self._repeating[fine] = 4 * self._averaging[coarse].T

    def forward(self, weights: np.ndarray, inputs: np.ndarray, state: np.ndarray | None = None) -> np.ndarray:
        """Return the outputs, starting from ``state`` or else from the program's initial state."""
        self._records = [record for record in self._take_steps(weights, inputs, state) if self._keep]
        return self._last_outputs()

    def last_state(self) -> np.ndarray:
        """Return the state that the last forward pass left, as (batch, nodes, cells...)."""
        return self._finest.from_blocks(self._state[None])[:, 0]

    def states(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return the state after each update, as (batch, [time,] iterations, nodes, cells...). Coarse cells repeat."""
        states = []
        for _, step, call in self._take_steps(weights, inputs, None):
            if call is not None and isinstance(step, Update):
                wiring = self._wirings[step.spacing]
                state = wiring.from_blocks(call.after.reshape(1, wiring.blocks, -1, LANES))[:, 0]
                for axis in range(2, state.ndim):
                    state = state.repeat(step.spacing, axis)
                states.append(state)
        by_time = np.stack(states, axis=1).reshape(self._batch, self._times, -1, *states[0].shape[1:])
        return by_time if self._has_time_axis else by_time[:, 0]

    def backward(self, errors: np.ndarray) -> np.ndarray:
        """Return the gradient of ``sum(errors * outputs)`` by the weights, for the last forward pass."""
        by_outputs = self._finest.to_blocks(self._with_time_axis(errors))
        by_state = np.zeros_like(self._state)
        by_stack: list[np.ndarray] = []
        gradients = self._places.zero_gradients()

        for time, step, call in reversed(self._records):
            if call is not None:
                if isinstance(step, Readout):
                    by_after = by_outputs[time]
                else:
                    by_after = by_state
                    by_state = np.zeros_like(by_after)
                layer = self._layers[call.layer]
                arrays = (call.inputs, call.before, call.after, by_after.ravel(), by_state.ravel())
                passes.backward(layer, call.wires, *arrays, gradients[call.layer])
            elif isinstance(step, Pool):
                by_state = _times_blocks(self._averaging[step.spacing].T, by_state) + by_stack.pop()
            else:
                by_sum = MERGE_GAIN * by_state
                by_stack.append(by_sum)
                by_state = _times_blocks(self._repeating[step.spacing].T, by_sum)
        return self._places.flat_gradient(gradients)

    def jacobian(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs and their derivatives by the weights, which are carried forward beside the states."""
        cell = self._program.cell
        lanes = self._finest.blocks * LANES
        width = round_up(len(weights), LANES)
        of_outputs = np.empty((self._times, lanes, cell.outputs * width), np.float32)
        of_state = aligned_zeros(lanes * cell.size * width).reshape(lanes, -1)
        # Two arrays take turns to hold the derivatives of the last state and of the next.
        spare = aligned_zeros(of_state.size).reshape(lanes, -1)
        of_stack = []

        for time, step, call in self._take_steps(weights, inputs, None):
            if call is not None:
                of_after = of_outputs[time] if isinstance(step, Readout) else spare
                layer = self._layers[call.layer]
                places = self._places.layers[call.layer]
                arrays = (call.inputs, call.before, call.after, of_state.ravel(), of_after.ravel())
                passes.tangents(layer, call.wires, places, *arrays)
                if isinstance(step, Update):
                    of_state, spare = spare, of_state
                continue
            if isinstance(step, Pool):
                of_stack.append(of_state)
                of_state = self._averaging[step.spacing] @ of_state
            else:
                of_state = MERGE_GAIN * (self._repeating[step.spacing] @ of_state + of_stack.pop())
            spare = np.empty_like(of_state)

        outputs = self._last_outputs()
        by_lane = of_outputs.reshape(self._times, lanes, cell.outputs, width)
        by_cell = by_lane[:, self._finest.lanes, :, : len(weights)]
        # From (time, batch, cells, outputs, weights) to the outputs' order.
        return outputs, by_cell.transpose(1, 0, 3, 2, 4).reshape(*outputs.shape, -1)

    def _take_steps(self, weights: np.ndarray, inputs: np.ndarray, start: np.ndarray | None) -> Iterator[_Record]:
        """Run the forward pass, and yield after each step."""
        self._layers = self._places.fill(weights)
        self._outputs = self._finest.zeros(self._times, self._program.cell.outputs)
        columns = {spacing: self._input_columns(inputs, spacing) for spacing in self._wirings}
        state = self._first_state(start)
        stack = []

        for time in range(self._times):
            for step in self._program.steps:
                call = None
                match step:
                    case Pool(spacing):
                        stack.append(state)
                        state = _times_blocks(self._averaging[spacing], state)
                    case Merge(spacing):
                        state = MERGE_GAIN * (_times_blocks(self._repeating[spacing], state) + stack.pop())
                    case Update(spacing):
                        before = state
                        state = np.empty_like(before)
                        call = self._call(step, self._wirings[spacing].wires, columns[spacing][time], before, state)
                    case Readout():
                        call = self._call(step, self._finest.unlinked, columns[1][time], state, self._outputs[time])
                yield _Record(time, step, call)
        self._state = state

    def _call(
        self, step: Update | Readout, wires: Wires, inputs: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> _Call:
        """Fill ``after`` by the forward kernel."""
        call = _Call(self._places.index(step), wires, inputs.ravel(), before.ravel(), after.ravel())
        passes.forward(self._layers[call.layer], wires, call.inputs, call.before, call.after)
        return call

    def _first_state(self, state: np.ndarray | None) -> np.ndarray:
        """Return the given state, or the program's initial one, in blocks."""
        nodes = self._program.cell.size
        if state is None:
            return self._finest.zeros(1, nodes)[0] + np.float32(self._program.initial_state)
        wanted = (self._batch, nodes, *self._cells)
        if state.shape != wanted:
            raise InputError(f"state has shape {state.shape}; give {wanted}")
        return self._finest.to_blocks(state[:, None])[0]

    def _input_columns(self, inputs: np.ndarray, spacing: int) -> np.ndarray:
        """Return what the matrix's input columns multiply at one spacing, as (times, blocks, columns, 16)."""
        cell = self._program.cell
        wiring = self._wirings[spacing]
        planes = self._with_time_axis(inputs)
        if spacing > 1:
            rows, columns = wiring.shape
            squares = planes.reshape(*planes.shape[:3], rows, spacing, columns, spacing)
            planes = squares.mean(axis=(4, 6))
        return wiring.to_blocks(with_windows(planes, cell))

    def _with_time_axis(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self._batch, self._times, -1, *self._cells)

    def _last_outputs(self) -> np.ndarray:
        outputs = self._finest.from_blocks(self._outputs)
        return outputs if self._has_time_axis else outputs[:, 0]


def _times_blocks(matrix: Any, blocks: np.ndarray) -> np.ndarray:
    """Multiply values of shape (blocks, planes, 16) by a sparse matrix over their lanes."""
    planes = blocks.shape[1]
    by_lane = blocks.transpose(0, 2, 1).reshape(-1, planes)
    product = (matrix @ by_lane).reshape(-1, LANES, planes)
    return np.ascontiguousarray(product.transpose(0, 2, 1))
