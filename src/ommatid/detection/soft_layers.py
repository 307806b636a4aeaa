"""The default layers: the paper's difference made soft, its envelope as pooling, and a trained last neuron."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.compiled.vectors import (
    LANES,
    absolute,
    aligned_zeros,
    load,
    multiply_add,
    splat,
    store,
    total,
    where_greater,
)

Array = np.ndarray
PATCH, PROTOTYPES = 5, LANES
# Patches with less contrast than this are not stretched to full contrast.
_FAINT = 0.5
_EXTREMES_GAIN, _COLOUR_GAIN = 0.3, 0.3


def normalised_patches(patches: Array) -> Array:
    """Normalise rows of 25 values as the first layer does."""
    return (patches - patches.mean(axis=-1, keepdims=True)) / np.sqrt(patches.var(axis=-1, keepdims=True) + _FAINT**2)


@dataclass(frozen=True, eq=False)
class SoftFeatures:
    """At every second pixel, plane k is by how much prototype k is nearer the 5x5 patch than they are on average.

    A cell of 4x4 pixels takes each plane's maximum over 8x8, the extremes of grey there, and the mean of any colours.
    """

    prototypes: Array
    cell: ClassVar[int] = 4
    field: ClassVar[int] = 11

    def __call__(self, views: Array) -> Array:
        count, planes, rows, columns = views.shape
        features = np.empty((count, (rows - 7) // 4, (columns - 7) // 4, PROTOTYPES + 1 + planes), np.float32)
        _features(np.ascontiguousarray(views), np.ascontiguousarray(self.prototypes.T, np.float32).ravel(), features)
        return features


@kernel
def _features(views: Array, prototypes: Array, features: Array) -> None:
    """Compute the features, with the 16 prototypes as one vector.

    Blocks of 2x2 samples are pooled, and a cell is 2x2 blocks.
    """
    _, rows, columns, depth = features.shape
    blocks = aligned_zeros(2 * (columns + 1) * LANES)
    extras = np.zeros((2, columns + 1, 4), np.float32)
    flat, zero, share = features.ravel(), splat(0.0), np.float32(1 / PATCH**2)
    for view in range(len(views)):
        grey = views[view, 0]
        for row in range(rows + 1):
            for column in range(columns + 1):
                most = zero
                for top in range(4 * row, 4 * row + 4, 2):
                    for left in range(4 * column, 4 * column + 4, 2):
                        mean = power = np.float32(0)
                        for y in range(PATCH):
                            line = grey[np.uintp(top + y)]
                            a = line[np.uintp(left)]
                            b = line[np.uintp(left + 1)]
                            c = line[np.uintp(left + 2)]
                            d, e = line[np.uintp(left + 3)], line[np.uintp(left + 4)]
                            mean = mean + (a + b + (c + d) + e)
                            power = power + (a * a + b * b + (c * c + d * d) + e * e)
                        mean *= share
                        gain = np.float32(1) / np.sqrt(power * share - mean * mean + np.float32(_FAINT**2))
                        scale, offset, distance = splat(gain), splat(-mean * gain), zero
                        for y in range(PATCH):
                            along = zero
                            for x in range(PATCH):
                                value = multiply_add(splat(grey[np.uintp(top + y), np.uintp(left + x)]), scale, offset)
                                along = along + absolute(value - load(prototypes, (y * PATCH + x) * LANES))
                            distance = distance + along
                        nearer = (splat(total(distance) / np.float32(LANES)) - distance) * splat(share)
                        most = where_greater(nearer, most, nearer, most)
                store(blocks, (row % 2 * (columns + 1) + column) * LANES, most)
                high = low = grey[4 * row + 2, 4 * column + 2]
                for y in range(4 * row + 2, 4 * row + 5):
                    for x in range(4 * column + 2, 4 * column + 5):
                        high = max(high, grey[np.uintp(y), np.uintp(x)])
                        low = min(low, grey[np.uintp(y), np.uintp(x)])
                extras[row % 2, column, 0], extras[row % 2, column, 1] = high, low
                for plane in range(1, views.shape[1]):
                    extras[row % 2, column, 1 + plane] = views[view, plane, 4 * row + 3, 4 * column + 3]
            for column in range(columns if row else 0):
                at, most = ((view * rows + row - 1) * columns + column) * depth, zero
                for block in (column, column + 1, columns + 1 + column, columns + 2 + column):
                    most = where_greater(load(blocks, block * LANES), most, load(blocks, block * LANES), most)
                store(flat, at, most)
                for k in range(depth - LANES):
                    a = extras[0, column, k]
                    b = extras[0, column + 1, k]
                    c = extras[1, column, k]
                    d = extras[1, column + 1, k]
                    pooled = (
                        max(a, b, c, d) if k == 0 else min(a, b, c, d) if k == 1 else (a + b + c + d) / np.float32(4)
                    )
                    flat[at + LANES + k] = pooled * np.float32(_EXTREMES_GAIN if k < 2 else _COLOUR_GAIN)


@dataclass(frozen=True, eq=False)
class LinearOutput:
    """``weights`` (5, rows, columns, features) and ``biases`` (5) give the score, and then the four corrections."""

    weights: Array
    biases: Array
    step: ClassVar[int] = 1
    least: ClassVar[float] = -1.0

    @property
    def cells(self) -> tuple[int, ...]:
        return self.weights.shape[1:3]

    def __call__(self, features: Array) -> Array:
        lines = self.weights[0].reshape(self.cells[0], -1)
        lines = np.pad(lines, [(0, 0), (0, -lines.shape[1] % LANES)]).astype(np.float32)
        scores = np.empty(np.subtract(features.shape[:2], self.cells) + 1, np.float32)
        # The zero weights that fill the last vector reach past the last window.
        _scores(
            np.concatenate([features.ravel(), np.zeros(LANES, np.float32)]),
            features.shape[1],
            features.shape[2],
            lines,
            scores,
        )
        return scores + np.float32(self.biases[0])

    def corrections(self, windows: Array) -> Array:
        return np.tensordot(windows, self.weights[1:], ([1, 2, 3], [1, 2, 3])) + self.biases[1:]


@kernel
def _scores(features: Array, width: int, depth: int, lines: Array, scores: Array) -> None:
    weights, length = lines.ravel(), lines.shape[1]
    for row in range(scores.shape[0]):
        for column in range(scores.shape[1]):
            whole = splat(0.0)
            for line in range(len(lines)):
                start, part = ((row + line) * width + column) * depth, splat(0.0)
                for at in range(0, length, LANES):
                    part = multiply_add(load(features, start + at), load(weights, line * length + at), part)
                whole = whole + part
            scores[row, column] = total(whole)
