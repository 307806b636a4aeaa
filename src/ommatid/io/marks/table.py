"""Boxes in a table, ImageJ's results among them."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ommatid.io.marks.mark import DEFAULT_LABEL, Box, Mark, MarkFile, stated_size
from ommatid.io.tables.csv_files import Row, Table, column_key, is_missing, is_summary, read_table
from ommatid.io.tables.numbers import is_number

_CLASS_COLUMNS = ("class", "classname", "category", "type")
# The names that each column goes by, the likeliest first.
_COLUMNS = {
    "x": ("bx", "xmin", "left", "x1", "x"),
    "y": ("by", "ymin", "top", "y1", "y"),
    "width": ("width", "w", "xmax", "right", "x2"),
    "height": ("height", "h", "ymax", "bottom", "y2"),
    "image": ("image", "imagename", "filename", "file", "picture"),
    "label": ("label", *_CLASS_COLUMNS),
}
_BOX = ("x", "y", "width", "height")
_SIZE_COLUMNS = ("width", "w", "height", "h")
# ImageJ's Label is the image's title, with any region's name after a colon.
_IMAGEJ_TITLE = re.compile(r"\.\w{3,4}$|:")
_WHOLE_NUMBER = re.compile(r"([0-9]+)([.,]0*)?")
_FRACTION = re.compile(r"[.,](\d+)$")


def read_table_of_marks(path: Path) -> MarkFile:
    known = {name for names in _COLUMNS.values() for name in names}
    return marks_in_table(
        read_table(path, lambda cell: column_key(cell) in known, "the columns x, y, width and height")
    )


def marks_in_table(table: Table) -> MarkFile:
    return _TableOfMarks(table).read()


class _TableOfMarks:
    """Which of a table's columns hold what."""

    def __init__(self, table: Table) -> None:
        self._table = table
        found = {role: table.column(*names) for role, names in _COLUMNS.items()}
        self._columns = {role: place for role, place in found.items() if place is not None}
        missing = [role for role in _BOX if role not in self._columns]
        if missing:
            raise table.error(
                table.header, f"there is no column {' or '.join(missing)}; a box needs x, y, width and height"
            )

        # Beside xmax, a width may be the image's, as in tables made from VOC.
        self._size_columns = [table.column("imagewidth"), table.column("imageheight")]
        right = table.column("xmax", "x2")
        bottom = table.column("ymax", "y2")
        if right is not None and bottom is not None:
            if None in self._size_columns:
                self._size_columns = [table.column("width"), table.column("height")]
            self._columns |= {"width": right, "height": bottom}
        self._has_right_edge = not self._holds_size("width")
        self._has_bottom_edge = not self._holds_size("height")
        self._is_imagej = table.column("bx") is not None

    def _holds_size(self, role: str) -> bool:
        return column_key(self._table.header.cells[self._columns[role]]) in _SIZE_COLUMNS

    def read(self) -> MarkFile:
        rows = self._rows()
        decimals = max(map(self._decimals, rows), default=0)
        marks = []
        images = []
        for row in rows:
            # A row with no box lists an image without objects.
            name = _cell(row, self._columns.get("image"))
            if name and all(map(is_missing, self._box_cells(row))):
                images.append(name)
                continue
            box = self._box(row)
            image, label = self._image_and_label(row)
            mark = Mark(image, label or DEFAULT_LABEL, box, self._table.where(row), size=self._size(row, box))
            mark = mark._replace(plane=self._plane(row))
            marks.append(mark._replace(unit="imagej", decimals=decimals) if self._is_imagej else mark)
        return MarkFile(_spelled_alike(marks), tuple(images))

    def _rows(self) -> list[Row]:
        """Return the rows, without a row of units, totals, or ImageJ's summary."""
        rows = self._table.rows
        names_an_image = bool(rows) and "." in (_cell(rows[0], self._columns.get("image")) or "")
        if len(rows) > 1 and not names_an_image and not any(map(is_number, self._box_cells(rows[0]))):
            rows = rows[1:]
        if self._is_imagej:
            return [row for row in rows if not any(map(is_summary, row.cells[:2]))]
        # A class may be called total too, so the numbers must add up.
        if len(rows) > 1 and any(map(is_summary, rows[-1].cells)):
            columns = [self._columns[role] for role in _BOX]
            values = replace(self._table, rows=rows).numbers(columns)
            if np.allclose(values[:-1].sum(axis=0), values[-1]):
                return rows[:-1]
        return rows

    def _box_cells(self, row: Row) -> list[str]:
        return [row.cells[self._columns[role]] for role in _BOX]

    def _decimals(self, row: Row) -> int:
        return max(len(match[1]) if (match := _FRACTION.search(cell)) else 0 for cell in self._box_cells(row))

    def _box(self, row: Row) -> Box:
        x, y, width, height = (self._table.number(row, self._columns[role]) for role in _BOX)
        if self._has_right_edge:
            width -= x
        if self._has_bottom_edge:
            height -= y
        return x, y, width, height

    def _plane(self, row: Row) -> int | None:
        """Return the plane of a stack from 0, if the row states one. ImageJ counts its slices from 1."""
        for name, first in (("plane", 0), ("slice", 1)):
            if whole := _WHOLE_NUMBER.fullmatch(_cell(row, self._table.column(name)) or ""):
                return int(whole[1]) - first
        return None

    def _size(self, row: Row, box: Box) -> tuple[float, float] | None:
        size = [self._table.number(row, column, gaps=True) for column in self._size_columns if column is not None]
        is_its_own = len(size) == 2 and math.dist(size, box[2:]) < 2
        return None if len(size) < 2 or is_its_own else stated_size(*size)

    def _image_and_label(self, row: Row) -> tuple[str | None, str | None]:
        image = _cell(row, self._columns.get("image"))
        label = _cell(row, self._columns.get("label"))
        if self._is_imagej and self._table.column("label") is not None and _IMAGEJ_TITLE.search(label or ""):
            image = image or str(label).split(":")[0]
            label = _cell(row, self._table.column(*_CLASS_COLUMNS))
        for role, value in (("image", image), ("label", label)):
            if value == "":
                raise self._table.error(row, f"the {role} is missing; fill it in")
        return image, label


def _spelled_alike(marks: list[Mark]) -> list[Mark]:
    """Give labels such as Pad, pad and pad. their commonest spelling. Letters such as A and a stay apart."""

    def key(label: str) -> str:
        return unicodedata.normalize("NFKC", label).casefold().rstrip(".") if len(label) > 2 else label

    spellings: dict[str, str] = {}
    for label, _ in Counter(mark.label for mark in marks).most_common():
        spellings.setdefault(key(label), label)
    return [mark._replace(label=spellings[key(mark.label)]) for mark in marks]


def _cell(row: Row, column: int | None) -> str | None:
    return None if column is None else row.cells[column]
