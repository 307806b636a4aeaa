"""Lattices: who neighbours whom, and which cells share weights. A missing neighbour gives zero."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ommatid.errors import InputError, check_at_least, check_choice, widen_integers
from ommatid.network.links import Links

# (row, column) steps to the neighbours, in reading order. Saved weights depend on this order.
OFFSETS = {
    0: (),
    4: ((-1, 0), (0, -1), (0, 1), (1, 0)),
    8: ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)),
}


@dataclass(frozen=True)
class Grid:
    """One cell for each pixel, all with the same weights. It takes images of any size.

    Parameters
    ----------
    neighbours : {0, 4, 8}
        The adjacent cells that each one sees.

    Raises
    ------
    InputError
        If ``neighbours`` is another number.
    """

    neighbours: int = 4
    axes: ClassVar[int] = 2

    def __post_init__(self) -> None:
        widen_integers(self)
        check_choice("neighbours", self.neighbours, tuple(OFFSETS))

    @property
    def fixed_shape(self) -> tuple[int, ...] | None:
        """The only shape of cells that it takes, if there is one."""
        return None

    @property
    def weight_sets(self) -> int:
        """How many different sets of weights its cells use."""
        return 1

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        """Tell which set of weights each cell uses.

        Parameters
        ----------
        shape : tuple of int
            The rows and columns of cells.

        Returns
        -------
        ndarray of int, of shape (cells,)
            In reading order.
        """
        return np.zeros(math.prod(shape), int)

    def links(self, shape: tuple[int, ...]) -> Links:
        """List who sees whom.

        Parameters
        ----------
        shape : tuple of int
            The rows and columns of cells.

        Returns
        -------
        Links
            Arrays with an entry for each link. Cells are numbered in reading order.
        """
        rows, columns = shape
        numbers = np.arange(rows * columns).reshape(shape)
        framed = np.pad(numbers, 1, constant_values=-1)
        sources = np.empty((rows * columns, self.neighbours), int)
        for slot, (down, right) in enumerate(OFFSETS[self.neighbours]):
            shifted = framed[1 + down : 1 + down + rows, 1 + right : 1 + right + columns]
            sources[:, slot] = shifted.ravel()
        targets, slots = np.nonzero(sources >= 0)
        return Links(targets, slots, sources[targets, slots], np.ones(len(targets)))


@dataclass(frozen=True)
class Pyramid(Grid):
    """A grid that changes its spacing from one iteration to the next, so that cells see far cheaply.

    Going down, states and inputs are averaged 2x2. Going up, states are repeated 2x2, added to
    the states that last left that spacing, and scaled by 0.7.

    Parameters
    ----------
    neighbours : {0, 4, 8}
        The adjacent cells that each one sees.
    spacings : tuple of int
        The distance between cells at each iteration, in pixels.
    shared : bool
        Whether all iterations use one cell. Otherwise each visit to a spacing has a cell of its own, which its
        iterations share.

    Raises
    ------
    InputError
        Unless the spacings start and end with 1, and stay, double or halve at each step.
    """

    neighbours: int = 8
    spacings: tuple[int, ...] = (1, 1, 2, 4, 8, 4, 2, 1)
    shared: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        spacings = tuple(self.spacings)
        object.__setattr__(self, "spacings", spacings)
        ends_fine = bool(spacings) and spacings[0] == spacings[-1] == min(spacings) == 1
        gradual = all(after in (before, 2 * before, before / 2) for before, after in pairwise(spacings))
        if not (ends_fine and gradual):
            raise InputError(f"spacings is {spacings}; start and end with 1, and keep, double or halve it at each step")


@dataclass(frozen=True, kw_only=True)
class Tiles(Grid):
    """A grid of one size, in which each square of cells has its own weights.

    Parameters
    ----------
    neighbours : {0, 4, 8}
        The adjacent cells that each one sees.
    shape : tuple of int
        The rows and columns of cells.
    side : int
        The side of a square, in cells. Joined squares of side 1 give every cell its own weights.
    joined : bool
        Whether links cross between squares. Without, it is the dissertation's sub-image processing (4.2).

    Raises
    ------
    InputError
        If ``side`` is below 1, or ``neighbours`` is another number.
    """

    shape: tuple[int, ...]
    side: int = 5
    joined: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "shape", tuple(self.shape))
        check_at_least("side", self.side, 1)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """The only shape of cells that it takes."""
        return self.shape

    @property
    def weight_sets(self) -> int:
        """One for each square."""
        return math.prod(math.ceil(length / self.side) for length in self.shape)

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        """Tell which square each cell lies in.

        Parameters
        ----------
        shape : tuple of int
            The rows and columns of cells.

        Returns
        -------
        ndarray of int, of shape (cells,)
            Cells and squares are both in reading order.
        """
        square_row, square_column = np.indices(shape) // self.side
        squares_across = math.ceil(shape[1] / self.side)
        return (square_row * squares_across + square_column).ravel()

    def links(self, shape: tuple[int, ...]) -> Links:
        """List who sees whom.

        Parameters
        ----------
        shape : tuple of int
            The rows and columns of cells.

        Returns
        -------
        Links
            Those of a `Grid`, less any that would cross between squares that are not joined.
        """
        links = super().links(shape)
        if self.joined:
            return links
        square = self.weight_set_of(shape)
        within = square[links.target] == square[links.source]
        return Links(*(column[within] for column in links))


@dataclass(frozen=True)
class Graph:
    """Cells that are joined by edges.

    Parameters
    ----------
    cells : int
        How many there are.
    edges : array_like of shape (edges, 2) or (cells, cells)
        Pairs of cell numbers from 0, or an adjacency matrix, dense or sparse, in which all but 0 is an edge.
        They count both ways; loops and repeats are dropped.
    neighbours : int
        A cell has this many inputs for its neighbours, and deals them out in turn. Those that share
        an input are averaged: 1 gives the mean of all, and the largest degree gives each its own.
    shared : bool
        Whether all cells have the same weights.

    Raises
    ------
    InputError
        If the edges have another shape, or name a cell that is not there.
    """

    cells: int
    edges: Sequence[Sequence[int]]
    neighbours: int = 1
    shared: bool = True
    axes: ClassVar[int] = 1

    def __post_init__(self) -> None:
        widen_integers(self)
        check_at_least("cells", self.cells, 1)
        check_at_least("neighbours", self.neighbours, 0)
        pairs = _as_pairs(self.edges, self.cells)
        if ((pairs < 0) | (pairs >= self.cells)).any():
            raise InputError(
                f"edges names cells from {pairs.min()} to {pairs.max()}; number them from 0 to {self.cells - 1}"
            )
        without_loops = pairs[pairs[:, 0] != pairs[:, 1]]
        distinct = np.unique(np.sort(without_loops), axis=0)
        # Tuples keep a graph hashable, which the kernels' caches need.
        object.__setattr__(self, "edges", tuple(map(tuple, distinct.tolist())))

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """The only shape of cells that it takes."""
        return (self.cells,)

    @property
    def weight_sets(self) -> int:
        """How many different sets of weights its cells use."""
        return 1 if self.shared else self.cells

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        """Tell which set of weights each cell uses.

        Parameters
        ----------
        shape : tuple of int
            Always `fixed_shape`.

        Returns
        -------
        ndarray of int, of shape (cells,)
            All 0 if the weights are shared, and otherwise each cell's own number.
        """
        return np.arange(self.cells) % self.weight_sets

    def links(self, shape: tuple[int, ...]) -> Links:
        """List who sees whom.

        Parameters
        ----------
        shape : tuple of int
            Always `fixed_shape`.

        Returns
        -------
        Links
            Two for each edge. The weights of the links into one slot of one cell add up to 1.
        """
        pairs = np.array(self.edges if self.neighbours else (), int).reshape(-1, 2)
        both_ways = np.vstack([pairs, pairs[:, ::-1]])
        targets, sources = np.unique(both_ways, axis=0).T
        slots = self._slots(targets, sources)
        inputs = targets * self.neighbours + slots
        _, input_of_link, links_of_input = np.unique(inputs, return_inverse=True, return_counts=True)
        return Links(targets, slots, sources, 1 / links_of_input[input_of_link])

    def _slots(self, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Return the neighbour input that each link feeds. The links are sorted by their targets."""
        first_link_of_target = np.searchsorted(targets, targets)
        rank = np.arange(len(targets)) - first_link_of_target
        return rank % max(1, self.neighbours)


