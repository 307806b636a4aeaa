"""A program's flat weights as the layers of the general kernel."""

from functools import lru_cache

import numpy as np

from ommatid.compiled.vectors import SMALLEST_GAIN
from ommatid.network.cell import ACTIVATIONS
from ommatid.network.kernels.general_passes import IDENTITY, Layer, Weights
from ommatid.network.program import Program, Readout, Update

# The place of an entry that is no weight. It indexes a spare value after the last weight.
_NO_WEIGHT = -1


class LayerPlaces:
    """Where each layer's weights lie in the flat vector.

    There is a layer for each iteration, or one for all if they share all their weights. The read-out comes last.
    """

    def __init__(self, program: Program) -> None:
        self._cell = cell = program.cell
        self._size = program.layout.size
        sets = program.lattice.weight_sets

        # Masked entries come out as 0, so counting from 1 and subtracting 1 leaves _NO_WEIGHT there.
        counted = program.layout.split(np.arange(1, self._size + 1))
        places = {name: (matrix - 1).reshape(-1, *matrix.shape[-2:]) for name, matrix in counted.items()}
        matrices = np.split(places["cell"], program.matrix_count)

        layers = []
        self._has_one_layer = not cell.per_iteration and program.matrix_count == 1
        self._matrices = (0,) if self._has_one_layer else program.matrices
        for iteration, number in enumerate(self._matrices):
            column = iteration if cell.per_iteration else 0
            layers.append(Weights(matrices[number], places["bias"][..., column], places["gain"][..., column]))

        # As a layer, the read-out has columns for its own earlier rows, and a gain. It uses neither.
        unused = np.full((sets, cell.outputs, cell.outputs), _NO_WEIGHT)
        matrix = np.concatenate([places["readout"][..., :-1], unused], axis=2)
        layers.append(Weights(matrix, bias=places["readout"][..., -1], gain=unused[..., 0]))

        self.layers = [Weights(*map(np.ascontiguousarray, layer)) for layer in layers]
        self._cell_spans = _free_spans(self.layers[0].matrix[0])
        self._readout_spans = _free_spans(self.layers[-1].matrix[0])

    def index(self, step: Update | Readout) -> int:
        """Return which layer a step uses."""
        if isinstance(step, Readout):
            return len(self.layers) - 1
        return 0 if self._has_one_layer else step.iteration

    def fill(self, weights: np.ndarray) -> list[Layer]:
        """Return the layers with these flat weights. Where there is no weight, a gain is 1 and all else is 0."""
        cell = self._cell
        values = np.append(weights, 0).astype(np.float32)
        gains = np.where(np.abs(values) < SMALLEST_GAIN, np.float32(SMALLEST_GAIN), values)
        gains[_NO_WEIGHT] = 1

        *iterations, readout = self.layers
        matrices = {number: values[iterations[self._matrices.index(number)].matrix] for number in set(self._matrices)}
        layers = [
            Layer(
                matrix=matrices[number],
                bias=values[places.bias],
                gain=gains[places.gain],
                spans=self._cell_spans,
                inputs=cell.input_columns,
                connectors=cell.connectors,
                first_connector=cell.first_connector,
                size=cell.size,
                activation=ACTIVATIONS.index(cell.activation),
            )
            for number, places in zip(self._matrices, iterations, strict=True)
        ]
        last = Layer(
            matrix=values[readout.matrix],
            bias=values[readout.bias],
            gain=gains[readout.gain],
            spans=self._readout_spans,
            inputs=cell.input_columns if cell.shortcut else 0,
            connectors=0,
            first_connector=0,
            size=cell.size,
            activation=IDENTITY,
        )
        return [*layers, last]

    def zero_gradients(self) -> list[Weights]:
        """Return zeros for each layer, which the backward pass adds to."""
        return [Weights(*(np.zeros(part.shape, np.float32) for part in layer)) for layer in self.layers]

    def flat_gradient(self, gradients: list[Weights]) -> np.ndarray:
        """Return the layers' gradients, summed into one flat vector."""
        total = np.zeros(self._size + 1)
        for layer_places, layer_gradient in zip(self.layers, gradients, strict=True):
            for places, values in zip(layer_places, layer_gradient, strict=True):
                # Within one array only _NO_WEIGHT repeats, and that entry is dropped.
                total[places] += values
        return total[:_NO_WEIGHT]


def _free_spans(places: np.ndarray) -> np.ndarray:
    """Return, for each row of a matrix of places, the start and the stop of the columns that hold weights."""
    free = places != _NO_WEIGHT
    starts = free.argmax(axis=1)
    stops = free.shape[1] - free[:, ::-1].argmax(axis=1)
    return np.column_stack([starts, stops])


layer_places = lru_cache(maxsize=16)(LayerPlaces)
