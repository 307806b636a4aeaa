"""A picture of one file's result over its image, to judge it by eye."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from ommatid.images.frame import Frame
from ommatid.images.stack import Stack
from ommatid.images.tiles import Tile, tile_around
from ommatid.io.outputs.atomic import ClaimedFile
from ommatid.io.write import write_image
from ommatid.operators.targets import Target

# Of more planes, some are shown; of a larger plane, its middle.
_MOST_PLANES = 16
_LARGEST_SIDE = 4096
_GAP = 8


def shown_planes(stack: Stack) -> Iterator[tuple[int, Frame]]:
    """Yield the planes to draw with their numbers: evenly spread ones of a stack, or the first pages of a document."""
    step = math.ceil(stack.info.plane_count / _MOST_PLANES)
    return islice(enumerate(stack.frames(volumes=False)), 0, _MOST_PLANES * step, step)


def draw_overlay(
    picture: ClaimedFile, stack: Stack, result_on: Callable[[int, Frame, Tile], np.ndarray], target: Target
) -> None:
    """Write one picture. ``result_on`` takes a plane's number, the plane and a window, and gives the result there."""
    planes = list(shown_planes(stack))
    side = _LARGEST_SIDE // math.ceil(math.sqrt(len(planes)))
    views = []
    for number, plane in planes:
        window = tile_around(plane.size, np.divide(plane.size, 2).tolist(), _LARGEST_SIDE)
        result = result_on(number, plane, window)
        step = math.ceil(max(result.shape[:2]) / side)
        view = target.overlay(result[::step, ::step], plane.plane()[window][::step, ::step])
        views.append(np.rint(255 * view).astype(np.uint8))
    write_image(picture, contact_sheet(views))


def contact_sheet(views: Sequence[np.ndarray]) -> np.ndarray:
    """Lay out RGB pictures in rows, on white."""
    across = math.ceil(math.sqrt(len(views)))
    rows, columns = np.max([view.shape[:2] for view in views], axis=0) + _GAP
    sheet = np.full((math.ceil(len(views) / across) * rows - _GAP, across * columns - _GAP, 3), 255, np.uint8)
    for number, view in enumerate(views):
        row, column = divmod(number, across)
        sheet[row * rows :, column * columns :][: view.shape[0], : view.shape[1]] = view
    return sheet