def _as_pairs(edges: Any, cells: int) -> np.ndarray:
    if hasattr(edges, "tocoo") and edges.shape == (cells, cells):
        return np.column_stack(edges.nonzero())
    wanted = f"give pairs of numbers, of shape (edges, 2), or an adjacency matrix of shape ({cells}, {cells})"
    try:
        values = np.asarray(edges, float)
    except (TypeError, ValueError):
        raise InputError(f"edges is no table of numbers; {wanted}") from None
    if values.shape == (cells, cells):
        return np.argwhere(np.nan_to_num(values))
    if values.size and values.shape != (2,) and values.shape[1:] != (2,):
        raise InputError(f"edges has shape {values.shape}; {wanted}")
    if not (np.isfinite(values) & (values == np.rint(values))).all():
        raise InputError(f"edges holds numbers that are not whole; {wanted}")
    return values.astype(int).reshape(-1, 2)


@dataclass(frozen=True)
class Chain(Graph):
    """Cells in a row. Each sees the one before it and the one after.

    Parameters
    ----------
    cells : int
        How many there are.
    edges : array_like
        Leave this out: a chain makes its own.
    neighbours : {0, 2}
        With 0, the cells do not see each other.
    shared : bool
        Whether all cells have the same weights.

    Raises
    ------
    InputError
        If there are no cells, or ``neighbours`` is another number.
    """

    edges: Sequence[Sequence[int]] = ()
    neighbours: int = 2

    def __post_init__(self) -> None:
        check_choice("neighbours", self.neighbours, (0, 2))
        object.__setattr__(self, "edges", list(pairwise(range(self.cells))))
        super().__post_init__()

    def _slots(self, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return (sources > targets).astype(int)
