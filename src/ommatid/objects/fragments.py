"""The parts of objects that lie in one tile, and their links to other parts.

Every rule that joins two pixels needs only a bounded halo, so that the objects do not depend on the tiles.
"""

from typing import NamedTuple

import numpy as np

from ommatid.compiled.compiler import helper, kernel
from ommatid.images.tiles import Tile

# Of a fragment or an object: the flat place of its first pixel, its bounds, its class or stored number,
# the sum of its pixels' certainties, and its greatest height.
PROPERTIES = np.dtype(
    [("first", "i8"), ("area", "i8"), ("kind", "i8"), ("certainty", "i8"), ("peak", "f4")]
    + [(side, "i4") for side in ("top", "left", "bottom", "right")]
)
# A fragment meets the pixel at a flat place. If the height there is infinite, the two are surely one object.
LINKS = np.dtype([("fragment", "i4"), ("place", "i8"), ("height", "f4")])
Array = np.ndarray


class Fragments(NamedTuple):
    """A tile's ``labels`` from 1, perhaps compressed, with its fragments' ``properties`` and ``links``."""

    labels: Array | bytes
    properties: Array
    links: Array


class Window(NamedTuple):
    """A tile with its halo, which is the part ``outer``; its place ``inner`` in that; and the image's ``width``."""

    outer: Tile
    inner: Tile
    width: int

    def in_image(self, rows: Array, columns: Array) -> Array:
        """Return the flat places of pixels of the window."""
        return (rows.astype(np.int64) + self.outer[0].start) * self.width + columns + self.outer[1].start


def join_pixels(
    window: Window,
    kinds: Array,
    marks: Array,
    ends: Array,
    certainties: Array | None = None,
    heights: Array | None = None,
) -> Fragments:
    """Return the fragments of the pixels whose kind is not 0. All arrays cover the window.

    A pixel is joined to the one at its end, which is a flat place in the window. Neighbours, diagonal
    ones too, are joined if they have the same mark and that is not 0.
    """
    rows, columns = window.inner
    labels, count = _label(kinds, marks, ends, rows.start, rows.stop, columns.start, columns.stop)
    in_tile = labels[window.inner].copy()

    properties = np.zeros(count, PROPERTIES)
    certainties = np.zeros((0, 0), np.uint8) if certainties is None else certainties
    heights = np.zeros((0, 0), np.float32) if heights is None else heights
    _gather_properties(in_tile, rows.start, columns.start, certainties, heights, properties)
    first_rows, first_columns = properties["top"], properties["first"]
    properties["kind"] = kinds[first_rows, first_columns]
    properties["first"] = window.in_image(first_rows, first_columns)
    for side, span in zip(("top", "left", "bottom", "right"), 2 * window.outer, strict=True):
        properties[side] += span.start

    # What is left are the pixels beyond the tile that its own are joined to.
    labels[window.inner] = 0
    beyond = np.divmod(np.flatnonzero(labels.ravel() > 0), labels.shape[1])
    return Fragments(in_tile, properties, make_links(labels[beyond] - 1, window.in_image(*beyond), np.inf))


def make_links(fragments: Array, places: Array, heights: Array | float) -> Array:
    """Return an array of `LINKS`."""
    links = np.empty(len(places), LINKS)
    links["fragment"], links["place"], links["height"] = fragments, places, heights
    return links


@helper
def find_root(parents: Array, item: int) -> int:
    """Return an item's root in a union-find forest, and halve the path to it."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@helper
def _unite(parents: Array, one: int, other: int) -> None:
    one, other = find_root(parents, one), find_root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def _label(kinds: Array, marks: Array, ends: Array, top: int, bottom: int, left: int, right: int) -> tuple[Array, int]:
    """Label the joined pixels. Only the tile's own pixels make joins, since those of the halo may see too little."""
    height, width = kinds.shape
    parents = np.arange(height * width, dtype=np.int32)
    for y in range(top, bottom):
        for x in range(left, right):
            if kinds[y, x] == 0:
                continue
            if ends.size:
                _unite(parents, y * width + x, ends[y, x])
            if marks.size == 0 or marks[y, x] == 0:
                continue
            # Within the tile, the later neighbours will come to this pixel in their turn.
            is_on_edge = y == bottom - 1 or x == left or x == right - 1
            if y > top and not is_on_edge and marks[y - 1, x] == marks[y, x]:
                # The other earlier neighbours touch that one, and so are joined to it already.
                _unite(parents, y * width + x, (y - 1) * width + x)
                continue
            for neighbour in range(9 if is_on_edge else 4):
                row, column = y + neighbour // 3 - 1, x + neighbour % 3 - 1
                if 0 <= row < height and 0 <= column < width and marks[row, column] == marks[y, x]:
                    _unite(parents, y * width + x, row * width + column)

    labels = np.zeros(height * width, np.int32)
    count = 0
    for y in range(top, bottom):
        for x in range(left, right):
            if kinds[y, x] != 0:
                root = find_root(parents, y * width + x)
                if labels[root] == 0:
                    count += 1
                    labels[root] = count
                labels[y * width + x] = labels[root]
    for y in range(height):
        for x in range(width):
            if not (top <= y < bottom and left <= x < right) and kinds[y, x] != 0:
                labels[y * width + x] = labels[find_root(parents, y * width + x)]
    return labels.reshape(height, width), count


@kernel
def _gather_properties(
    labels: Array, top: int, left: int, certainties: Array, heights: Array, properties: Array
) -> None:
    """Sum up the fragments, in the window's rows and columns. ``first`` gets only the first pixel's column."""
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            if labels[row, column] == 0:
                continue
            fragment = properties[labels[row, column] - 1]
            y, x = top + row, left + column
            if fragment.area == 0:
                fragment.top, fragment.left, fragment.first = y, x, x
            fragment.area += 1
            fragment.left = min(fragment.left, x)
            fragment.right = max(fragment.right, x + 1)
            fragment.bottom = y + 1
            if certainties.size:
                fragment.certainty += certainties[y, x]
            if heights.size:
                fragment.peak = max(fragment.peak, heights[y, x])


# For a rule that has no ends.
NO_ENDS = np.zeros((0, 0), np.int32)
