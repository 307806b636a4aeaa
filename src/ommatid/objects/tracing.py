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
    """Yield each object's index from 0 and its polygons, of which most have one. They come in no fixed order."""
    for batch in batches(labelling, name):
        labels = batch.labels(labelling)
        for index, (top, left, bottom, right) in zip(batch.indices.tolist(), batch.bounds.tolist(), strict=True):
            mask = np.zeros((bottom - top + 2, right - left + 2), bool)
            mask[1:-1, 1:-1] = labels[top:bottom, left:right] == index + 1
            corners, ends = _trace(mask)
            origin = np.array([batch.window[1].start + left - 1, batch.window[0].start + top - 1])
            rings = [ring for traced in np.split(corners + origin, ends[:-1]) for ring in _simple_rings(traced)]
            yield index, [rings] if len(rings) == 1 else _as_polygons(rings, mask, origin)


def _simple_rings(ring: Array) -> list[Array]:
    """Cut a ring wherever it passes a corner twice, as where a hole meets the outside. GEOS and JTS refuse that."""
    keys = (ring[:, 0] * 2**32 + ring[:, 1]).tolist()
    if len(set(keys)) == len(keys):
        return [ring]
    loops = []
    open_corners: dict[int, int] = {}
    for number, key in enumerate(keys):
        loop = []
        while key in open_corners:
            loop.append(open_corners.popitem()[1])
        if loop:
            loops.append(ring[loop[::-1]])
        open_corners[key] = number
    return [ring[list(open_corners.values())], *loops]


def _as_polygons(rings: list[Array], mask: Array, origin: Array) -> list[Polygon]:
    """Group the rings by the connected piece of the mask that they bound. The mask's corner lies at ``origin``."""
    from scipy import ndimage

    # The pixel on the right hand of a ring's first step is the object's.
    starts, seconds = np.array([ring[:2] for ring in rings]).swapaxes(0, 1) - origin
    steps = np.sign(seconds - starts)
    columns, rows = (starts + (steps + steps[:, ::-1] * (-1, 1)) // 2).T
    pieces = ndimage.label(mask)[0][rows, columns].tolist()

    # Holes run the other way, so their signed areas are negative.
    areas = np.array(
        [x[:-1] @ y[1:] - y[:-1] @ x[1:] + x[-1] * y[0] - y[-1] * x[0] for x, y in map(np.transpose, rings)]
    )
    polygons = {pieces[number]: [rings[number]] for number in np.argsort(areas, kind="stable") if areas[number] > 0}
    for number in np.flatnonzero(areas < 0):
        polygons[pieces[number]].append(rings[number])
    return list(polygons.values())


@kernel
def _trace(mask: Array) -> tuple[Array, Array]:
    """Return the corners (x, y) of a framed mask's rings, and where each ring ends. The mask is on the right hand."""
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
