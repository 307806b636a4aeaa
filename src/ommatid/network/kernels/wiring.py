"""Lays a batch of lattices out in lanes for the general kernel.

Each cell of each batch item gets a lane. Sixteen lanes that use one set of weights make a block.
Values are stored as (blocks, planes, 16), so that a plane of a block is one vector.
"""

import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ommatid.compiled.vectors import LANES, aligned_zeros
from ommatid.network.links import Lattice, Links, check_links

# A wiring takes up to about 150 bytes a cell.
_MOST_REMEMBERED_CELLS = 2**16


class Wires(NamedTuple):
    """Each block's set of weights, and links sorted by their target lane, whose first is ``starts[lane]``."""

    sets: np.ndarray
    starts: np.ndarray
    target: np.ndarray
    slot: np.ndarray
    source: np.ndarray
    weight: np.ndarray


class Wiring:
    """The lanes of ``batch`` lattices, whose cells have this ``shape``.

    Attributes
    ----------
    lanes : ndarray of shape (batch, cells)
        Each cell's lane.
    blocks : int
        How many blocks there are.
    wires, unlinked : Wires
        With the lattice's links between lanes, and without any.
    """

    def __init__(self, lattice: Lattice, batch: int, shape: tuple[int, ...]) -> None:
        self.shape = shape
        links = lattice.links(shape)
        sets = lattice.weight_set_of(shape)
        check_links(links, sets, math.prod(shape), lattice.neighbours, lattice.weight_sets)
        lanes, set_of_block = _deal_lanes(np.tile(sets, batch))
        self.lanes = lanes.reshape(batch, -1)
        self.blocks = len(set_of_block)
        self.wires = self._wire(links, set_of_block)
        self.unlinked = self.wires._replace(starts=np.zeros_like(self.wires.starts))

    def _wire(self, links: Links, set_of_block: np.ndarray) -> Wires:
        batch = len(self.lanes)
        targets = self.lanes[:, links.target].ravel()
        sources = self.lanes[:, links.source].ravel()
        order = np.argsort(targets, kind="stable")
        return Wires(
            sets=set_of_block,
            starts=np.searchsorted(targets[order], np.arange(self.blocks * LANES + 1)),
            target=targets[order],
            slot=np.tile(links.slot, batch)[order].astype(np.uint32),
            source=sources[order],
            weight=np.tile(links.weight, batch)[order].astype(np.float32),
        )

    def zeros(self, times: int, planes: int) -> np.ndarray:
        """Float32 zeros of shape (times, blocks, planes, 16)."""
        shape = (times, self.blocks, planes, LANES)
        return aligned_zeros(math.prod(shape)).reshape(shape)

    def to_blocks(self, values: np.ndarray) -> np.ndarray:
        """Reorder (batch, times, planes, cells...) to (times, blocks, planes, 16)."""
        batch, times, planes = values.shape[:3]
        by_cell = values.reshape(batch, times, planes, -1).transpose(0, 3, 1, 2)
        block, lane = self._places
        blocks = self.zeros(times, planes)
        blocks[:, block, :, lane] = by_cell
        return blocks

    def from_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Undo what `to_blocks` does."""
        block, lane = self._places
        by_cell = blocks[:, block, :, lane]
        values = by_cell.transpose(0, 2, 3, 1)
        return values.reshape(*values.shape[:3], *self.shape)

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's block, and its lane within that."""
        return np.divmod(self.lanes.astype(np.intp), LANES)

    def pooling(self, coarser: "Wiring") -> Any:
        """Return the sparse matrix that averages these lanes 2x2 into those of ``coarser``."""
        from scipy.sparse import csr_array

        coarse_rows, coarse_columns = np.indices(self.shape) // 2
        coarse_cells = (coarse_rows * coarser.shape[1] + coarse_columns).ravel()
        coarse_lanes = coarser.lanes[:, coarse_cells].ravel()
        quarters = np.full(self.lanes.size, 0.25, np.float32)
        shape = (coarser.blocks * LANES, self.blocks * LANES)
        return csr_array((quarters, (coarse_lanes, self.lanes.ravel())), shape)


def _deal_lanes(set_of_cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's lane and each block's set of weights. A set's last block is filled up with idle lanes."""
    cells_of_set = np.bincount(set_of_cell)
    blocks_of_set = np.ceil(cells_of_set / LANES).astype(int)
    idle_lanes = blocks_of_set * LANES - cells_of_set
    idle_before_set = np.cumsum(idle_lanes) - idle_lanes

    order = np.argsort(set_of_cell, kind="stable")
    lanes = np.empty(len(set_of_cell), np.uint32)
    lanes[order] = np.arange(len(set_of_cell)) + idle_before_set[set_of_cell[order]]
    return lanes, np.repeat(np.arange(len(blocks_of_set)), blocks_of_set)


_remembered_wiring = lru_cache(maxsize=16)(Wiring)


def make_wiring(lattice: Lattice, batch: int, shape: tuple[int, ...]) -> Wiring:
    """Training asks for the same small ones at every step, so those are remembered."""
    is_small = batch * math.prod(shape) <= _MOST_REMEMBERED_CELLS
    return _remembered_wiring(lattice, batch, shape) if is_small else Wiring(lattice, batch, shape)
