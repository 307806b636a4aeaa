"""Cores and lattices as data. A user's own are saved in these forms, since a model file holds no code."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.network.cell import Cell
from ommatid.network.links import Links, check_links


@dataclass(frozen=True, kw_only=True)
class MaskedCell(Cell):
    """A cell whose two masks are given, as a string of 0 and 1 for each row."""

    cell_rows: tuple[str, ...]
    readout_rows: tuple[str, ...]

    def mask(self, neighbours: int) -> np.ndarray:
        return _from_rows(self.cell_rows)

    def readout_mask(self) -> np.ndarray:
        return _from_rows(self.readout_rows)


def to_rows(mask: np.ndarray) -> list[str]:
    """Return a mask as `MaskedCell` takes it."""
    return ["".join(map(str, row)) for row in mask.astype(int)]


def _from_rows(rows: tuple[str, ...]) -> np.ndarray:
    return np.array([[digit == "1" for digit in row] for row in rows])


@dataclass(frozen=True, eq=False)
class Wired:
    """Any lattice of one size, from a list of its links.

    Parameters
    ----------
    shape : tuple of int
        Of its cells: (rows, columns), or (cells,). They are numbered in reading order.
    connections : Links
        Who sees whom, through which neighbour input, and with what share.
    neighbours : int
        How many neighbour inputs a cell has.
    sets : array_like of int, of shape (cells,), optional
        Which set of weights each cell uses, from 0. By default all share one.

    Raises
    ------
    InputError
        If a link names a cell or an input that is not there, or a set is left out.

    Examples
    --------
    >>> cells = np.arange(5)
    >>> one_way_ring = Wired((5,), Links(cells, 0 * cells, np.roll(cells, 1), np.ones(5)), neighbours=1)
    >>> one_way_ring.links((5,)).source
    array([4, 0, 1, 2, 3])
    """

    shape: tuple[int, ...]
    connections: Links
    neighbours: int
    sets: Any = None

    def __post_init__(self) -> None:
        shape = tuple(map(int, self.shape))
        if len(shape) not in (1, 2):
            raise InputError(f"shape is {shape}; give (rows, columns) or (cells,)")
        check_at_least("each length of shape", min(shape), 1)
        check_at_least("neighbours", self.neighbours, 0)
        sets = np.zeros(math.prod(shape), int) if self.sets is None else np.ravel(self.sets)
        target, slot, source, weight = self.connections
        links = Links(np.array(target, int), np.array(slot, int), np.array(source, int), np.array(weight, float))
        check_links(links, sets, math.prod(shape), self.neighbours, int(np.max(sets, initial=0)) + 1)
        for name, value in (("shape", shape), ("connections", links), ("sets", sets.copy())):
            object.__setattr__(self, name, value)

    @property
    def axes(self) -> int:
        """How many axes its cells have."""
        return len(self.shape)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """The only shape of cells that it takes."""
        return self.shape

    @property
    def weight_sets(self) -> int:
        """How many different sets of weights its cells use."""
        return int(self.sets.max()) + 1

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        """Tell which set of weights each cell uses.

        Parameters
        ----------
        shape : tuple of int
            Always `fixed_shape`.

        Returns
        -------
        ndarray of int, of shape (cells,)
            Its ``sets``.
        """
        return self.sets

    def links(self, shape: tuple[int, ...]) -> Links:
        """List who sees whom.

        Parameters
        ----------
        shape : tuple of int
            Always `fixed_shape`.

        Returns
        -------
        Links
            Its ``connections``.
        """
        return self.connections
