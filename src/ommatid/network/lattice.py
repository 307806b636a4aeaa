"""Lattices: who neighbours whom, and which cells share weights. A missing neighbour gives zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from ommatid.errors import InputError, check_at_least, check_choice

# (row, column) steps to the neighbours, in reading order.
OFFSETS = {
    0: (),
    4: ((-1, 0), (0, -1), (0, 1), (1, 0)),
    8: ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)),
}
# About 1 / sqrt(2), so that adding two states keeps their size.
MERGE_GAIN = 0.7


class Links(NamedTuple):
    """Cell ``target`` sees, as its neighbour number ``slot``, the sum of ``weight`` times cell ``source``."""

    target: np.ndarray
    slot: np.ndarray
    source: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class Grid:
    """One cell a pixel, with 0, 4 or 8 neighbours, all with the same weights. It takes images of any size."""

    neighbours: int = 4
    axes: ClassVar[int] = 2

    def __post_init__(self) -> None:
        check_choice("neighbours", self.neighbours, tuple(OFFSETS))

    @property
    def fixed_shape(self) -> tuple[int, ...] | None:
        """The only shape of cells that it takes, if there is one."""
        return None

    @property
    def weight_sets(self) -> int:
        return 1

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        """For each cell in reading order, which set of weights it uses."""
        return np.zeros(shape[0] * shape[1], int)

    def links(self, shape: tuple[int, ...]) -> Links:
        cells = np.pad(np.arange(shape[0] * shape[1]).reshape(shape), 1, constant_values=-1)
        sources = np.empty((shape[0] * shape[1], self.neighbours), int)
        for slot, (down, right) in enumerate(OFFSETS[self.neighbours]):
            sources[:, slot] = cells[1 + down :, 1 + right :][: shape[0], : shape[1]].ravel()
        target, slot_of = np.nonzero(sources >= 0)
        return Links(target, slot_of, sources[target, slot_of], np.ones(len(target)))


@dataclass(frozen=True)
class Pyramid(Grid):
    """A grid that changes its spacing from one iteration to the next, so that cells see far cheaply.

    Going down, states and inputs are averaged 2x2. Going up, states are repeated 2x2, added to
    the states that last left that spacing, and scaled by 0.7.
    """

    neighbours: int = 8
    spacings: tuple[int, ...] = (1, 1, 2, 4, 8, 4, 2, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "spacings", tuple(self.spacings))
        ends = self.spacings[:1] + self.spacings[-1:]
        if ends != (1, 1) or any(b not in (a, 2 * a, a / 2) or b < 1 for a, b in pairwise(self.spacings)):
            raise InputError(
                f"spacings is {self.spacings}; start and end with 1, and keep, double or halve it at each step"
            )


@dataclass(frozen=True, kw_only=True)
class Tiles(Grid):
    """A grid of one ``shape``, in which each square of ``side`` cells has its own weights.

    Unless ``joined``, no link crosses between squares, which is the dissertation's sub-image
    processing (4.2). Joined squares of side 1 give every cell its own weights.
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
        return self.shape

    @property
    def weight_sets(self) -> int:
        return -(-self.shape[0] // self.side) * -(-self.shape[1] // self.side)

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        rows, columns = np.indices(shape) // self.side
        return (rows * -(-shape[1] // self.side) + columns).ravel()

    def links(self, shape: tuple[int, ...]) -> Links:
        links, tile = super().links(shape), self.weight_set_of(shape)
        kept = (tile[links.target] == tile[links.source]) | self.joined
        return Links(*(column[kept] for column in links))


@dataclass(frozen=True)
class Graph:
    """``cells`` cells, joined both ways by ``edges``, which are pairs of cell numbers.

    A cell has ``neighbours`` inputs for its neighbours, and deals them out in turn. Those that share
    an input are averaged: 1 gives the mean of all, and the largest degree gives each its own.
    Unless ``shared``, each cell has its own weights.
    """

    cells: int
    edges: Sequence[Sequence[int]]
    neighbours: int = 1
    shared: bool = True
    axes: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_at_least("cells", self.cells, 1)
        check_at_least("neighbours", self.neighbours, 0)
        pairs = np.asarray(self.edges, int).reshape(-1, 2)
        if ((pairs < 0) | (pairs >= self.cells)).any():
            raise InputError(
                f"edges names cells from {pairs.min()} to {pairs.max()}; number them from 0 to {self.cells - 1}"
            )
        pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
        object.__setattr__(self, "edges", tuple(map(tuple, pairs.tolist())))

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        return (self.cells,)

    @property
    def weight_sets(self) -> int:
        return 1 if self.shared else self.cells

    def weight_set_of(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.arange(self.cells) % self.weight_sets

    def links(self, shape: tuple[int, ...]) -> Links:
        pairs = np.array(self.edges if self.neighbours else (), int).reshape(-1, 2)
        target, source = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0).T
        slot = self._slots(target, source)
        _, same, counts = np.unique(target * self.neighbours + slot, return_inverse=True, return_counts=True)
        return Links(target, slot, source, 1 / counts[same])

    def _slots(self, target: np.ndarray, source: np.ndarray) -> np.ndarray:
        return (np.arange(len(target)) - np.searchsorted(target, target)) % max(1, self.neighbours)


@dataclass(frozen=True)
class Chain(Graph):
    """``cells`` cells in a row. Each sees the one before it and the one after."""

    edges: Sequence[Sequence[int]] = ()
    neighbours: int = 2

    def __post_init__(self) -> None:
        check_choice("neighbours", self.neighbours, (0, 2))
        object.__setattr__(self, "edges", list(pairwise(range(self.cells))))
        super().__post_init__()

    def _slots(self, target: np.ndarray, source: np.ndarray) -> np.ndarray:
        return (source > target).astype(int)


Lattice = Grid | Graph
LATTICES = {"grid": Grid, "pyramid": Pyramid, "tiles": Tiles, "graph": Graph, "chain": Chain}
