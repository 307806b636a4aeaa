"""The fuzzy neuron of Doudkin and Vatkin (2008). Arrays are (items, rows, columns, planes) of bytes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.compiled.vectors import BYTES, count_outside
from ommatid.detection.classical import ClassicalLayer

Array = np.ndarray


def brightness_range(examples: Array) -> float:
    """B, equation (7): the examples' mean absolute deviation from their mean."""
    return float(np.abs(examples - examples.mean(axis=0)).mean())


def jump_frequency(examples: Array, brightness: float) -> Array:
    """F: for each example, the share of neighbouring pixels that differ by at least B."""
    jumps = [np.abs(np.diff(examples.astype(np.int16), axis=axis)) >= brightness for axis in (1, 2)]
    return np.add(*(jump.sum(axis=(1, 2, 3)) for jump in jumps)) / max(1, sum(jump[0].size for jump in jumps))


def shift_range(examples: Array, brightness: float) -> int:
    """R, equation (8)."""
    return round(0.3 / max(float(jump_frequency(examples, brightness).mean()), 1e-3))


def envelope(inputs: Array, radius: int, brightness: float) -> Array:
    """Return the lowest and highest weights that equation (4) accepts at each place.

    Each side loses ``radius`` pixels.
    """
    count, rows, columns, planes = inputs.shape
    bounds = np.empty((2, count, rows - 2 * radius, (columns - 2 * radius) * planes), np.uint8)
    near = min(255, max(0, int(np.ceil(brightness)) - 1))
    _envelope(np.require(inputs, np.uint8, ["C", "W"]).reshape(count, rows, -1), radius, planes, near, bounds)
    return bounds.reshape(*bounds.shape[:3], -1, planes)


@kernel
def _envelope(inputs: Array, radius: int, planes: int, near: int, bounds: Array) -> None:
    for view, row in np.ndindex(bounds.shape[1], bounds.shape[2]):
        low = bounds[0, view, row]
        high = bounds[1, view, row]
        centre = inputs[view, row + radius, radius * planes :]
        for at in range(len(low)):
            low[at], high[at] = max(centre[at] - near, 0), min(centre[at] + near, 255)
        for dy, dx in np.ndindex(2 * radius + 1, 2 * radius + 1):
            shifted = inputs[view, row + dy, dx * planes :]
            for at in range(len(low)):
                low[at], high[at] = min(low[at], shifted[at]), max(high[at], shifted[at])


def differences(bounds: Array, weights: Array, step: int = 1) -> Array:
    """Return the fd (5) of each weight matrix at each place of each `envelope`: (inputs, rows, columns, weights)."""
    return _scaled_counts(bounds, weights, step, 0.0, 100.0, np.float32)


