"""Running a network on ommatid's own kernels."""

from dataclasses import dataclass

import numpy as np

from ommatid.network import Network


@dataclass(frozen=True, eq=False)
class CpuRunner:
    """A `Runner` whose outputs do not depend on where the tiles lie."""

    network: Network
    weights: np.ndarray

    @property
    def halo(self) -> int:
        """How many pixels around a tile its outputs depend on."""
        return self.network.program.halo

    @property
    def alignment(self) -> int:
        """The coarsest spacing."""
        return self.network.program.alignment

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        return self.network.run(self.weights, planes[None])[0]
