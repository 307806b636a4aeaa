"""The boxes in a CSV table, or in a Pascal VOC, YOLO or COCO file, before they are matched with images."""

import json
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ommatid.errors import InputError
from ommatid.io.tables import Row, Table, column_key, read_table, read_text

DEFAULT_LABEL = "object"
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
_SIZE_COLUMNS = ("width", "w", "height", "h")
# ImageJ's Label is the image's title, with any region's name after a colon.
_IMAGEJ_TITLE = re.compile(r"\.\w{3,4}(:|$)")
_YOLO_LINE = re.compile(r"\s*\d+(\s+[-+.\deE]+){4,5}\s*")


class Mark(NamedTuple):
    """One box as its file states it.

    Attributes
    ----------
    image : str or None
        Its image's name, if the file gives one.
    label : str
        Its class.
    box : tuple of float
        Its x, y, width and height: in pixels or, if ``relative``, as shares of the image.
    where : str
        The place to name in a message.
    """

    image: str | None
    label: str
    box: tuple[float, ...]
    where: str
    relative: bool = False


def read_marks(path: Path) -> list[Mark]:
    """The content tells the format."""
    content = read_text(path)
    text = content.strip()
    if text.startswith(("<", "{")):
        read, format_name = (_read_voc, "Pascal VOC") if text.startswith("<") else (_read_coco, "COCO")
        try:
            return read(path, text)
        except (ElementTree.ParseError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a whole {format_name} file ({error!r}); export it again") from error
    # An empty YOLO file stands for an image without objects.
    if path.suffix.lower() == ".txt" and (not text or _YOLO_LINE.fullmatch(text.splitlines()[0])):
        return _read_yolo(path, content.splitlines())
    known = {name for names in _COLUMNS.values() for name in names}
    table = read_table(path, lambda cell: column_key(cell) in known, "the columns x, y, width and height")
    return _TableOfMarks(table).marks()


class _TableOfMarks:
    """Which of a table's columns hold what."""

    def __init__(self, table: Table) -> None:
        self._table = table
        found = {role: table.column(*names) for role, names in _COLUMNS.items()}
        self._columns = {role: place for role, place in found.items() if place is not None}
        missing = [role for role in ("x", "y", "width", "height") if role not in self._columns]
        if missing:
            raise table.error(
                table.header, f"there is no column {' or '.join(missing)}; a box needs x, y, width and height"
            )

        # Beside xmax, a width is the image's, as in tables made from VOC.
        right = table.column("xmax", "x2")
        bottom = table.column("ymax", "y2")
        if right is not None and bottom is not None:
            self._columns |= {"width": right, "height": bottom}
        self._has_right_edge = not self._holds_size("width")
        self._has_bottom_edge = not self._holds_size("height")
        self._has_imagej_labels = table.column("bx") is not None and table.column("label") is not None

    def _holds_size(self, role: str) -> bool:
        return column_key(self._table.header.cells[self._columns[role]]) in _SIZE_COLUMNS

    def marks(self) -> list[Mark]:
        marks = []
        for row in self._table.rows:
            box = self._box(row)
            image, label = self._image_and_label(row)
            marks.append(Mark(image, label or DEFAULT_LABEL, box, f"{self._table.path}, line {row.line}"))
        return marks

    def _box(self, row: Row) -> tuple[float, ...]:
        x, y, width, height = (self._table.number(row, self._columns[role]) for role in ("x", "y", "width", "height"))
        if self._has_right_edge:
            width -= x
        if self._has_bottom_edge:
            height -= y
        return x, y, width, height

    def _image_and_label(self, row: Row) -> tuple[str | None, str | None]:
        image = _cell(row, self._columns.get("image"))
        label = _cell(row, self._columns.get("label"))
        if self._has_imagej_labels and label and _IMAGEJ_TITLE.search(label):
            image = image or label.split(":")[0]
            label = _cell(row, self._table.column(*_CLASS_COLUMNS))
        for role, value in (("image", image), ("label", label)):
            if value == "":
                raise self._table.error(row, f"the {role} is missing; fill it in")
        return image, label


def _cell(row: Row, column: int | None) -> str | None:
    return None if column is None else row.cells[column]


def _read_voc(path: Path, text: str) -> list[Mark]:
    root = ElementTree.fromstring(text)
    if root.tag != "annotation":
        raise ValueError(f"it starts with {root.tag}")
    image = root.findtext("filename") or None
    marks = []
    for number, element in enumerate(root.findall("object"), 1):
        edges = (element.findtext(f"bndbox/{name}", f"no {name}") for name in ("xmin", "ymin", "xmax", "ymax"))
        left, top, right, bottom = map(float, edges)
        # VOC counts from 1 and includes both ends.
        box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
        label = element.findtext("name", "").strip() or DEFAULT_LABEL
        marks.append(Mark(image, label, box, f"{path}, object {number}"))
    return marks


def _read_coco(path: Path, text: str) -> list[Mark]:
    content = json.loads(text)
    images = {image["id"]: image["file_name"] for image in content["images"]}
    labels = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
    marks = []
    for number, annotation in enumerate(content["annotations"], 1):
        if annotation.get("iscrowd"):
            continue
        image = images[annotation["image_id"]]
        label = labels.get(annotation.get("category_id"), DEFAULT_LABEL)
        box = tuple(float(annotation["bbox"][place]) for place in range(4))
        marks.append(Mark(image, label, box, f"{path}, annotation {number}"))
    return marks


def _read_yolo(path: Path, lines: list[str]) -> list[Mark]:
    """A line has a class's number, which classes.txt names, and a box's centre and size as shares of the image."""
    names_file = path.with_name("classes.txt")
    names = [name.strip() for name in read_text(names_file).splitlines()] if names_file.is_file() else []
    marks = []
    for line, text in enumerate(lines, 1):
        fields = text.split()
        if not fields:
            continue
        where = f"{path}, line {line}"
        try:
            number = int(fields[0])
            x, y, width, height = map(float, fields[1:5])
            # A box may reach a little past its image, but larger numbers are pixels.
            is_yolo = not max(x, y, width, height) > 1.5
        except ValueError:
            is_yolo = False
        if not is_yolo:
            raise InputError(
                f"{where}: YOLO needs a class and four numbers from 0 to 1; correct it, or add a header row"
            )
        label = names[number] if 0 <= number < len(names) else str(number)
        marks.append(Mark(None, label, (x - width / 2, y - height / 2, width, height), where, relative=True))
    return marks
