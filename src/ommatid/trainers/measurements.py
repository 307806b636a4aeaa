"""A network's outputs against targets, in blocks whose Jacobian fits in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.images.tiles import spans, tiles, with_halo
from ommatid.network import Grid, Network, Pyramid
from ommatid.network.untied import can_untie, gradient_by_cell, outputs_for_each

# The derivatives that a tile carries stay near this many floats.
_TILE_FLOATS = 2**22
# Small items are grouped up to this many, which fits in cache.
_GROUP_FLOATS = 2**18
# Up to here, starting a pass costs more than the pass.
_FEW_CELLS = 1300


@dataclass(frozen=True)
class Measurements:
    """A `Block`: the outputs for ``inputs`` against ``targets``, where ``counted``. The last two have one shape."""

    network: Network
    inputs: np.ndarray
    targets: np.ndarray
    counted: np.ndarray

    def residuals(self, weights: np.ndarray) -> np.ndarray:
        """Return the outputs minus the targets, flat."""
        # A tape gives the outputs before any hard limiter.
        outputs = self.network.tape(self.inputs.shape).forward(weights, self.inputs)
        return (outputs - self.targets)[self.counted]

    def linearise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals, and their Jacobian with a column for each weight."""
        outputs, jacobian = self.network.jacobian(weights, self.inputs)
        return (outputs - self.targets)[self.counted], jacobian[self.counted]

    def linearise_by_cell(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Do as `linearise` does, but a cell's row is its share of one backward pass in which every error is 1."""
        outputs, rows = gradient_by_cell(self.network, weights, self.inputs)
        return (outputs - self.targets)[self.counted], rows[self.counted]

    def residuals_for_each(self, weights: np.ndarray) -> np.ndarray:
        """Return a row of `residuals` for each row of ``weights``. On few cells, one pass for all is much quicker."""
        if self.targets.size > _FEW_CELLS or not can_untie(self.network, self.inputs.shape):
            return np.array([self.residuals(variant) for variant in weights])
        return (outputs_for_each(self.network, weights, self.inputs) - self.targets)[:, self.counted]

    def blocks(self, stream: int | None) -> Iterator["Measurements"]:
        """Yield one item or all, as groups of small items or as tiles of large ones."""
        chosen = self if stream is None else self._part(slice(stream, stream + 1))
        network = self.network
        axes = network.lattice.axes
        cells = self.inputs.shape[-axes:]
        times = self.inputs.shape[1] if self.inputs.ndim - axes == 3 else 1
        floats_a_cell = network.layout.size * (network.cell.size + times * network.cell.outputs)

        # The state is carried through time, and so its reach grows with it.
        halo = network.halo * times
        alignment = network.program.alignment
        affordable = int((_TILE_FLOATS / floats_a_cell) ** 0.5) - 2 * halo
        side = max(2 * halo, affordable // alignment * alignment)

        # On any other lattice, a cell may see beyond a tile's halo.
        if type(network.lattice) not in (Grid, Pyramid) or max(cells) <= side + 2 * halo:
            group = max(1, _GROUP_FLOATS // (floats_a_cell * math.prod(cells)))
            return map(chosen._part, spans(len(chosen.inputs), group))
        return chosen._tiles(side, halo)

    def _tiles(self, side: int, halo: int) -> Iterator["Measurements"]:
        """Yield tiles with a halo that is computed but not counted, which makes their rows of the Jacobian exact."""
        shape = self.inputs.shape[-2:]
        for item in spans(len(self.inputs), 1):
            for tile in tiles(shape, (side, side)):
                outer, inner = with_halo(tile, halo, shape)
                part = self._part((item, ..., *outer))
                counted = np.zeros(part.counted.shape, bool)
                counted[..., *inner] = part.counted[..., *inner]
                yield Measurements(self.network, part.inputs, part.targets, counted)

    def _part(self, key: Any) -> "Measurements":
        return Measurements(self.network, self.inputs[key], self.targets[key], self.counted[key])
