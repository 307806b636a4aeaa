"""Boxes around objects, and which image each belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.folders import SUFFIXES, Listing, name_key, without_role
from ommatid.io.marks import DEFAULT_LABEL, Mark, read_marks
from ommatid.io.outputs import PathLike
from ommatid.io.readers import Partner, as_image

_TABLES = (".csv", ".tsv", ".txt", ".xls", ".xml", ".json")


@dataclass(frozen=True, eq=False)
class Boxes:
    """Rows of x, y, width and height, from the top left, with a label each. Found boxes have ``scores``.

    >>> np.asarray(Boxes([[5, 4, 17, 24]], ["pad"]))
    array([[ 5.,  4., 17., 24.]])
    """

    boxes: Any
    labels: Sequence[str] = ()
    scores: np.ndarray | None = None

    def __post_init__(self) -> None:
        boxes = np.asarray(self.boxes, float)
        boxes = boxes.reshape(-1, 4) if boxes.size in (0, 4) else boxes
        labels = list(map(str, self.labels)) or [DEFAULT_LABEL] * len(boxes)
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
        """Which boxes have this label."""
        return np.array([own == label for own in self.labels], bool)


def placed(marks: Sequence[Mark], size: tuple[int, ...]) -> Boxes:
    """The marks in pixels of an image of ``size`` (rows, columns). A box may reach past the edge."""
    boxes = [np.multiply(mark.box, (size[1], size[0]) * 2 if mark.relative else 1) for mark in marks]
    for mark, (x, y, width, height) in zip(marks, boxes, strict=True):
        if not (0 < width < np.inf and 0 < height < np.inf):
            raise InputError(f"{mark.where}: the box has width {width:g} and height {height:g}; both must be above 0")
        if not (-width < x < size[1] and -height < y < size[0]):
            raise InputError(
                f"{mark.where}: the box lies outside its image of {size[1]}x{size[0]}; give pixels from the top left"
            )
    return Boxes(boxes, [mark.label for mark in marks])


def _key(name: str) -> str:
    path = PurePath(name.replace("\\", "/"))
    return name_key(path.with_suffix("") if path.suffix.lower() in SUFFIXES else path)


def read_boxes(path: PathLike, image: Partner | None = None) -> Boxes:
    """Read one image's boxes from a CSV table, or a Pascal VOC, YOLO or COCO file.

    ``image`` gives the size, which YOLO needs and the boxes are checked against, and the name by
    which they are picked from a file that covers several images.
    """
    marks, partner = read_marks(Path(path)), None if image is None else as_image(image)
    if len({mark.image for mark in marks}) > 1:
        if not partner or not partner.name:
            raise InputError(f"{path} has boxes of several images; say which, by giving the image's path too")
        marks = [mark for mark in marks if PurePath(_key(mark.image or "")).name == _key(partner.name)]
    if partner is None and any(mark.relative for mark in marks):
        raise InputError(f"{path} is a YOLO file, which needs the image's size; give the image too")
    return placed(marks, partner.size if partner else (2**31, 2**31))


def box_files(root: Path) -> list[Path]:
    """``root``, or the box files in it and its subfolders."""
    if not root.is_dir():
        return [root]
    paths = sorted(path for path in root.rglob("*") if path.suffix.lower() in _TABLES and path.name != "classes.txt")
    if not (
        paths := [path for path in paths if not any(part.startswith(".") for part in path.relative_to(root).parts)]
    ):
        raise InputError(f"{root} has no box files; put CSV, VOC, YOLO or COCO files in it")
    return paths


def marks_by_image(root: Path, images: Listing) -> dict[Path, list[Mark]]:
    """Each image's marks. One that names no image goes to the image of its file's stem, or to the only one."""
    whole = {name_key(images.stem(path)): path for path in images.images}
    by_name = dict[str, list[Path]]()
    for path in images.images:
        by_name.setdefault(_key(path.name), []).append(path)

    def find(name: str) -> list[Path]:
        key = _key(name)
        same = by_name.get(PurePath(key).name, [])
        exact = [path for path in same if path.name == PurePath(name).name]
        return (
            exact
            if len(exact) == 1
            else [whole[key]]
            if key in whole and len({p.parent for p in same}) == len(same)
            else same
        )

    found: dict[Path, list[Mark]] = {path: [] for path in images.images}
    for file in box_files(root):
        stem = (file.relative_to(root) if root.is_dir() else PurePath(file.name)).with_suffix("").as_posix()
        own = find(stem) or find(without_role(name_key(stem)))
        for mark in read_marks(file):
            # A VOC file's name is more often right than the name in it.
            named = mark.image is not None and not (own and file.suffix.lower() == ".xml")
            matches = find(mark.image or "") if named else own or (images.images if not root.is_dir() else [])
            if len(matches) != 1:
                cause = (
                    f"the image {mark.image!r} is {'ambiguous' if matches else 'unknown'}"
                    if named
                    else "it does not say which image it is for"
                )
                raise InputError(
                    f"{mark.where}: {cause}; name one in {images.root}, in an image column or by the file's stem"
                )
            found[matches[0]].append(mark)
    return found
