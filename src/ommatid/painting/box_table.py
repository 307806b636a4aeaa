"""A project's boxes, and the table that holds them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ommatid.errors import InputError
from ommatid.io.marks.reading import read_marks
from ommatid.io.tables.writing import write_table


class Box(NamedTuple):
    """One row. The label "background" marks a false alarm."""

    image: str
    label: str
    x: float
    y: float
    width: float
    height: float


def read_box_table(path: Path, names: Sequence[str]) -> list[Box]:
    """Return all rows, also those of images that are not among these ``names``."""
    marks = read_marks(path).marks if path.exists() else []
    if unplaced := [mark for mark in marks if mark.image is None or mark.unit != "pixels"]:
        raise InputError(f"{unplaced[0].where}: a project's boxes need the columns {', '.join(Box._fields)}; add them")
    # A table's cells lose the spaces around them.
    whole_names = {name.strip(): name for name in sorted(names, key=len, reverse=True)}
    return [Box(whole_names.get(str(mark.image), str(mark.image)), mark.label, *mark.box) for mark in marks]


def write_box_table(path: Path, boxes: list[Box]) -> None:
    """Write the boxes as ``ommatid detect train`` reads them. Without boxes there is no table."""
    if boxes:
        write_table(path, [Box._fields, *boxes])
    else:
        path.unlink(missing_ok=True)
