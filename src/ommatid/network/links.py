"""What a network needs of a lattice, which a user's own must offer too."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

import numpy as np

from ommatid.errors import InputError


class Links(NamedTuple):
    """Who sees whom. Each array has an entry for each link, and the links into one input are added up.

    Parameters
    ----------
    target : ndarray of int
        The cell that sees.
    slot : ndarray of int
        Through which of its neighbour inputs, from 0.
    source : ndarray of int
        The cell that is seen.
    weight : ndarray of float
        A fixed factor, usually 1.
    """

    target: np.ndarray
    slot: np.ndarray
    source: np.ndarray
    weight: np.ndarray


class Lattice(Hashable, Protocol):
    """Who neighbours whom, and which cells share weights. It must be hashable, and must not change."""

    @property
    def neighbours(self) -> int:
        """How many neighbour inputs a cell has."""

    @property
    def axes(self) -> int:
        """How many axes its cells have: 1 or 2."""

    @property
    def fixed_shape(self) -> tuple[int, ...] | None:
        """The only shape of cells that it takes, if there is one."""

    @property
    def weight_sets(self) -> int:
        """How many different sets of weights its cells use."""

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        """Tell which set each cell uses.

        Parameters
        ----------
        shape : tuple of int
            That of the cells.

        Returns
        -------
        ndarray of int, of shape (cells,)
            In reading order.
        """

    def links(self, shape: tuple[int, ...]) -> Links:
        """List who sees whom.

        Parameters
        ----------
        shape : tuple of int
            That of the cells.

        Returns
        -------
        Links
            With the cells numbered in reading order.
        """


def check_links(links: Links, sets: np.ndarray, cells: int, neighbours: int, weight_sets: int) -> None:
    """Refuse a lattice that would lead the kernels, which check no bounds, out of their arrays."""
    if {np.shape(column) for column in links} != {(len(links.target),)}:
        raise InputError("the lattice's links differ in length; give four arrays with an entry for each link")
    if np.shape(sets) != (cells,):
        raise InputError(
            f"the lattice gives sets of weights of shape {np.shape(sets)}; give one for each of {cells} cells"
        )
    ranges = (
        ("target", links.target, cells),
        ("source", links.source, cells),
        ("slot", links.slot, neighbours),
        ("set of weights", sets, weight_sets),
    )
    for name, numbers, count in ranges:
        if len(numbers) and (numbers.dtype.kind not in "iu" or numbers.min() < 0 or numbers.max() >= count):
            raise InputError(f"a {name} of the lattice is out of range; give whole numbers from 0 to {count - 1}")
