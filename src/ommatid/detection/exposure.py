"""What a detector takes from an image's statistics. It evens out contrast locally, and so needs little of them."""

from typing import NamedTuple

import numpy as np

from ommatid.images.frame import Frame
from ommatid.images.tiles import Tile
from ommatid.intensity.standardisation import Standardisation, Statistics

# An object's brightest pixel stays within this many times its class's floor.
_MOST_CONTRAST = 32


class Exposure(NamedTuple):
    """An image's ``statistics``, the ``limit`` for its outliers, and its ``gain`` if it is on another scale."""

    statistics: Statistics
    limit: float
    gain: float = 1.0

    @classmethod
    def of(cls, plane: Frame, standardisation: Standardisation) -> "Exposure":
        """Measure a new image. Refuse one that the model would get wrong."""
        measurement = standardisation.inspect(plane)
        moments = standardisation.moments(measurement)
        gain = standardisation.excess(moments, plane.dtype)
        if gain == 1:
            standardisation.check_scale(measurement, plane.dtype, plane.name)
            gain = standardisation.faintness(moments)
        return cls(standardisation.statistics(measurement), standardisation.limit, gain)

    def mend(self, planes: np.ndarray, tile: Tile, floor: float) -> None:
        """Tame hot pixels and fill a canvas, in place. Either would drown the contrast of the objects near it."""
        offset, scale, canvas, _ = self.statistics
        reach = np.maximum(self.limit * scale, np.float32(_MOST_CONTRAST * floor * self.gain))
        planes.clip(offset - reach, offset + reach, out=planes)
        if canvas:
            np.copyto(planes, offset, where=canvas.covers(*tile))
