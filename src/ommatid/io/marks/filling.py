"""From outlines to a label image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.io.marks.outlines import Outline, read_outlines

# More outlines than this beyond the image mean that they are another image's, or in another unit.
_MOST_OUTSIDE = 0.1


def read_as_labels(path: Path, pages: Sequence[Image | ImageInfo]) -> Image:
    """Labels for an image, with a number for each outline. Where two overlap, the smaller wins."""
    if len(pages) > 1:
        raise InputError(f"{path} is for an image whose pages differ in size; save each page by itself")
    (image,) = pages
    labels = np.zeros((int(np.prod(image.stack_shape)), *image.size), np.uint32)
    outlines = read_outlines(path)
    filled = [(_plane(outline, image, path), *_fill(outline, image.size, path)) for outline in outlines]
    outside = sum(not _overlaps(outline, image.size) for outline in outlines)
    if outside > _MOST_OUTSIDE * len(outlines):
        raise InputError(
            f"{path} has {outside} of {len(outlines)} outlines beyond its image of {image.size[1]}x{image.size[0]}; "
            "give the image that they were drawn on, and export them in pixels"
        )
    for number, (plane, rows, columns) in enumerate(sorted(filled, key=lambda own: -len(own[1])), 1):
        labels[plane, rows, columns] = number
    return Image(labels.reshape(image.stack_shape + image.size), image.stack_axes + "YX")


def _points(outline: Outline) -> np.ndarray:
    return np.concatenate([np.zeros((0, 2)), *(ring for polygon in outline.polygons for ring in polygon)])


def _overlaps(outline: Outline, size: tuple[int, int]) -> bool:
    points = _points(outline)
    return len(points) > 0 and bool((points.max(axis=0) > 0).all() and (points.min(axis=0) < size[::-1]).all())


def _plane(outline: Outline, image: Image | ImageInfo, path: Path) -> int:
    """A single image takes all outlines, since they may have been drawn on a stack that it comes from."""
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


def _fill(outline: Outline, size: tuple[int, int], path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pixels whose centres lie within an odd number of its rings."""
    from skimage.measure import grid_points_in_poly

    points = _points(outline)
    if not np.isfinite(points).all():
        raise InputError(f"{path} has a point that is no number; export it again")
    corner = np.floor(points.min(axis=0, initial=np.inf)[::-1].clip(0, size)).astype(int)
    end = np.ceil(points.max(axis=0, initial=0)[::-1].clip(corner, size)).astype(int)
    mask = np.zeros(end - corner, bool)
    for ring in (ring for polygon in outline.polygons for ring in polygon if len(ring) > 2 and mask.size):
        mask ^= grid_points_in_poly(mask.shape, ring[:, ::-1] - corner - 0.5)
    rows, columns = np.nonzero(mask)
    return rows + corner[0], columns + corner[1]
