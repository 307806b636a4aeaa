"""Boxes around objects, and which image each belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.folders import SUFFIXES, Listing, name_key
from ommatid.io.marks import DEFAULT_LABEL, Mark, read_marks
from ommatid.io.pairing import without_role
from ommatid.io.paths import PathLike
from ommatid.io.readers import Partner, as_image

_BOX_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xml", ".json")
# Stands in for the size of an image that is not given.
_ANY_SIZE = (2**31, 2**31)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Rectangles in one image, each with a label. `numpy.asarray` gives the rectangles.

    Parameters
    ----------
    boxes : array_like of shape (boxes, 4)
        Rows of x, y, width and height, in pixels from the top left.
    labels : sequence of str, optional
        Each one's class. By default all are "object".
    scores : ndarray of shape (boxes,), optional
        Of boxes that a detector found, counted from its threshold.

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

    def __post_init__(self) -> None:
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


def placed(marks: Sequence[Mark], size: tuple[int, ...]) -> Boxes:
    """The marks in pixels of an image of ``size`` (rows, columns). A box may reach past the edge."""
    rows, columns = size[:2]
    boxes = []
    for mark in marks:
        scale = (columns, rows, columns, rows) if mark.relative else 1
        x, y, width, height = np.multiply(mark.box, scale)
        if not (0 < width < np.inf and 0 < height < np.inf):
            raise InputError(f"{mark.where}: the box has width {width:g} and height {height:g}; both must be above 0")
        if not (-width < x < columns and -height < y < rows):
            raise InputError(
                f"{mark.where}: the box lies outside its image of {columns}x{rows}; give pixels from the top left"
            )
        boxes.append([x, y, width, height])
    return Boxes(boxes, [mark.label for mark in marks])


def read_boxes(path: PathLike, image: Partner | None = None) -> Boxes:
    """Read one image's boxes from a CSV table, or a Pascal VOC, YOLO or COCO file.

    Parameters
    ----------
    path : str or path-like
        The file. Its content tells its format.
    image : Image, ndarray, str or path-like, optional
        Their image. It gives the size, which YOLO needs and the boxes are checked against, and the
        name by which they are picked from a file that covers several images.

    Returns
    -------
    Boxes
        In pixels.

    Raises
    ------
    InputError
        If the file cannot be read, a box is empty or outside the image, or the image is needed and not given.
    """
    marks = read_marks(Path(path))
    partner = None if image is None else as_image(image)
    if len({mark.image for mark in marks}) > 1:
        if not partner or not partner.name:
            raise InputError(f"{path} has boxes of several images; say which, by giving the image's path too")
        marks = [mark for mark in marks if PurePath(_key(mark.image or "")).name == _key(partner.name)]
    if partner is None and any(mark.relative for mark in marks):
        raise InputError(f"{path} is a YOLO file, which needs the image's size; give the image too")
    return placed(marks, partner.size if partner else _ANY_SIZE)


def _key(name: str) -> str:
    """An image's name as any program or system may have written it, for comparing."""
    path = PurePath(name.replace("\\", "/"))
    return name_key(path.with_suffix("") if path.suffix.lower() in SUFFIXES else path)


def box_files(root: Path) -> list[Path]:
    """``root``, or the box files in it and its subfolders."""
    if not root.is_dir():
        return [root]
    paths = []
    for path in sorted(root.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
        if path.suffix.lower() in _BOX_SUFFIXES and path.name != "classes.txt" and not hidden:
            paths.append(path)
    if not paths:
        raise InputError(f"{root} has no box files; put CSV, VOC, YOLO or COCO files in it")
    return paths


class _ImageNames:
    """Finds the images that a name in a box file may mean."""

    def __init__(self, images: Listing) -> None:
        self._by_path = {name_key(images.stem(path)): path for path in images.images}
        self._by_stem = defaultdict[str, list[Path]](list)
        for path in images.images:
            self._by_stem[_key(path.name)].append(path)

    def find(self, name: str) -> list[Path]:
        key = _key(name)
        same_stem = self._by_stem.get(PurePath(key).name, [])
        same_name = [path for path in same_stem if path.name == PurePath(name).name]
        if len(same_name) == 1:
            return same_name
        # A subfolder in the name tells them apart, unless two lie in one folder.
        folders_differ = len({path.parent for path in same_stem}) == len(same_stem)
        if key in self._by_path and folders_differ:
            return [self._by_path[key]]
        return same_stem


def marks_by_image(root: Path, images: Listing) -> dict[Path, list[Mark]]:
    """Each image's marks. One that names no image goes to the image of its file's stem, or to the only one."""
    names = _ImageNames(images)
    found: dict[Path, list[Mark]] = {path: [] for path in images.images}
    for file in box_files(root):
        below_root = file.relative_to(root) if root.is_dir() else PurePath(file.name)
        stem = below_root.with_suffix("").as_posix()
        of_file = names.find(stem) or names.find(without_role(name_key(stem)))
        # A VOC file's name is more often right than the name in it.
        file_decides = bool(of_file) and file.suffix.lower() == ".xml"

        for mark in read_marks(file):
            if mark.image is not None and not file_decides:
                matches = names.find(mark.image)
                cause = f"the image {mark.image!r} is {'ambiguous' if matches else 'unknown'}"
            else:
                matches = of_file or ([] if root.is_dir() else images.images)
                cause = "it does not say which image it is for"
            if len(matches) != 1:
                raise InputError(
                    f"{mark.where}: {cause}; name one in {images.root}, in an image column or by the file's stem"
                )
            found[matches[0]].append(mark)
    return found
