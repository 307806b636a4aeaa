"""Ways to run a trained network. Each follows the network's `ommatid.network.program.Program`."""

from typing import Protocol

import numpy as np

from ommatid.images.tiles import Tile


class Runner(Protocol):
    """A network with its weights, ready to run on tiles. It can be pickled, and called from several threads."""

    @property
    def halo(self) -> int:
        """How many pixels around a tile its outputs depend on."""

    @property
    def alignment(self) -> int:
        """A tile's corner must be a multiple of this many pixels, and so is the halo."""

    @property
    def padding(self) -> int:
        """The sides of its inputs must be multiples of this many pixels."""

    def __call__(self, planes: np.ndarray, wanted: Tile) -> np.ndarray:
        """Map float32 (inputs, rows, columns) to float32 (outputs, rows, columns) of the part that is ``wanted``."""
