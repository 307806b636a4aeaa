"""All that is measured of one image, from which any model's standardisation of it follows."""

from typing import NamedTuple

import numpy as np

from ommatid.intensity.background import BackgroundParts
from ommatid.intensity.canvas import Canvas, edge_contrast
from ommatid.intensity.moments import Moments, robust_moments
from ommatid.intensity.shading import Shading
from ommatid.intensity.survey import Survey


class Measurement(NamedTuple):
    """An image's moments: of the ``whole``, and of the ``picture`` within its ``canvas`` if it seems to have one.

    ``edge`` is the `edge_contrast` between those two, and the ``parts`` show its background. If it has a ``shading``,
    then ``evened`` are its moments without that.
    """

    whole: Moments
    picture: Moments | None = None
    canvas: Canvas | None = None
    edge: np.ndarray | float = 0.0
    parts: BackgroundParts | None = None
    shading: Shading | None = None
    evened: Moments | None = None

    @classmethod
    def of(cls, found: Survey, limit: float) -> "Measurement":
        """Measure a survey. Pixels over ``limit`` standard deviations from the mean are left out."""
        measurement = cls(robust_moments(found.sample, limit), parts=found.parts.with_noise())
        if found.canvas is not None and found.on_canvas is not None:
            picture = robust_moments(found.sample, limit, ~found.on_canvas)
            edge = edge_contrast(found.sample, found.on_canvas, found.canvas.value)
            measurement = measurement._replace(picture=picture, canvas=found.canvas, edge=edge)
        if found.places and (shading := Shading.find(found.parts, found.size, measurement.whole.deviation)):
            evened = robust_moments(found.sample - shading.at(*found.places), limit)
            measurement = measurement._replace(shading=shading, evened=evened)
        return measurement
