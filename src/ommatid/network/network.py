"""A network: one kind of cell, iterated on a lattice.

The kernels are imported where they are used, since Numba takes a while to load.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ommatid.errors import InputError, check_at_least, widen_integers
from ommatid.network.cell import Cell
from ommatid.network.lattice import Grid, Pyramid
from ommatid.network.layout import Layout
from ommatid.network.links import Lattice
from ommatid.network.program import Program
from ommatid.threads import Map

if TYPE_CHECKING:
    from ommatid.network.kernels.general import GeneralTape


class Tape(Protocol):
    """Working memory for batches of one shape: a forward pass, then its derivatives."""

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return the outputs, before any hard limiter."""

    def backward(self, errors: np.ndarray) -> np.ndarray:
        """Return the gradient of ``sum(errors * outputs)`` by the weights, through time, for the last `forward`."""


@dataclass(frozen=True)
class Network:
    """The architecture alone: weights are a flat vector that `layout` describes.

    Inputs have the shape (batch, planes, rows, columns) on a grid, and (batch, planes, cells) on a graph
    or chain. With a time axis after the batch, the state is carried from each time to the next.
    Outputs have the same shape, with the cell's outputs for planes.

    Parameters
    ----------
    cell : Cell
        What each cell computes.
    lattice : Lattice
        Who neighbours whom: a `Grid`, `Pyramid`, `Tiles`, `Graph`, `Chain`, `Wired`, or your own.
    iterations : int
        For each input. A pyramid has one for each of its spacings; leave this out for it.
    initial_state : float
        Every node's value before the first iteration.

    Raises
    ------
    InputError
        If there is no iteration, or the cell has a window of pixels on a graph.

    Examples
    --------
    >>> network = Network(Cell(externals=3), Grid(4), iterations=10)
    >>> network.layout.size
    76
    >>> network.run(network.initial_weights(0), np.zeros((2, 3, 15, 15))).shape
    (2, 1, 15, 15)
    """

    cell: Cell
    lattice: Lattice = field(default_factory=Grid)
    iterations: int = 10
    initial_state: float = 0.0

    def __post_init__(self) -> None:
        widen_integers(self)
        if isinstance(self.lattice, Pyramid):
            object.__setattr__(self, "iterations", len(self.lattice.spacings))
        check_at_least("iterations", self.iterations, 1)
        if self.cell.window and self.lattice.axes != 2:
            raise InputError(f"window is {self.cell.window}, but only a grid has windows of pixels; use externals")

    def __str__(self) -> str:
        lattice = f"{type(self.lattice).__name__.lower()} with {self.lattice.neighbours} neighbours"
        cell = f"{self.cell.core} cell of {self.cell.nodes} nodes"
        if self.program.matrix_count > 1:
            cell += f" for each of {self.program.matrix_count} visits to a level"
        return f"{cell}, {lattice}, {self.iterations} iterations, {self.layout.size:,} weights"

    @cached_property
    def program(self) -> Program:
        """The steps that it takes for one input."""
        return Program(self.cell, self.lattice, self.spacings, self.initial_state)

    @property
    def spacings(self) -> tuple[int, ...]:
        """The distance between cells at each iteration. An image's sides must be multiples of the largest."""
        if isinstance(self.lattice, Pyramid):
            return self.lattice.spacings
        return (1,) * self.iterations

    @property
    def halo(self) -> int:
        """How many pixels beyond an aligned tile its outputs can see, rounded up to the largest spacing."""
        return self.program.halo

    @property
    def layout(self) -> Layout:
        """The matrices ``cell``, ``bias``, ``gain`` and ``readout``. The first three have a row for each node.

        Where the lattice has several sets of weights, each matrix has a first axis for them.
        """
        return self.program.layout

    def initial_weights(self, rng: np.random.Generator | int | None = None, *, scale: float = 1.0) -> np.ndarray:
        """Draw random weights under which the states neither blow up nor fade.

        Parameters
        ----------
        rng : numpy.random.Generator or int, optional
            A generator, or its seed.
        scale : float
            The first scaling weight, in the outputs' units. A linear read-out is multiplied by it.

        Returns
        -------
        ndarray of shape (layout.size,)
            The flat weights.
        """
        rng = np.random.default_rng(rng)
        masks = self.layout.masks

        fan_in = masks["cell"].sum(axis=-1, keepdims=True).clip(1)
        deviation = 0.6 / np.sqrt(fan_in) * masks["cell"]
        # The inputs are few beside the neighbours' nodes, and would otherwise be drowned by them.
        deviation[..., : self.cell.input_columns] = 0.6 / np.sqrt(self.cell.input_columns)

        linear_readout = rng.normal(0, 0.1 / np.sqrt(self.cell.size), masks["readout"].shape)
        readout = linear_readout if self.cell.readout == "linear" else masks["readout"]
        matrices = {
            "cell": rng.normal(0, deviation),
            "bias": np.zeros(masks["bias"].shape),
            "gain": np.ones(masks["gain"].shape),
            "readout": scale * readout,
        }
        return self.layout.join(matrices)

    def run(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Compute the outputs.

        Parameters
        ----------
        weights : ndarray of shape (layout.size,)
            The flat weights.
        inputs : array_like of shape (batch, [time,] planes, cells...)
            The cells are (rows, columns) on a grid, and one axis on a graph.

        Returns
        -------
        ndarray of float32
            Of the inputs' shape, with the cell's outputs for planes.

        Raises
        ------
        InputError
            If the inputs or the weights have another shape than the network takes.
        """
        from ommatid.network.kernels import image

        inputs = np.asarray(inputs)
        self.check(inputs.shape, weights)
        if image.serves(self.program, inputs.shape):
            return np.ascontiguousarray(image.run(self.program, weights, inputs))
        outputs, _ = self.resume(weights, inputs)
        return outputs

    def resume(
        self, weights: np.ndarray, inputs: np.ndarray, state: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the outputs from a given state, and give the last state too.

        Parameters
        ----------
        weights, inputs : ndarray
            As `run` takes them.
        state : ndarray of shape (batch, cell.size, cells...), optional
            By default every node starts at ``initial_state``.

        Returns
        -------
        outputs : ndarray of float32
            As `run` gives them.
        state : ndarray of float32, of shape (batch, cell.size, cells...)
            The nodes after the last iteration.

        Raises
        ------
        InputError
            If an argument has another shape than the network takes.
        """
        self.check(inputs.shape, weights)
        tape = self._general_tape(inputs.shape, keep=False)
        outputs = tape.forward(weights, inputs, state)
        if self.cell.hard_limit:
            outputs = (outputs > 0.5).astype(np.float32)
        return outputs, tape.last_state()

    def states(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Compute every node of every cell after each iteration.

        Parameters
        ----------
        weights, inputs : ndarray
            As `run` takes them.

        Returns
        -------
        ndarray of float32, of shape (batch, [time,] iterations, cell.size, cells...)
            On a pyramid, a coarse cell's state is repeated over the pixels that it covers.

        Raises
        ------
        InputError
            If the inputs or the weights have another shape than the network takes.
        """
        inputs = np.asarray(inputs)
        self.check(inputs.shape, weights)
        return self._general_tape(inputs.shape, keep=False).states(weights, inputs)

    def tape(self, shape: tuple[int, ...], *, parallel_map: Map = map) -> Tape:
        """Set aside the working memory to train on batches of one shape.

        Parameters
        ----------
        shape : tuple of int
            That of the inputs.
        parallel_map : callable
            Like `map`. It may spread the items of a batch over threads.

        Returns
        -------
        Tape
            Its ``forward(weights, inputs)`` gives the outputs, and then its ``backward(errors)``
            gives the gradient of ``sum(errors * outputs)``.

        Raises
        ------
        InputError
            If the network does not take that shape.
        """
        from ommatid.network.kernels import image

        self.check(shape)
        if image.serves(self.program, shape):
            return image.ImageTape(self.program, shape, parallel_map)
        return self._general_tape(shape, keep=True)

    def jacobian(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the derivative of each output by each weight.

        A cell's output depends on the weights through its neighbours too; this includes that.

        Parameters
        ----------
        weights, inputs : ndarray
            As `run` takes them.

        Returns
        -------
        outputs : ndarray of float32
            Before any hard limiter.
        jacobian : ndarray of float32
            Of the outputs' shape, with one more axis for the weights.

        Raises
        ------
        InputError
            If the inputs or the weights have another shape than the network takes.
        """
        self.check(inputs.shape, weights)
        return self._general_tape(inputs.shape, keep=False).jacobian(weights, inputs)

    def _general_tape(self, shape: tuple[int, ...], *, keep: bool) -> "GeneralTape":
        from ommatid.network.kernels.general import GeneralTape

        return GeneralTape(self.program, shape, keep=keep)

    def check(self, shape: tuple[int, ...], weights: np.ndarray | None = None) -> None:
        """Refuse what the kernels, which check no bounds, cannot take.

        Parameters
        ----------
        shape : tuple of int
            That of the inputs.
        weights : ndarray, optional
            As for `run`.

        Raises
        ------
        InputError
            If either does not suit this network.
        """
        leading = shape[: -self.lattice.axes]
        cells = shape[-self.lattice.axes :]
        fixed_shape = self.lattice.fixed_shape

        has_the_planes = len(leading) in (2, 3) and leading[-1] == self.cell.inputs
        has_the_cells = fixed_shape is None or cells == fixed_shape
        if not has_the_planes or not has_the_cells or 0 in shape:
            wanted = ", ".join(map(str, fixed_shape)) if fixed_shape else "rows, columns"
            raise InputError(f"inputs has shape {shape}; give (batch, {self.cell.inputs}, {wanted})")

        alignment = self.program.alignment
        if any(side % alignment for side in cells):
            raise InputError(f"inputs has shape {shape}; pad its sides to multiples of {alignment}")
        if weights is not None and np.shape(weights) != (self.layout.size,):
            raise InputError(f"weights has shape {np.shape(weights)}; this network has {self.layout.size}")
