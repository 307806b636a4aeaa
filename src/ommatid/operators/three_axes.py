"""Looking at a volume from its front and its side, in addition to its planes.

Every window is aligned with the whole volume, so neither blocks nor threads change the result.
"""

import math
from dataclasses import dataclass

import numpy as np

from ommatid.images.frame import Frame
from ommatid.images.tiles import Block, lengths_of
from ommatid.intensity.standardisation import Statistics
from ommatid.intensity.survey import check_finite
from ommatid.operators.engine import Engine, Views
from ommatid.operators.targets.classes import softmax
from ommatid.threads import Map

# Beyond this aspect, sections are too unlike planes.
MOST_ASPECT = 3.0
# Voxels this near to cubes are taken for cubes.
_CUBIC = 1.1
# This is in pixels of a section. A thinner volume's sections are mostly border.
_LEAST_DEPTH = 24


def aspect_of(volume: Frame, assumed: float) -> float:
    """Return how many pixels apart a volume's planes are, or the ``assumed`` value if it has no spacing."""
    spacing = volume.info.calibration.spacing
    return spacing.aspect if spacing else assumed


def why_not_sections(volume: Frame, aspect: float) -> str:
    """Say what speaks against looking at a volume from its sides. The text is empty if nothing does."""
    spacing = volume.info.calibration.spacing
    if not 1 / MOST_ASPECT <= aspect <= MOST_ASPECT * 1.001:
        return f"its planes are {aspect:.2g} pixels apart"
    if spacing and not 1 / _CUBIC <= spacing.down / spacing.across <= _CUBIC:
        return "its pixels are not square"
    return f"it has only {volume.shape[0]} planes" if volume.shape[0] * aspect < _LEAST_DEPTH else ""


def section_aspect(views: Views | None, frame: Frame, zoom: float = 1.0) -> float | None:
    """Return how many of the network's pixels apart the planes lie in a section, or None to look only at the planes.

    With a ``zoom``, the network sees the volume at that share of its size along all three axes.
    """
    if views is None or views.axes == 1 or not frame.is_volume:
        return None
    aspect = aspect_of(frame, views.aspect)
    if why_not_sections(frame, aspect):
        return None
    return zoom * (1.0 if 1 / _CUBIC <= aspect <= _CUBIC else aspect)


@dataclass(frozen=True)
class Sections:
    """How to make the sections that give some planes of a volume.

    Attributes
    ----------
    depths : slice
        The planes that they are made of.
    places : ndarray
        For each row of a section, its place among the volume's planes.
    inner : slice
        The rows that the network runs on.
    kept : ndarray
        Which of those rows lie on the wanted planes.
    """

    depths: slice
    places: np.ndarray
    inner: slice
    kept: np.ndarray

    @classmethod
    def through(cls, wanted: slice, plane_count: int, aspect: float, engine: Engine) -> "Sections":
        """Lay out the sections for the ``wanted`` planes of a volume that has so many."""
        last = plane_count - 1
        rows = np.rint(np.arange(wanted.start, wanted.stop) * aspect).astype(int)
        outer, inner = engine.around(slice(int(rows[0]), int(rows[-1]) + 1), round(last * aspect) + 1)
        places = (np.arange(outer.start, outer.stop) / aspect).clip(0, last)
        return cls(slice(int(places[0]), math.ceil(places[-1]) + 1), places, inner, rows - rows[0])

    def stretched(self, planes: np.ndarray) -> np.ndarray:
        """Interpolate (channels, depths, columns) linearly to square pixels."""
        above = self.places.astype(int) - self.depths.start
        below = np.ceil(self.places).astype(int) - self.depths.start
        share = (self.places % 1).astype(np.float32)[:, None]
        return np.ascontiguousarray(planes[:, above] + share * (planes[:, below] - planes[:, above]))


def side_probabilities(
    engine: Engine, volume: Frame, statistics: Statistics, aspect: float, block: Block, parallel_map: Map
) -> np.ndarray:
    """Return the sum of the probabilities from the front and from the side, as (classes, depths, rows, columns)."""
    depths, rows, columns = block
    sections = Sections.through(depths, volume.shape[0], aspect, engine)
    totals = np.zeros((engine.decoder.outputs, *lengths_of(block)), np.float32)

    def add_view(voxels: np.ndarray, totals: np.ndarray, inner: slice) -> None:
        """Add the probabilities of the section at each index of the second axis."""
        check_finite(voxels, volume.name)

        def add_section(number: int) -> None:
            planes = engine.standardisation.apply(voxels[:, number], statistics, np.s_[:, :])
            outputs = engine.run(sections.stretched(planes), (sections.inner, inner))
            totals[:, :, number] += softmax(outputs[:, sections.kept], axis=0)

        for _ in parallel_map(add_section, range(voxels.shape[1])):
            pass

    outer, inner = engine.around(columns, volume.shape[2])
    add_view(volume.read((sections.depths, rows, outer)), totals, inner)
    outer, inner = engine.around(rows, volume.shape[1])
    add_view(volume.read((sections.depths, outer, columns)).swapaxes(1, 2), totals.swapaxes(2, 3), inner)
    return totals
