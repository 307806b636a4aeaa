"""Objects' outlines, along the edges of their pixels."""

from collections.abc import Iterator

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.io.marks.outlines import Polygon
from ommatid.objects.batches import batches
from ommatid.objects.labelling import Labelling

Array = np.ndarray
# Right, down, left and up, as (y, x). For each, the pixel that lies ahead of a corner on the right hand.
_STEPS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
_AHEAD_RIGHT = np.array([(0, 0), (0, -1), (-1, -1), (-1, 0)])


def outlines(labelling: Labelling, name: str) -> Iterator[tuple[int, list[Polygon]]]:
    """Each object's index from 0 and its polygons, of which most have one. They come in no fixed order."""
    for batch in batches(labelling, name):
        labels = batch.labels(labelling)
        for index, (top, left, bottom, right) in zip(batch.indices.tolist(), batch.bounds.tolist(), strict=True):
            mask = np.zeros((bottom - top + 2, right - left + 2), bool)
            mask[1:-1, 1:-1] = labels[top:bottom, left:right] == index + 1
            corners, ends = _trace(mask)
            corners += (batch.window[1].start + left - 1, batch.window[0].start + top - 1)
            yield index, [[corners]] if len(ends) == 1 else _as_polygons(np.split(corners, ends[:-1]))


def _as_polygons(rings: list[Array]) -> list[Polygon]:
    """Each hole goes to the smallest outer ring around it. Holes run the other way."""
    from skimage.measure import points_in_poly

    areas = [int(x @ np.roll(y, -1) - y @ np.roll(x, -1)) for x, y in map(np.transpose, rings)]
    polygons = [[rings[number]] for number in np.argsort(areas, kind="stable") if areas[number] > 0]
    for ring in (ring for ring, area in zip(rings, areas, strict=True) if area < 0):
        # A hole starts at the left end of its floor, so the pixel below that is the object's.
        owners = (own for own in polygons if len(polygons) == 1 or points_in_poly([ring[0] + 0.5], own[0])[0])
        next(owners).append(ring)
    return polygons


@kernel
def _trace(mask: Array) -> tuple[Array, Array]:
    """The corners (x, y) of all rings of a framed mask, and where each ring ends. The mask is on the right hand."""
    has_passed = np.zeros(mask.shape, np.bool_)
    corners = []
    ends = []
    for top in range(1, len(mask)):
        for left in range(mask.shape[1]):
            if not mask[top, left] or mask[top - 1, left] or has_passed[top, left]:
                continue
            y, x, heading = top, left, 0
            corners.append((x, y))
            while True:
                if heading == 0:
                    has_passed[y, x] = True
                y, x = y + _STEPS[heading, 0], x + _STEPS[heading, 1]
                before, to_left = heading, (heading + 3) % 4
                if not mask[y + _AHEAD_RIGHT[heading, 0], x + _AHEAD_RIGHT[heading, 1]]:
                    heading = (heading + 1) % 4
                elif mask[y + _AHEAD_RIGHT[to_left, 0], x + _AHEAD_RIGHT[to_left, 1]]:
                    heading = to_left
                if (y, x, heading) == (top, left, 0):
                    break
                if heading != before:
                    corners.append((x, y))
            ends.append(len(corners))
    return np.array(corners), np.array(ends)
