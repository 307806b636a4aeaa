"""The fuzzy neuron of Doudkin and Vatkin (2008). Arrays are (..., rows, columns, planes), with values from 0 to 255."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import ndimage

from ommatid.network.kernels.compiler import kernel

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
    """The lowest and highest weights that equation (4) accepts at each place. Each side loses ``radius`` pixels."""
    size, inner = (
        (2 * radius + 1,) * 2,
        np.s_[..., radius : inputs.shape[-3] - radius, radius : inputs.shape[-2] - radius, :],
    )
    low, high = (pool(inputs, size, axes=(-3, -2))[inner] for pool in (ndimage.minimum_filter, ndimage.maximum_filter))
    near, values = max(0, int(np.ceil(brightness)) - 1), inputs[inner].astype(np.int16)
    return np.array(
        [np.minimum(low, (values - near).clip(0)), np.maximum(high, (values + near).clip(0, 255))], np.uint8
    )


def differences(bounds: Array, weights: Array, step: int = 1) -> Array:
    """fd, equation (5), of each weight matrix at each place of each `envelope`: (inputs, rows, columns, weights)."""
    low, high = np.ascontiguousarray(bounds).reshape(*bounds.shape[:3], -1)
    places = (np.subtract(bounds.shape[2:4], weights.shape[1:3]) // step) + 1
    counts = np.zeros((len(low), *places, len(weights)), np.float32)
    _count_outside(
        low,
        high,
        np.ascontiguousarray(weights, np.uint8).reshape(*weights.shape[:2], -1),
        step,
        bounds.shape[4],
        counts,
    )
    return counts * np.float32(100 / weights[0].size)


@kernel
def _count_outside(low: Array, high: Array, weights: Array, step: int, planes: int, counts: Array) -> None:
    """Long rows are vectorised along the row; short ones across the neurons."""
    neurons, lines, length = weights.shape
    across, tally = np.ascontiguousarray(weights.transpose(1, 2, 0)), np.zeros(neurons, np.uint16)
    for view in range(len(low)):
        for row in range(counts.shape[1]):
            for column in range(counts.shape[2]):
                for line in range(lines):
                    below, above = (
                        low[view, row * step + line, column * step * planes :],
                        high[view, row * step + line, column * step * planes :],
                    )
                    if length < neurons:
                        tally[:] = 0
                        for at in range(length):
                            least, most, own = below[at], above[at], across[line, at]
                            for neuron in range(neurons):
                                tally[neuron] += np.uint16((own[neuron] < least) | (own[neuron] > most))
                    else:
                        for neuron in range(neurons):
                            outside, own = np.uint16(0), weights[neuron, line]
                            for at in range(length):
                                outside = np.uint16(outside + ((own[at] < below[at]) | (own[at] > above[at])))
                            tally[neuron] = outside
                    for neuron in range(neurons):
                        counts[view, row, column, neuron] += tally[neuron]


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
                low, high = (
                    min(low, examples[t, y + dy, x + dx, plane]),
                    max(high, examples[t, y + dy, x + dx, plane]),
                )
            weight = weights[y, x, plane]
            if not low <= weight <= high:  # The nearest value is then an end of the envelope.
                weights[y, x, plane] = (weight * t + (low if weight < low else high)) / (t + 1)


@dataclass(frozen=True, eq=False)
class FuzzyLayer:
    """Groups of neurons, one for each of ``weights`` (groups, rows, columns, planes). A neuron gives 100 - fd."""

    weights: Array
    radius: int
    brightness: float

    def __call__(self, inputs: Array, step: int = 1) -> Array:
        return 100 - differences(envelope(inputs, self.radius, self.brightness), self.weights, step)


@dataclass(frozen=True, eq=False)
class FuzzyFeatures:
    """The hidden layers, of which there may be any number."""

    layers: tuple[FuzzyLayer, ...]
    cell: ClassVar[int] = 1

    @property
    def field(self) -> int:
        return 1 + sum(layer.weights.shape[1] - 1 + 2 * layer.radius for layer in self.layers)

    def __call__(self, views: Array) -> Array:
        planes = np.rint(views[:, 0, :, :, None]).clip(0, 255).astype(np.uint8)
        for layer in self.layers:
            planes = np.rint(layer(planes)).astype(np.uint8)
        return planes


@dataclass(frozen=True, eq=False)
class FuzzyOutput:
    """The last layer. A window scores as its best group does."""

    layer: FuzzyLayer
    step: ClassVar[int] = 2
    least: ClassVar[float] = 50.0

    @property
    def cells(self) -> tuple[int, ...]:
        return tuple(side + 2 * self.layer.radius for side in self.layer.weights.shape[1:3])

    def __call__(self, features: Array) -> Array:
        return self.layer(features[None], self.step)[0].max(axis=2)

    def corrections(self, windows: Array) -> Array:
        return np.zeros((len(windows), 4))
