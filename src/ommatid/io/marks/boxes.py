"""Boxes around the objects in one image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.marks.box_files import image_key
from ommatid.io.marks.mark import DEFAULT_LABEL, Mark
from ommatid.io.marks.placing import ImageGeometry, in_pixels
from ommatid.io.marks.reading import read_marks
from ommatid.io.marks.table import marks_in_table
from ommatid.io.paths import PathLike
from ommatid.io.readers import Partner, as_image
from ommatid.io.tables.csv_files import is_frame, table_of


@dataclass(frozen=True, eq=False)
class Boxes:
    """Rectangles in one image, each with a label. `numpy.asarray` gives the rectangles.

    Parameters
    ----------
    boxes : array_like of shape (boxes, 4), or DataFrame
        Rows of x, y, width and height, in pixels from the top left. A DataFrame's columns are matched by name.
    labels : sequence of str, optional
        Each one's class. By default all are "object".
    scores : ndarray of shape (boxes,), optional
        Of boxes that a detector found, counted from its threshold.
    optional : array_like of bool, of shape (boxes,), optional
        Which are no examples and need not be found, as VOC's difficult objects.
    crowds : Boxes, optional
        Regions whose objects are not marked one by one, as in COCO. Finds in them count neither way.

    Raises
    ------
    InputError
        If a row has not four numbers, or there is not one label for each.

    Examples
    --------
    >>> np.asarray(Boxes([[5, 4, 17, 24]], ["pad"]))
    array([[ 5.,  4., 17., 24.]])
    """

    boxes: Any
    labels: Sequence[str] = ()
    scores: np.ndarray | None = None
    optional: Any = None
    crowds: "Boxes | None" = None

    def __post_init__(self) -> None:
        # Columns that are only numbered have no names to match.
        if is_frame(self.boxes) and any(isinstance(name, str) for name in self.boxes.columns):
            marks = _marks_of_frame(self.boxes)
            object.__setattr__(self, "boxes", [mark.box for mark in marks])
            object.__setattr__(self, "labels", list(self.labels) or [mark.label for mark in marks])
        boxes = np.asarray(self.boxes, float)
        if boxes.size in (0, 4):
            boxes = boxes.reshape(-1, 4)
        labels = [str(label) for label in self.labels] or [DEFAULT_LABEL] * len(boxes)
        if boxes.shape != (len(labels), 4):
            raise InputError(
                f"boxes has shape {boxes.shape}, with {len(labels)} labels; "
                "give x, y, width, height and a label for each"
            )
        object.__setattr__(self, "boxes", boxes)
        object.__setattr__(self, "labels", labels)
        optional = np.zeros(len(boxes), bool) if self.optional is None else np.asarray(self.optional, bool)
        if optional.shape != (len(boxes),):
            raise InputError(f"optional has shape {optional.shape}; give one flag for each of the {len(boxes)} boxes")
        object.__setattr__(self, "optional", optional)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.boxes, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.boxes)

    def of(self, label: str) -> np.ndarray:
        """Tell which boxes are of one class.

        Parameters
        ----------
        label : str
            The class.

        Returns
        -------
        ndarray of bool, of shape (boxes,)
            True for those that have this label.
        """
        return np.array([other == label for other in self.labels], bool)


def _marks_of_frame(frame: Any) -> list[Mark]:
    marks = marks_in_table(table_of(frame, "the DataFrame of boxes")).marks
    if len({mark.image for mark in marks}) > 1:
        raise InputError("the DataFrame has boxes of several images; give one DataFrame for each image")
    return marks


def placed(marks: Sequence[Mark], frame: ImageGeometry) -> Boxes:
    """Return the marks in pixels of their image."""
    boxes = in_pixels(marks, frame)
    labels = np.array([mark.label for mark in marks], str)
    roles = np.array([mark.role for mark in marks], str)
    single = roles != "crowd"
    crowds = None if single.all() else Boxes(boxes[~single], labels[~single].tolist())
    return Boxes(boxes[single], labels[single].tolist(), optional=roles[single] == "difficult", crowds=crowds)


def read_boxes(path: PathLike, image: Partner | None = None) -> Boxes:
    """Read one image's boxes from a table, ImageJ's regions, or a VOC, YOLO, COCO, labelme or CVAT file.

    Parameters
    ----------
    path : str or path-like
        The file. Its content tells its format.
    image : Image, ndarray, str or path-like, optional
        Their image. It gives the size, which YOLO needs and the boxes are checked against, the pixel
        size and orientation, and the name by which they are picked from a file that covers several images.

    Returns
    -------
    Boxes
        In pixels.

    Raises
    ------
    InputError
        If the file cannot be read, a box is empty or outside the image, the file states another size of
        image, or the image is needed and not given.
    """
    content = read_marks(Path(path))
    marks = content.marks
    partner = None if image is None else as_image(image)
    if len({*content.images, *(mark.image for mark in marks)}) > 1:
        if partner and partner.name:
            marks = [mark for mark in marks if PurePath(image_key(mark.image or "")).name == image_key(partner.name)]
        elif len({mark.image for mark in marks}) > 1:
            raise InputError(f"{path} has boxes of several images; say which, by giving the image's path too")
    if partner is None and any(mark.unit == "shares" for mark in marks):
        raise InputError(f"{path} is a YOLO file, which needs the image's size; give the image too")
    return placed(marks, ImageGeometry.of(partner) if partner else ImageGeometry())
