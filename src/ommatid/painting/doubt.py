"""Finding the next place where a stroke would help most."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.errors import InputError, attempt
from ommatid.images.tiles import Tile, tiles
from ommatid.operators.model import Operator
from ommatid.painting.display import TILE
from ommatid.painting.overlay import Overlays
from ommatid.painting.project import Project

_SEARCH_SECONDS = 0.7
_TILES_AT_A_TIME = 4
# Every outline is in doubt for a pixel or two. Doubt that fills a window of this side is more than that.
_WINDOW = 15
_LEAST_DOUBT = 0.05
_APART = 48


class DoubtfulPlace(NamedTuple):
    """A pixel of a plane of an image."""

    image: int
    plane: int
    x: int
    y: int


class DoubtFinder:
    """Each search goes on through the images where the last one ended, and no place is shown twice."""

    def __init__(self, project: Project, overlays: Overlays) -> None:
        self._project = project
        self._overlays = overlays
        self._shown: list[DoubtfulPlace] = []
        self._next_image = 0
        self._rng = np.random.default_rng(0)

    def find(self, model: Operator) -> DoubtfulPlace | None:
        """Return the most doubtful of the places that there is time to look at, or None if it is sure of them all."""
        deadline = time.monotonic() + _SEARCH_SECONDS
        best, most_doubt = None, _LEAST_DOUBT
        for image, plane, tile in self._some_tiles():
            outcome = attempt(self._most_doubtful, model, image, plane, tile)
            if not isinstance(outcome, InputError) and outcome[0] > most_doubt:
                most_doubt, best = outcome
            if time.monotonic() > deadline:
                break
        if best:
            self._shown.append(best)
        return best

    def _some_tiles(self) -> Iterator[tuple[int, int, Tile]]:
        """Yield a few tiles of each image in turn, and so on until all have been given."""
        pictures = self._project.pictures
        waiting: dict[int, list[tuple[int, Tile]]] = {}
        count = len(pictures)
        while len(waiting) < count or any(waiting.values()):
            image = self._next_image % count
            self._next_image = image + 1
            if image not in waiting:
                picture = attempt(pictures.__getitem__, image)
                planes = [] if isinstance(picture, InputError) else picture.planes
                of_image = [
                    (number, tile) for number, plane in enumerate(planes) for tile in tiles(plane.size, (TILE, TILE))
                ]
                waiting[image] = [of_image[place] for place in self._rng.permutation(len(of_image))]
            now, waiting[image] = waiting[image][:_TILES_AT_A_TIME], waiting[image][_TILES_AT_A_TIME:]
            yield from ((image, plane, tile) for plane, tile in now)

    def _most_doubtful(self, model: Operator, image: int, plane: int, tile: Tile) -> tuple[float, DoubtfulPlace]:
        doubt = self._overlays.tile(model, self._project.pictures[image].plane(plane), tile)[..., 1]
        doubt = ndimage.uniform_filter(doubt / np.float32(255), _WINDOW, mode="constant")
        if image in self._project.painted:
            doubt[ndimage.maximum_filter(self._project.labels(image).planes[plane][tile], _WINDOW) > 0] = 0
        rows, columns = np.ogrid[tile]
        for shown in self._shown:
            if (shown.image, shown.plane) == (image, plane):
                doubt[(abs(rows - shown.y) < _APART) & (abs(columns - shown.x) < _APART)] = 0
        row, column = np.unravel_index(doubt.argmax(), doubt.shape)
        return float(doubt.max()), DoubtfulPlace(image, plane, int(columns[0, column]), int(rows[row, 0]))
