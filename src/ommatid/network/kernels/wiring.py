"""Lays a batch of lattices out in lanes for the general kernel.

Each cell of each batch item gets a lane. Sixteen lanes that use one set of weights make a block.
Values are stored as (blocks, planes, 16), so that a plane of a block is one vector.
"""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ommatid.network.kernels.vectors import LANES, aligned_zeros
from ommatid.network.lattice import Lattice


class Wires(NamedTuple):
    """Each block's set of weights, and links sorted by their target lane, whose first is ``starts[lane]``."""

    sets: np.ndarray
    starts: np.ndarray
    target: np.ndarray
    slot: np.ndarray
    source: np.ndarray
    weight: np.ndarray


class Wiring:
    """``lanes`` (batch, cells) gives each cell's lane; ``wires`` are the lattice's links between lanes."""

    def __init__(self, lattice: Lattice, batch: int, shape: tuple[int, ...]) -> None:
        self.shape = shape
        sets = np.tile(lattice.weight_set_of(shape), batch)
        counts, order = np.bincount(sets), np.argsort(sets, kind="stable")
        blocks = -(-counts // LANES)
        padding = np.cumsum(blocks * LANES - counts) - (blocks * LANES - counts)
        lanes = np.empty(len(sets), np.uint32)
        lanes[order] = np.arange(len(sets)) + padding[sets[order]]
        self.lanes, self.blocks = lanes.reshape(batch, -1), int(blocks.sum())

        links = lattice.links(shape)
        target = self.lanes[:, links.target].ravel()
        order = np.argsort(target, kind="stable")
        self.wires = Wires(
            np.repeat(np.arange(len(blocks)), blocks),
            np.searchsorted(target[order], np.arange(self.blocks * LANES + 1)),
            target[order],
            np.tile(links.slot, batch)[order].astype(np.uint32),
            self.lanes[:, links.source].ravel()[order],
            np.tile(links.weight, batch)[order].astype(np.float32),
        )
        self.unlinked = self.wires._replace(starts=np.zeros_like(self.wires.starts))

    def zeros(self, *planes: int) -> np.ndarray:
        """Blocks of ``planes[-1]`` planes, with any other axes first."""
        shape = (*planes[:-1], self.blocks, planes[-1], LANES)
        return aligned_zeros(int(np.prod(shape))).reshape(shape)

    def to_blocks(self, values: np.ndarray) -> np.ndarray:
        """From (batch, time, planes, cells...) to (time, blocks, planes, 16)."""
        blocks = self.zeros(*values.shape[1:3])
        block, lane = self._places
        blocks[:, block, :, lane] = values.reshape(*values.shape[:3], -1).transpose(0, 3, 1, 2)
        return blocks

    def from_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """The inverse of `to_blocks`."""
        block, lane = self._places
        values = blocks[:, block, :, lane].transpose(0, 2, 3, 1)
        return values.reshape(*values.shape[:3], *self.shape)

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self.lanes.astype(np.intp), LANES)

    def pooling(self, coarser: "Wiring") -> Any:
        """The sparse matrix that averages these lanes 2x2 into those of ``coarser``."""
        from scipy.sparse import csr_array

        rows, columns = np.indices(self.shape) // 2
        parents = coarser.lanes[:, (rows * coarser.shape[1] + columns).ravel()].ravel()
        quarters = np.full(self.lanes.size, 0.25, np.float32)
        return csr_array((quarters, (parents, self.lanes.ravel())), (coarser.blocks * LANES, self.blocks * LANES))


make_wiring = lru_cache(maxsize=16)(Wiring)
