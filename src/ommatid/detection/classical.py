"""The S and C neurons of Fukushima's neocognitron, which the fuzzy neuron replaces. Arrays are as in `fuzzy`."""

from dataclasses import dataclass

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.compiled.vectors import BYTES

Array = np.ndarray
# The alpha of a C neuron's x / (alpha + x).
_SATURATION = 0.5


@dataclass(frozen=True, eq=False)
class ClassicalLayer:
    """A layer of S neurons, one group for each of ``weights``, and the layer of C neurons that blurs it.

    A trained S neuron's excitation over its shunting inhibition is the cosine between its weights and its
    inputs. It fires by how far that exceeds the ``selectivity``, which is Fukushima's r / (1 + r). A C neuron
    sums the S neurons within ``radius``, with weights that fall off from the centre, and saturates at 100.
    """

    weights: Array
    radius: int
    selectivity: float

    def __str__(self) -> str:
        return f"{len(self.weights)} groups of S and C neurons with R {self.radius}, selectivity {self.selectivity:.4f}"

    def __call__(self, inputs: Array, step: int = 1) -> Array:
        return self._respond(inputs, step, 0.0, np.float32)

    def rounded(self, inputs: Array) -> Array:
        """Return its outputs as bytes, which the next layer takes."""
        return self._respond(inputs, 1, 0.5, np.uint8)

    def _respond(self, inputs: Array, step: int, offset: float, dtype: type) -> Array:
        simple = cosines(inputs, self.weights)
        along = self.radius + 1 - np.abs(np.arange(-self.radius, self.radius + 1))
        blur = np.outer(along, along) / along.sum() ** 2
        places = (np.subtract(simple.shape[1:3], len(blur)) // step) + 1
        result: Array = np.empty((len(inputs), *places, len(self.weights)), dtype)
        _fire(simple.ravel(), np.float32(self.selectivity))
        _blur(simple, blur.astype(np.float32), step, np.float32(offset), result)
        return result


def cosines(inputs: Array, weights: Array) -> Array:
    """Between each weight matrix and the inputs at each place: (inputs, rows, columns, weights)."""
    count, rows, _, planes = inputs.shape
    places = np.subtract(inputs.shape[1:3], weights.shape[1:3]) + 1
    result = np.empty((count, *places, len(weights)), np.float32)
    lines = np.require(weights, np.uint8, ["C", "W"]).reshape(*weights.shape[:2], -1)
    gains = 1 / np.linalg.norm(lines.reshape(len(lines), -1).astype(np.float32), axis=1).clip(1)
    _cosines(np.require(inputs, np.uint8, ["C", "W"]).reshape(count, rows, -1), lines, gains, planes, result)
    return result


@kernel
def _cosines(inputs: Array, weights: Array, gains: Array, planes: int, result: Array) -> None:
    """Compute the cosines. Long lines are vectorised along the line, and short ones across the neurons."""
    neurons, lines, length = weights.shape
    across = np.ascontiguousarray(weights.transpose(1, 2, 0)).astype(np.float32)
    for view, row, column in np.ndindex(result.shape[0], result.shape[1], result.shape[2]):
        sums = result[view, row, column]
        sums[:] = 0
        squares = np.float32(0)
        for line in range(lines):
            seen = inputs[view, row + line, column * planes : column * planes + length]
            if length < BYTES:
                for at in range(length):
                    value = np.float32(seen[at])
                    of_neurons = across[line, at]
                    squares += value * value
                    for neuron in range(neurons):
                        sums[neuron] += value * of_neurons[neuron]
                continue
            squares += np.float32(_dot(seen, seen))
            for neuron in range(neurons):
                sums[neuron] += np.float32(_dot(seen, weights[neuron, line]))
        inhibition = np.float32(1) / np.sqrt(max(squares, np.float32(1)))
        for neuron in range(neurons):
            sums[neuron] *= inhibition * gains[neuron]


@kernel
def _dot(first: Array, second: Array) -> int:
    total = np.uint32(0)
    for at in range(len(first)):
        # Narrowing each step keeps the sum in 32-bit lanes.
        total = np.uint32(total + np.uint32(first[at]) * np.uint32(second[at]))
    return int(total)


@kernel
def _fire(cosine: Array, selectivity: float) -> None:
    gain = np.float32(1) / (np.float32(1) - selectivity)
    for at in range(len(cosine)):
        cosine[at] = max(np.float32(0), cosine[at] - selectivity) * gain


@kernel
def _blur(simple: Array, blur: Array, step: int, offset: float, result: Array) -> None:
    neurons = result.shape[3]
    sums = np.empty(neurons, np.float32)
    full = np.float32(100 * (1 + _SATURATION))
    for view, row, column in np.ndindex(result.shape[0], result.shape[1], result.shape[2]):
        sums[:] = 0
        for down, right in np.ndindex(blur.shape):
            fired = simple[view, row * step + down, column * step + right]
            share = blur[down, right]
            for neuron in range(neurons):
                sums[neuron] += share * fired[neuron]
        target = result[view, row, column]
        for neuron in range(neurons):
            target[neuron] = offset + full * sums[neuron] / (np.float32(_SATURATION) + sums[neuron])
