"""Running a network on ommatid's own kernels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ommatid.images.tiles import Tile
from ommatid.network import Network


@dataclass(frozen=True, eq=False)
class CpuRunner:
    """A `Runner` whose outputs do not depend on where the tiles lie."""

    network: Network
    weights: np.ndarray

    @cached_property
    def _is_tuned(self) -> bool:
        from ommatid.network.kernels import image

        return image.serves(self.network.program, (1, 1, 1, 1))

    @property
    def halo(self) -> int:
        """How many pixels around a tile its outputs depend on, if only in their rounding."""
        from ommatid.network.kernels.plan import tile_halo

        return tile_halo(self.network.program) if self._is_tuned else self.network.halo

    @property
    def alignment(self) -> int:
        """That of the tuned kernel's blocks, or else the coarsest spacing."""
        from ommatid.network.kernels.plan import tile_alignment

        return tile_alignment(self.network.program) if self._is_tuned else self.padding

    @property
    def padding(self) -> int:
        """The coarsest spacing."""
        return self.network.program.alignment

    def __call__(self, planes: np.ndarray, wanted: Tile) -> np.ndarray:
        from ommatid.network.kernels import image

        if self._is_tuned:
            self.network.check(planes[None].shape, self.weights)
            return image.run(self.network.program, self.weights, planes[None], wanted)[0]
        return self.network.run(self.weights, planes[None])[0, :, *wanted]