def _scaled_counts(bounds: Array, weights: Array, step: int, offset: float, gain: float, dtype: type) -> Array:
    """Return ``offset + gain * the share of the weights that lie outside the bounds``."""
    low, high = np.ascontiguousarray(bounds).reshape(*bounds.shape[:3], -1)
    places = (np.subtract(bounds.shape[2:4], weights.shape[1:3]) // step) + 1
    result: Array = np.empty((len(low), *places, len(weights)), dtype)
    lines = np.require(weights, np.uint8, ["C", "W"]).reshape(*weights.shape[:2], -1)
    _count_outside(low, high, lines, step, bounds.shape[4], offset, gain / weights[0].size, result)
    return result


@kernel
def _count_outside(
    low: Array, high: Array, weights: Array, step: int, planes: int, offset: float, gain: float, result: Array
) -> None:
    """Long lines of weights are vectorised along the line; short ones across the neurons."""
    neurons, lines, length = weights.shape
    across = np.ascontiguousarray(weights.transpose(1, 2, 0))
    tally = np.empty(result.shape[2:], np.int32)
    for view, row in np.ndindex(result.shape[0], result.shape[1]):
        tally[:] = 0
        for line in range(lines):
            below, above = low[view, row * step + line], high[view, row * step + line]
            for column in range(len(tally)):
                start, counts = column * step * planes, tally[column]
                if length < BYTES:
                    for at in range(length):
                        least = below[start + at]
                        most = above[start + at]
                        of_neurons = across[line, at]
                        for neuron in range(neurons):
                            counts[neuron] += (of_neurons[neuron] < least) | (of_neurons[neuron] > most)
                    continue
                for neuron in range(neurons):
                    of_neurons, last = weights[neuron, line], length - BYTES
                    outside = count_outside(of_neurons, last, below, above, start + last, -length % BYTES)
                    for at in range(0, last, BYTES):
                        outside += count_outside(of_neurons, at, below, above, start + at, 0)
                    counts[neuron] += outside
        flat, target = tally.ravel(), result[view, row].ravel()
        for at in range(len(flat)):
            target[at] = offset + gain * flat[at]


def dynamic_average(examples: Array, radius: int) -> Array:
    """Equation (6), from the first example on: a weight moves only where an example's envelope misses it."""
    weights = examples[0, radius : examples.shape[1] - radius, radius : examples.shape[2] - radius].astype(np.float32)
    _average(np.ascontiguousarray(examples, np.uint8), radius, weights)
    return np.rint(weights).astype(np.uint8)


@kernel
def _average(examples: Array, radius: int, weights: Array) -> None:
    for t in range(1, len(examples)):
        for y, x, plane in np.ndindex(weights.shape):
            low, high = 255, 0
            for dy, dx in np.ndindex(2 * radius + 1, 2 * radius + 1):
                low = min(low, examples[t, y + dy, x + dx, plane])
                high = max(high, examples[t, y + dy, x + dx, plane])
            weight = weights[y, x, plane]
            if not low <= weight <= high:  # The nearest value is then an end of the envelope.
                weights[y, x, plane] = (weight * t + (low if weight < low else high)) / (t + 1)


@dataclass(frozen=True, eq=False)
class FuzzyLayer:
    """Groups of neurons, one for each of ``weights`` (groups, rows, columns, planes). A neuron gives 100 - fd."""

    weights: Array
    radius: int
    brightness: float

    def __str__(self) -> str:
        return f"{len(self.weights)} groups with R {self.radius}, B {self.brightness:.0f}"

    def __call__(self, inputs: Array, step: int = 1) -> Array:
        return 100 - differences(envelope(inputs, self.radius, self.brightness), self.weights, step)

    def rounded(self, inputs: Array) -> Array:
        """Return its outputs as bytes, which the next layer takes."""
        return _scaled_counts(envelope(inputs, self.radius, self.brightness), self.weights, 1, 100.5, -100.0, np.uint8)


# The paper compares its neuron with the classical pair, so either can make up a network.
Layer = FuzzyLayer | ClassicalLayer


@dataclass(frozen=True, eq=False)
class FuzzyFeatures:
    """The hidden layers, of which there may be any number."""

    layers: tuple[Layer, ...]
    cell: ClassVar[int] = 1

    @property
    def field(self) -> int:
        return 1 + sum(layer.weights.shape[1] - 1 + 2 * layer.radius for layer in self.layers)

    def __call__(self, views: Array) -> Array:
        planes = np.rint(views[:, 0, :, :, None]).clip(0, 255).astype(np.uint8)
        for layer in self.layers:
            planes = layer.rounded(planes)
        return planes


@dataclass(frozen=True, eq=False)
class FuzzyOutput:
    """The last layer. A window scores as its best group does."""

    layer: Layer
    step: ClassVar[int] = 2
    least: ClassVar[float] = 50.0

    @property
    def cells(self) -> tuple[int, ...]:
        return tuple(side + 2 * self.layer.radius for side in self.layer.weights.shape[1:3])

    def __call__(self, features: Array) -> Array:
        return self.layer(features[None], self.step)[0].max(axis=2)

    def corrections(self, windows: Array) -> Array:
        return np.zeros((len(windows), 4))
