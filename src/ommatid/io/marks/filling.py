"""From outlines to a label image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Tile, lengths_of
from ommatid.io.marks.outlines import Outline, points_of, read_outlines

# More outlines than this beyond the image mean that they are another image's, or in another unit.
_MOST_OUTSIDE = 0.1


def read_as_labels(path: Path, pages: Sequence[Image | ImageInfo]) -> Image:
    """Return labels for an image, with a number for each outline. Where two overlap, the smaller wins."""
    if len(pages) > 1:
        raise InputError(f"{path} is for an image whose pages differ in size; save each page by itself")
    (image,) = pages
    labels = np.zeros((int(np.prod(image.stack_shape)), *image.size), np.uint32)
    outlines = read_outlines(path)
    pixels = [(plane_of(outline, image, path), *_fill(outline, image.size)) for outline in outlines]
    outside = sum(not _overlaps(outline, image.size) for outline in outlines)
    if outside > _MOST_OUTSIDE * len(outlines):
        raise InputError(
            f"{path} has {outside} of {len(outlines)} outlines beyond its image of {image.size[1]}x{image.size[0]}; "
            "give the image that they were drawn on, and export them in pixels"
        )
    for number, (plane, rows, columns) in enumerate(sorted(pixels, key=lambda place: -len(place[1])), 1):
        labels[plane, rows, columns] = number
    return Image(labels.reshape(image.stack_shape + image.size), image.stack_axes + "YX")


def _overlaps(outline: Outline, size: tuple[int, int]) -> bool:
    points = points_of(outline)
    return len(points) > 0 and bool((points.max(axis=0) > 0).all() and (points.min(axis=0) < size[::-1]).all())


def plane_of(outline: Outline, image: Image | ImageInfo, path: Path) -> int:
    """Return the number of an outline's plane. A single image takes all, since it may come from a stack."""
    if not image.stack_shape:
        return 0
    place = outline.place
    index = [place.get(axis, 0) for axis in image.stack_axes]
    if len(index) == 1:
        index = [max(place.values(), default=0)]
    # GeoJSON leaves out the first plane's place, and ImageJ means all planes by none.
    is_stated = bool(place) or path.suffix.lower() not in (".roi", ".zip")
    if not is_stated or min(index) < 0 or np.greater_equal(index, image.stack_shape).any():
        raise InputError(f"{path} has an outline on no plane of its stack; give each one its position")
    return int(np.ravel_multi_index(index, image.stack_shape))


def _fill(outline: Outline, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of an outline's pixels in an image of this size."""
    window = window_around(outline, (slice(0, size[0]), slice(0, size[1])))
    rows, columns = np.nonzero(filled(outline, window))
    return rows + window[0].start, columns + window[1].start


def window_around(outline: Outline, within: Tile) -> Tile:
    """Return the part of a window that an outline's bounds cover. It is empty if they lie elsewhere."""
    points = points_of(outline)[:, ::-1]
    least, most = [span.start for span in within], [span.stop for span in within]
    corner = np.floor(points.min(axis=0, initial=np.inf).clip(least, most)).astype(int)
    end = np.ceil(points.max(axis=0, initial=0).clip(corner, most)).astype(int)
    return slice(int(corner[0]), int(end[0])), slice(int(corner[1]), int(end[1]))


def filled(outline: Outline, window: Tile) -> np.ndarray:
    """Return a mask of a window's pixels whose centres lie within an odd number of an outline's rings.

    Each edge toggles the pixels to its right in the rows that it crosses, so the time is linear in the outline.
    """
    height, width = lengths_of(window)
    toggles = np.zeros((height, width + 1), np.uint8)
    for ring in (ring for polygon in outline.polygons for ring in polygon if len(ring) > 2):
        starts = ring - (window[1].start + 0.5, window[0].start + 0.5)
        ends = np.roll(starts, -1, axis=0)
        first, last = np.ceil(np.sort([starts[:, 1], ends[:, 1]], axis=0).clip(0, height)).astype(int)
        edges = np.repeat(np.arange(len(ring)), last - first)
        rows = np.arange(len(edges)) + (last - np.cumsum(last - first))[edges]
        (x, y), (run, rise) = starts[edges].T, (ends - starts)[edges].T
        columns = np.ceil((x + (rows - y) * run / rise).clip(0, width)).astype(int)
        np.bitwise_xor.at(toggles, (rows, columns), 1)
    return np.bitwise_xor.accumulate(toggles[:, :-1], axis=1).view(bool)
