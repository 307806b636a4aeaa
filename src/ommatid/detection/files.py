"""Detectors on files: reading marked images, and writing what was found."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io import Boxes, read_image
from ommatid.io.boxes import marks_by_image, placed
from ommatid.io.folders import Listing
from ommatid.io.tables import write_table

_MOST_EMPTY_IMAGES = 20


def read_plane(path: Path) -> np.ndarray:
    """One picture, with any channels last."""
    return read_image(path).planes()[0]


def read_examples(images: Listing, boxes: Path, all_marked: bool) -> tuple[list[np.ndarray], list[Boxes], list[str]]:
    """The marked images, their boxes and their names. If all objects are marked, some images without any teach too."""
    marks = marks_by_image(boxes, images)
    paths = [path for path, own in marks.items() if own]
    if not paths:
        raise InputError(f"{boxes} holds no boxes; mark at least one object")
    paths += [path for path, own in marks.items() if all_marked and not own][:_MOST_EMPTY_IMAGES]
    pictures = list(map(read_plane, paths))
    placed_marks = [placed(marks[path], picture.shape) for path, picture in zip(paths, pictures, strict=True)]
    return pictures, placed_marks, list(map(str, paths))


def write_finds(path: Path, found: Mapping[str, Boxes]) -> None:
    """A table that can be read back as marks."""
    rows = [
        (name, label, *box.round(1), round(score, 3))
        for name, own in found.items()
        for label, box, score in zip(own.labels, own.boxes, np.asarray(own.scores), strict=True)
    ]
    write_table(path, [("image", "label", "x", "y", "width", "height", "score"), *rows])
