"""A network: one kind of cell, iterated on a lattice."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.network.cell import Cell
from ommatid.network.lattice import LATTICES, Grid, Lattice, Pyramid
from ommatid.network.layout import Layout
from ommatid.threads import Map

if TYPE_CHECKING:
    from ommatid.network.kernels.general import GeneralTape


class Tape(Protocol):
    """Working memory for batches of one shape: a forward pass, then its derivatives."""

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The outputs, before any hard limiter."""

    def backward(self, errors: np.ndarray) -> np.ndarray:
        """The gradient of ``sum(errors * outputs)`` by the weights, through time, for the last `forward`."""


@dataclass(frozen=True)
class Network:
    """The architecture alone: weights are a flat vector that `layout` describes.

    Inputs have the shape (batch, planes, rows, columns) on a grid, and (batch, planes, cells) on a graph
    or chain. With a time axis after the batch, the state is carried from each time to the next.
    Outputs have the same shape, with the cell's outputs for planes.

    Parameters
    ----------
    cell : Cell
    lattice : Grid, Pyramid, Tiles, Graph or Chain
    iterations : int
        For each input. A pyramid has one for each of its spacings; leave this out for it.
    initial_state : float
        Every node's value before the first iteration.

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
        if isinstance(self.lattice, Pyramid):
            object.__setattr__(self, "iterations", len(self.lattice.spacings))
        check_at_least("iterations", self.iterations, 1)
        if self.cell.window and self.lattice.axes != 2:
            raise InputError(f"window is {self.cell.window}, but only a grid has windows of pixels; use externals")

    def __str__(self) -> str:
        lattice = f"{type(self.lattice).__name__.lower()} with {self.lattice.neighbours} neighbours"
        cell = f"{self.cell.core} cell of {self.cell.nodes} nodes"
        return f"{cell}, {lattice}, {self.iterations} iterations, {self.layout.size:,} weights"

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
        """The matrices ``cell``, ``bias``, ``gain`` and ``readout``. The first three have a row for each node.

        Where the lattice has several sets of weights, each matrix has a first axis for them.
        """
        cell, sets = self.cell, self.lattice.weight_sets
        shape = (cell.size, self.iterations if cell.per_iteration else 1)
        masks = {
            "cell": cell.mask(self.lattice.neighbours),
            "bias": np.full(shape, cell.bias),
            "gain": np.full(shape, cell.per_iteration),
            "readout": cell.readout_mask(),
        }
        return Layout(**{name: np.tile(mask, (sets, 1, 1)) if sets > 1 else mask for name, mask in masks.items()})

    def initial_weights(self, rng: np.random.Generator | int | None = None, *, scale: float = 1.0) -> np.ndarray:
        """Random weights that neither blow up nor fade. ``scale`` is the first scaling weight."""
        rng = np.random.default_rng(rng)
        masks, inputs = self.layout.masks, self.cell.input_columns
        deviation = 0.6 / np.sqrt(masks["cell"].sum(-1, keepdims=True)) * masks["cell"]
        deviation[..., :inputs] = 0.6 / np.sqrt(inputs)
        linear = rng.normal(0, 0.1 / np.sqrt(self.cell.size), masks["readout"].shape)
        return self.layout.join(
            {
                "cell": rng.normal(0, deviation),
                "bias": np.zeros(masks["bias"].shape),
                "gain": np.ones(masks["gain"].shape),
                "readout": scale * (linear if self.cell.readout == "linear" else masks["readout"]),
            }
        )

    def run(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The outputs for ``inputs``, as float32."""
        from ommatid.network.kernels import image

        inputs = np.asarray(inputs)
        if self._check(inputs.shape, weights) and image.serves(self):
            return image.run(self, weights, inputs)
        return self.resume(weights, inputs)[0]

    def resume(
        self, weights: np.ndarray, inputs: np.ndarray, state: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`run` from ``state``, which has the cell's nodes for planes. Returns the outputs and the last state."""
        tape = self._general(inputs.shape, keep=False, weights=weights)
        outputs = tape.forward(weights, inputs, state)
        return (outputs > 0.5).astype(np.float32) if self.cell.hard_limit else outputs, tape.last_state()

    def tape(self, shape: tuple[int, ...], *, each: Map = map) -> Tape:
        """Working memory to train on batches of ``shape``. ``each`` may spread a batch over threads."""
        from ommatid.network.kernels import image

        if self._check(shape) and image.serves(self):
            return image.ImageTape(self, shape, each)
        return self._general(shape, keep=True)

    def jacobian(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the derivative of each by each weight along one more axis.

        A cell's output depends on the weights through its neighbours too; this includes that.
        """
        return self._general(inputs.shape, keep=False, weights=weights).jacobian(weights, inputs)

    def to_settings(self) -> dict[str, Any]:
        """The architecture as plain values, for a model file."""
        return asdict(self) | {"lattice_kind": type(self.lattice).__name__.lower(), "border": "zero"}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Network":
        lattice = LATTICES[settings["lattice_kind"]](**settings["lattice"])
        return cls(Cell(**settings["cell"]), lattice, settings["iterations"], settings["initial_state"])

    def _general(self, shape: tuple[int, ...], *, keep: bool, weights: np.ndarray | None = None) -> "GeneralTape":
        from ommatid.network.kernels.general import GeneralTape

        self._check(shape, weights)
        return GeneralTape(self, shape, keep)

    def _check(self, shape: tuple[int, ...], weights: np.ndarray | None = None) -> bool:
        """Refuse what the kernels, which check no bounds, cannot take. Tells whether there is no time axis."""
        axes, fixed = self.lattice.axes, self.lattice.fixed_shape
        cells = shape[-axes:]
        if (
            len(shape) - axes not in (2, 3)
            or shape[-axes - 1] != self.cell.inputs
            or 0 in shape
            or fixed not in (None, cells)
        ):
            wanted = ", ".join(map(str, fixed)) if fixed else "rows, columns"
            raise InputError(f"inputs has shape {shape}; give (batch, {self.cell.inputs}, {wanted})")
        if any(side % max(self.spacings) for side in cells):
            raise InputError(f"inputs has shape {shape}; pad its sides to multiples of {max(self.spacings)}")
        if weights is not None and np.shape(weights) != (self.layout.size,):
            raise InputError(f"weights has shape {np.shape(weights)}; this network has {self.layout.size}")
        return len(shape) - axes == 2
