"""From marks as their files state them to pixels of the upright image."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import Calibration
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.io.formats.stored import is_transposed, turns_of
from ommatid.io.marks.mark import Mark

# A box may be drawn this many pixels past an image's edge without a doubt about which way up that was.
_SLACK = 2
# In centimetres: ImageJ may show a length in micrometres, millimetres or nanometres, whatever the file says.
_IMAGEJ_UNITS = (1e-4, 0.1, 1e-7)


@dataclass(frozen=True)
class ImageGeometry:
    """What boxes need to know of their image. ``size`` is its width and height when upright, if they are known."""

    size: tuple[int, int] | None = None
    orientation: int = 1
    calibration: Calibration = field(default_factory=Calibration)

    @classmethod
    def of(cls, image: Image | ImageInfo) -> "ImageGeometry":
        return cls(image.size[::-1], image.orientation, image.calibration)


def in_pixels(marks: Sequence[Mark], frame: ImageGeometry) -> np.ndarray:
    """Return rows of x, y, width and height. A box may reach past the edge."""
    boxes = np.array([mark.box for mark in marks], float).reshape(-1, 4)
    units = np.array([mark.unit for mark in marks], str)
    for mark, (_, _, width, height) in zip(marks, boxes, strict=True):
        if not (0 < width < np.inf and 0 < height < np.inf):
            raise InputError(f"{mark.where}: the box has width {width:g} and height {height:g}; both must be above 0")
    if measured := [mark for mark in marks if mark.unit == "imagej"]:
        boxes[units == "imagej"] = _from_imagej(measured, frame.calibration)
    if frame.size is None:
        return boxes

    boxes[units == "shares"] *= np.tile(frame.size, 2)
    unturned = _drawn_unturned(marks, boxes, frame.size, frame.orientation)
    boxes[unturned] = _turned_upright(boxes[unturned], frame.size, frame.orientation)
    columns, rows = frame.size
    for mark, (x, y, width, height) in zip(marks, boxes, strict=True):
        if not (-width < x < columns and -height < y < rows):
            raise InputError(
                f"{mark.where}: the box lies outside its image of {columns}x{rows}; give pixels from the top left"
            )
    return boxes


def _drawn_unturned(marks: Sequence[Mark], boxes: np.ndarray, size: tuple[int, int], orientation: int) -> np.ndarray:
    """Say which marks were drawn on the image as it is stored, by a tool that ignores its orientation tag."""
    stored_size = size[::-1] if is_transposed(orientation) else size
    for mark in marks:
        if mark.size and mark.size not in (size, stored_size):
            raise InputError(
                f"{mark.where}: it was drawn on an image of {mark.size[0]:g}x{mark.size[1]:g}, but this one is "
                f"{size[0]}x{size[1]}; give the image that was marked"
            )
    far_corners = boxes[:, :2] + boxes[:, 2:] - _SLACK
    fit_only_unturned = (far_corners <= stored_size).all() and not (far_corners <= size).all()
    in_doubt = [fit_only_unturned and mark.unit != "shares" for mark in marks]
    return np.array(
        [mark.size != size if mark.size else is_doubtful for mark, is_doubtful in zip(marks, in_doubt, strict=True)],
        bool,
    )


def _turned_upright(boxes: np.ndarray, size: tuple[int, int], orientation: int) -> np.ndarray:
    transpose, flip_rows, flip_columns = turns_of(orientation)
    boxes = boxes[:, [1, 0, 3, 2] if transpose else [0, 1, 2, 3]]
    from_far_side = size - boxes[:, :2] - boxes[:, 2:]
    return np.hstack([np.where([flip_columns, flip_rows], from_far_side, boxes[:, :2]), boxes[:, 2:]])


def _from_imagej(marks: Sequence[Mark], calibration: Calibration) -> np.ndarray:
    """Convert ImageJ's boxes to pixels. They are whole pixels times a size, so the right size gives whole numbers."""
    boxes = np.array([mark.box for mark in marks])
    rounding = np.array([[0.5 * 10.0**-mark.decimals] for mark in marks])
    sizes = _pixel_sizes(calibration)
    # Numbers without any decimals were measured with the scale removed, unless a pixel is several units.
    if not any(mark.decimals for mark in marks):
        sizes = [size for size in sizes if min(size) > 1]
        rounding *= 0
    for size in [*sizes, (1.0, 1.0)]:
        pixels = boxes / np.tile(size, 2)
        # The file's own pixel size is rounded too.
        tolerance = rounding / min(size) + 1e-5 * np.abs(pixels) + 0.01
        if tolerance.max() < 1 and (np.abs(pixels - np.rint(pixels)) <= tolerance).all():
            return np.rint(pixels)
    cause = (
        "at another pixel size than its image states" if sizes else "in a unit for which no image gives a pixel size"
    )
    raise InputError(
        f"{marks[0].where}: ImageJ measured this table {cause}; "
        "give the image as a TIFF with that scale, or measure with the scale removed"
    )


def _pixel_sizes(calibration: Calibration) -> list[tuple[float, float]]:
    """Across and down, in each unit that ImageJ may have shown."""
    axes = calibration.axes()
    if "X" not in axes:
        return []
    sizes = [(axes["X"].scale, axes.get("Y", axes["X"]).scale)]
    if density := calibration.pixels_a_centimetre:
        sizes += [(1 / density[0] / unit, 1 / density[1] / unit) for unit in _IMAGEJ_UNITS]
    return sizes
