"""A network: one kind of cell, iterated on a lattice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.network.cell import Cell
from ommatid.network.lattice import Grid, Pyramid
from ommatid.network.layout import Layout
from ommatid.threads import Map


class Tape(Protocol):
    """Working memory for batches of one shape: a forward pass, then its derivatives."""

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Map inputs (batch, planes, rows, columns) to outputs (batch, outputs, rows, columns)."""

    def backward(self, errors: np.ndarray) -> np.ndarray:
        """The gradient of ``sum(errors * outputs)`` by the weights, through time, for the last `forward`."""


@dataclass(frozen=True)
class Network:
    """The architecture alone: weights are a flat vector that `layout` describes.

    Parameters
    ----------
    cell : Cell
    lattice : Grid or Pyramid
    iterations : int
        A pyramid has one for each of its spacings; leave this out for it.
    """

    cell: Cell
    lattice: Grid = Grid()
    iterations: int = 10

    def __post_init__(self) -> None:
        if isinstance(self.lattice, Pyramid):
            object.__setattr__(self, "iterations", len(self.lattice.spacings))
        check_at_least("iterations", self.iterations, 1)

    @property
    def spacings(self) -> tuple[int, ...]:
        """The distance between cells at each iteration. An image's sides must be multiples of the largest."""
        return self.lattice.spacings if isinstance(self.lattice, Pyramid) else (1,) * self.iterations

    @property
    def halo(self) -> int:
        """How far beyond an aligned tile its outputs can see, rounded up to the largest spacing."""
        reach = 0
        for spacing in reversed(self.spacings):
            reach = -(-reach // spacing) * spacing + spacing
        return -(-reach // max(self.spacings)) * max(self.spacings)

    @cached_property
    def layout(self) -> Layout:
        """The matrices ``cell``, ``bias``, ``gain`` and ``readout``. The first three have a row a node."""
        cell = self.cell
        shape = (cell.size, self.iterations if cell.per_iteration else 1)
        return Layout(
            cell=cell.mask(self.lattice.neighbours),
            bias=np.full(shape, cell.bias),
            gain=np.full(shape, cell.per_iteration),
            readout=cell.readout_mask(),
        )

    def initial_weights(self, rng: np.random.Generator | int | None = None, *, scale: float = 1.0) -> np.ndarray:
        """Random weights that neither blow up nor fade. ``scale`` is the first scaling weight."""
        rng = np.random.default_rng(rng)
        masks = self.layout.masks
        inputs = self.cell.input_columns
        deviation = np.repeat(0.6 / np.sqrt(masks["cell"].sum(1, keepdims=True)), masks["cell"].shape[1], 1)
        deviation[:, :inputs] = 0.6 / np.sqrt(inputs)
        linear = rng.normal(0, 0.1 / np.sqrt(self.cell.size), masks["readout"].shape)
        return self.layout.join(
            {
                "cell": rng.normal(0, deviation),
                "bias": np.zeros(masks["bias"].shape),
                "gain": np.ones(masks["gain"].shape),
                "readout": scale * (linear if self.cell.readout == "linear" else masks["readout"]),
            }
        )

    def tape(self, shape: tuple[int, ...], *, each: Map = map) -> Tape:
        """Working memory to train on batches of ``shape``. ``each`` may spread a batch over threads."""
        from ommatid.network.kernels.image import ImageTape

        self._check(shape)
        return ImageTape(self, shape, each)

    def run(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Map inputs (batch, planes, rows, columns) to outputs (batch, outputs, rows, columns)."""
        from ommatid.network.kernels.image import run

        self._check(inputs.shape)
        return run(self, weights, inputs)

    def _check(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 4 or shape[1] != self.cell.inputs or 0 in shape:
            raise InputError(f"inputs has shape {shape}; give (batch, {self.cell.inputs}, rows, columns)")
        if any(side % max(self.spacings) for side in shape[2:]):
            raise InputError(f"inputs has shape {shape}; pad its sides to multiples of {max(self.spacings)}")
